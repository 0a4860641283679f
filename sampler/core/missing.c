#include "sampler/core/missing.h"

#include "base/text.h"

#include <string.h>

#define MOST_TOLD 5 /* binaries that get a sentence each */
#define MOST_LISTED 12
#define GO_BUILD_ID 4 /* a note, in the first page */
#define CURE "give the file after the core, or its folder with --debuginfo-dir"

struct missing_binary {
    char *path, *warning;
    bool needed; /* it is the program, or is in some stack */
    bool used;   /* although its build id is not known */
};

static char *explain(const struct core_module *module, const char *id)
{
    const struct found_binary *found = &module->binary;
    if (found->file.bytes && !module->head.bytes)
        return xasprintf("the core lacks the build ID of %s, so it was matched only by its size "
                         "and its system calls",
                         found->path);
    if (found->file.bytes)
        return xasprintf("%s has no build ID, so it was matched only by its first page",
                         module->path);
    if (!module->head.bytes)
        return xasprintf("the core lacks the build ID of %s, so no file can be checked against it, "
                         "and stacks end there; if you have the right one, give it after the core",
                         module->path);
    AUTO_FREE char *build = id ? xasprintf("build ID %s", id) : xstrdup("no build ID");
    if (!found->path)
        return xasprintf("%s (%s) is missing, so stacks lack its names and may end there; " CURE,
                         module->path, build);
    return xasprintf("%s is a different build from the core's %s (%s) and was not used, so stacks "
                     "lack its names and may end there; " CURE,
                     found->path, text_base_name(module->path), build);
}

/* NULL if all is well with it. */
static struct missing_binary *note_module(struct missing *missing, const struct core_module *module)
{
    AUTO_FREE char *id = binary_build_id(&module->head);
    bool identified = id || image_note(&module->head, "Go", GO_BUILD_ID).size;
    if (!module->has_code || module->is_data || (identified && module->binary.file.bytes))
        return NULL;
    AUTO_FREE char *key = xasprintf("%s %s", id ? id : "", module->path);
    bool added;
    struct missing_binary *binary =
        table_get(&missing->binaries, key, strlen(key), sizeof *binary, &added);
    if (added)
        *binary = (struct missing_binary){xstrdup(module->path), explain(module, id),
                                          .used = module->binary.file.bytes};
    return binary;
}

static void note_needed(struct missing *missing, const struct core_module *module)
{
    struct missing_binary *binary = module ? note_module(missing, module) : NULL;
    if (binary)
        binary->needed = true;
}

void missing_note_core(struct missing *missing, const struct core_target *core, const char *path)
{
    const struct core_file *file = &core->file;
    if (file->size < file->whole_size && !missing->truncated++) {
        AUTO_FREE char *size = bytes_text((double)file->size);
        AUTO_FREE char *whole = bytes_text((double)file->whole_size);
        missing->first_truncated =
            xasprintf("%s is truncated: it has %s of %s, so %s may be missing; raise ulimit -c, "
                      "or make room for it",
                      path, size, whole, file->notes_whole ? "stacks" : "threads and stacks");
    }
    note_needed(missing, core_target_module_at(core, file->auxv.entry));
    TABLE_FOR_EACH (const struct core_module, module, &core->modules)
        if (module->head.bytes)
            note_module(missing, module);
}

void missing_note_walk(struct missing *missing, const struct core_target *core,
                       const struct walk *walk)
{
    const struct image *last = NULL;
    for (uint32_t i = 0; i < walk->depth; last = walk->frames[i++].image) {
        const struct image *image = walk->frames[i].image;
        if (image && image != last)
            note_needed(missing, core_target_module_named(core, image->path));
    }
}

static char *list_others(const struct missing *missing)
{
    AUTO_FREE char *names = NULL;
    size_t count = 0;
    TABLE_FOR_EACH (const struct missing_binary, binary, &missing->binaries)
        if (binary->warning && !binary->used && count++ < MOST_LISTED)
            text_append(&names, ", ", text_base_name(binary->path));
    AUTO_FREE char *more =
        count > MOST_LISTED ? xasprintf(" and %zu more", count - MOST_LISTED) : xstrdup("");
    return count ? xasprintf("missing or of a different build, and not used: %s%s", names, more)
                 : NULL;
}

void missing_report(struct missing *missing, struct message_queue *queue)
{
    if (missing->truncated)
        queue_warn(queue, missing->first_truncated);
    if (missing->truncated > 1)
        queue_warn(queue, xasprintf("%zu cores in all are truncated", missing->truncated));
    size_t told = 0;
    TABLE_FOR_EACH (struct missing_binary, binary, &missing->binaries) {
        if (binary->needed && told++ < MOST_TOLD) {
            queue_warn(queue, binary->warning);
            binary->warning = NULL;
        }
    }
    char *others = list_others(missing);
    if (others)
        queue_warn(queue, others);
    TABLE_FOR_EACH (struct missing_binary, binary, &missing->binaries) {
        free(binary->path);
        free(binary->warning);
    }
    table_deinit(&missing->binaries);
    *missing = (struct missing){0};
}
