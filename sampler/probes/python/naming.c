#include "sampler/probes/python/naming.h"

#include "sampler/probes/python/lines.h"
#include "sampler/probes/python/strings.h"

/* A program can compile new code for ever. */
#define MOST_LOCATIONS 200000
#define MOST_TEXT_BYTES (32 << 20)

#define CO_COROUTINE 0x80
#define CO_ITERABLE_COROUTINE 0x100
#define CO_ASYNC_GENERATOR 0x200

void python_names_deinit(struct python_names *names)
{
    table_deinit(&names->strings);
    table_deinit(&names->locations);
}

static const uint8_t *object_at(const struct python_copy *copy, uint32_t offset, size_t *size)
{
    const struct copied_object *header = (const void *)(python_copy_objects(copy) + offset);
    *size = header->size;
    return (const uint8_t *)(header + 1);
}

/* NULL if it is unreadable, or new when there is no more room. */
static const char *find_text(struct python_names *names, const struct python_layout *layout,
                             const struct python_copy *copy, uint32_t offset)
{
    size_t size;
    const uint8_t *object = object_at(copy, offset, &size);
    AUTO_FREE char *text = python_string_decode(layout, object, size);
    if (!text)
        return NULL;
    const void *known = table_find(&names->strings, text, strlen(text));
    if (known || names->full)
        return known ? table_key(known) : NULL;
    names->bytes += strlen(text);
    return table_intern(&names->strings, text);
}

static uint32_t find_line(const struct python_layout *layout, const struct python_copy *copy,
                          const struct copied_frame *frame)
{
    size_t size, start = layout->at[BYTES_DATA];
    const uint8_t *object = object_at(copy, frame->lines, &size);
    if (size < start)
        return 0;
    struct line_table table = {layout->minor, object + start, size - start,
                               word_at(object, layout->at[OBJECT_SIZE]) == size - start,
                               frame->first_line};
    return python_line_of(&table, frame->instruction);
}

static const struct script_location *keep(struct python_names *names,
                                          const struct script_location *location)
{
    static const struct script_location other = {"[other Python code]",
                                                 .language = LANGUAGE_PYTHON};
    uint64_t key[] = {(uintptr_t)location->function, (uintptr_t)location->file, location->line,
                      location->flags};
    struct script_location *kept = table_find(&names->locations, key, sizeof key);
    if (kept)
        return kept;
    names->full =
        table_count(&names->locations) >= MOST_LOCATIONS || names->bytes > MOST_TEXT_BYTES;
    if (names->full || !location->function)
        return &other;
    kept = table_get(&names->locations, key, sizeof key, sizeof *kept, NULL);
    *kept = *location;
    return kept;
}

void python_names_find(struct python_names *names, const struct python_layout *layout,
                       const struct python_copy *copy, struct location *locations)
{
    struct script_location found = {.language = LANGUAGE_PYTHON};
    for (uint32_t i = 0; i < copy->frame_count; i++) {
        const struct copied_frame *frame = &copy->frames[i], *inner = i ? frame - 1 : NULL;
        if (!inner || inner->name != frame->name)
            found.function = find_text(names, layout, copy, frame->name);
        if (!inner || inner->file != frame->file)
            found.file = find_text(names, layout, copy, frame->file);
        if (!inner || inner->lines != frame->lines || inner->instruction != frame->instruction ||
            inner->first_line != frame->first_line)
            found.line = find_line(layout, copy, frame);
        found.flags = frame->flags & (CO_COROUTINE | CO_ITERABLE_COROUTINE | CO_ASYNC_GENERATOR)
                          ? FRAME_COROUTINE
                          : 0;
        locations[i] = location_of_script(keep(names, &found));
    }
}
