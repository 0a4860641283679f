#include "tests/unit/support/scene.h"

#include "tests/unit/support/unit.h"

#include <ctype.h>
#include <string.h>

static const struct format *format_named(const char *name)
{
    const struct format *format;
    assert_ok(format_by_name(name, &format));
    return format;
}

void scene_send(struct scene *scene, struct event event)
{
    struct sink *sink = report_sink(scene->report);
    assert_ok(sink->accept(sink, &event));
}

void scene_end_run(struct scene *scene)
{
    struct run_end end = {END_DONE, scene->time_ns};
    if (scene->run.id)
        scene_send(scene, (struct event){EVENT_RUN_END, .end = &end});
    scene->run.id = NULL;
}

void scene_begin_run(struct scene *scene, const char *id)
{
    scene_end_run(scene);
    scene->run.id = id;
    scene->time_ns = 0;
    scene_send(scene, (struct event){EVENT_RUN_BEGIN, .run = &scene->run});
}

struct scene *scene_create(struct report_options options)
{
    struct scene *scene = NEW(struct scene);
    const struct format *formats[] = {format_named("text"), format_named("json"),
                                      format_named("folded"), format_named("csv")};
    options.confidence = options.confidence > 0 ? options.confidence : 0.95;
    assert_ok(report_create(&options, formats, ARRAY_LENGTH(formats), &scene->report));
    scene->run = (struct run){.host = "node", .rate = 50, .priority = PRIORITY_SHORT_SLICE};
    scene->weight_ns = SCENE_PERIOD;
    scene->process = (struct process){.pid = 100, .name = "app", .rank = NO_RANK};
    for (int i = 0; i < SCENE_THREADS; i++)
        scene->threads[i] = (struct thread){i, &scene->process, 100 + i, .name = "worker"};
    scene_begin_run(scene, "first");
    return scene;
}

void scene_destroy(struct scene *scene)
{
    report_destroy(scene->report);
    TABLE_FOR_EACH (struct stack, stack, &scene->stacks)
        free((void *)stack->frames);
    VECTOR_FOR_EACH (frame, &scene->frames)
        free(*frame);
    VECTOR_DEINIT(&scene->frames);
    table_deinit(&scene->stacks);
    table_deinit(&scene->modules);
    table_deinit(&scene->strings);
    free(scene->text);
    json_decref(scene->json);
    free(scene);
}

/* Ends `text` at the mark, and returns what followed it. */
static char *split(char *text, const char *mark)
{
    char *at = strstr(text, mark);
    if (!at)
        return NULL;
    *at = 0;
    return at + strlen(mark);
}

static const struct frame *parse_frame(struct scene *scene, char *text)
{
    struct frame *frame = NEW(struct frame);
    frame->id = scene->frames.count;
    frame->address = 0x1000 + frame->id;
    VECTOR_PUSH(&scene->frames, frame);
    for (; *text == '~' || *text == '+'; text++)
        frame->flags |= *text == '~' ? FRAME_PAUSE : FRAME_INLINE;
    frame->callee = table_intern(&scene->strings, split(text, "="));
    const char *line = split(text, "@"), *function = split(text, "|");
    frame->file = line ? "/src/app.c" : NULL;
    frame->line = line ? strtoul(line, NULL, 10) : 0;

    const char *name = function ? text : "app";
    bool added;
    struct module *module = table_get(&scene->modules, name, strlen(name), sizeof *module, &added);
    if (added)
        module->id = table_count(&scene->modules) - 1;
    module->path = module->name = table_key(module);
    frame->module = module;
    function = function ? function : text;
    AUTO_FREE char *nameless = xasprintf("%s+0x10", name);
    frame->flags |= strcmp(function, "??") ? 0 : FRAME_NAMELESS;
    frame->function =
        table_intern(&scene->strings, frame->flags & FRAME_NAMELESS ? nameless : function);
    return frame;
}

const struct stack *scene_stack(struct scene *scene, const char *frames)
{
    bool added;
    struct stack *stack = table_get(&scene->stacks, frames, strlen(frames), sizeof *stack, &added);
    if (!added)
        return stack;
    AUTO_FREE char *copy = xstrdup(frames);
    VECTOR(const struct frame *) list = {0};
    for (char *frame = copy, *rest; frame; frame = rest) {
        rest = split(frame, " < ");
        if (strcmp(frame, "...") != 0)
            VECTOR_PUSH(&list, parse_frame(scene, frame));
        else
            stack->end = STACK_NO_UNWIND_INFO;
    }
    stack->id = table_count(&scene->stacks) - 1;
    stack->depth = list.count;
    stack->frames = list.items;
    return stack;
}

void scene_shot(struct scene *scene, const struct sample *samples, size_t count)
{
    struct sample copies[SCENE_THREADS];
    const struct sample *pointers[SCENE_THREADS];
    assert_true(count <= SCENE_THREADS);
    for (size_t i = 0; i < count; i++) {
        copies[i] = samples[i];
        copies[i].thread = &scene->threads[i];
        pointers[i] = &copies[i];
    }
    struct shot shot = {scene->time_ns, scene->weight_ns, .late = scene->late, .count = count,
                        .samples = pointers};
    scene_send(scene, (struct event){EVENT_SHOT, .shot = &shot});
    scene->time_ns += scene->weight_ns;
}

const char *scene_write(struct scene *scene, const char *format, struct format_style style)
{
    scene_end_run(scene);
    free(scene->text);
    size_t size;
    FILE *out = open_memstream(&scene->text, &size);
    assert_non_null(out);
    report_write(scene->report, format_named(format), &style, out);
    assert_int_equal(fclose(out), 0);
    return scene->text;
}

const char *scene_text(struct scene *scene)
{
    return scene_write(scene, "text", (struct format_style){.columns = 80});
}

json_t *scene_json(struct scene *scene)
{
    json_error_t error;
    json_decref(scene->json);
    scene->json = json_loads(scene_write(scene, "json", (struct format_style){0}),
                             JSON_REJECT_DUPLICATES, &error);
    if (!scene->json)
        fail_msg("%s in %s", error.text, scene->text);
    return scene->json;
}

json_t *json_at(json_t *value, const char *path)
{
    AUTO_FREE char *copy = xstrdup(path);
    for (char *rest = copy; rest;) {
        const char *step = strsep(&rest, ".");
        value = isdigit((unsigned char)*step) ? json_array_get(value, strtoul(step, NULL, 10))
                                              : json_object_get(value, step);
    }
    if (!value)
        fail_msg("there is no %s", path);
    return value;
}

const char *scene_text_at(struct scene *scene, const char *path)
{
    json_t *value = json_at(scene_json(scene), path);
    assert_true(json_is_string(value));
    return json_string_value(value);
}

void assert_contains(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("no '%s' in:\n%s", part, text);
}
