#include "aggregate/formats/html/id_table.h"

#include "aggregate/analysis/sampling.h"

#include <string.h>

#define COLUMN_WORDS 3

/* Its key is a text, or a list of numbers. */
struct entry {
    int32_t number;
    size_t size;
};

static int32_t number_of(struct table *table, const void *key, size_t size)
{
    bool added;
    struct entry *entry = table_get(table, key, size, sizeof *entry, &added);
    if (added)
        *entry = (struct entry){(int32_t)table_count(table) - 1, size};
    return entry->number;
}

int32_t id_table_text(struct id_table *ids, const char *text)
{
    return text ? number_of(&ids->texts, text, strlen(text)) : -1;
}

static int32_t line_number(uint32_t line)
{
    return line > INT32_MAX ? 0 : (int32_t)line;
}

/* Returns the file's number. */
static int32_t note_line(struct id_table *ids, const char *file, uint32_t line)
{
    int32_t key[] = {id_table_text(ids, file), line_number(line)};
    if (file && line)
        table_get(&ids->lines, key, sizeof key, 0, NULL);
    return key[0];
}

bool id_table_has_line(const struct id_table *ids, const char *file, uint32_t line)
{
    const struct entry *text = file ? table_find(&ids->texts, file, strlen(file)) : NULL;
    int32_t key[] = {text ? text->number : -1, line_number(line)};
    return table_find(&ids->lines, key, sizeof key);
}

/* The order in which an initialiser's items are worked out is open, so each has a statement. */
static int32_t frame_number(struct id_table *ids, const struct frame *frame)
{
    int32_t key[] = {0, 0, line_number(frame->line), 0, !!(frame->flags & FRAME_INLINE), -1};
    key[0] = id_table_text(ids, frame->function);
    key[1] = note_line(ids, frame->file, frame->line);
    key[3] = id_table_text(ids, frame->module ? frame->module->name : NULL);
    if (frame->language != LANGUAGE_NATIVE)
        key[5] = id_table_text(ids, language_name(frame->language));
    return number_of(&ids->frames, key, sizeof key);
}

int32_t id_table_stack(struct id_table *ids, const struct stack *stack)
{
    if (!stack)
        return -1;
    AUTO_FREE int32_t *key = xcalloc(stack->depth + 1, sizeof *key);
    key[0] = id_table_text(ids, stack->end ? stack_end_reason(stack->end) : NULL);
    for (uint32_t i = 1; i <= stack->depth; i++)
        key[i] = frame_number(ids, stack->frames[stack->depth - i]);
    return number_of(&ids->stacks, key, (stack->depth + 1) * sizeof *key);
}

int32_t id_table_place(struct id_table *ids, const struct place *place)
{
    int32_t key[] = {0, 0, 0, line_number(place->line), 0, 0};
    key[0] = id_table_text(ids, place->call);
    key[1] = id_table_text(ids, place->function);
    key[2] = note_line(ids, place->file, place->line);
    key[4] = id_table_text(ids, place->caller);
    key[5] = id_table_text(ids, place->program);
    return number_of(&ids->places, key, sizeof key);
}

int32_t id_table_layout(struct id_table *ids, const struct view_table *table)
{
    AUTO_FREE int32_t *key = xcalloc(COLUMN_WORDS * table->width + 1, sizeof *key);
    int32_t *at = key;
    for (size_t i = 0; i < table->width; i++) {
        *at++ = id_table_text(ids, table->columns[i].key);
        *at++ = id_table_text(ids, table->columns[i].title);
        *at++ = table->columns[i].brief;
    }
    return number_of(&ids->layouts, key, COLUMN_WORDS * table->width * sizeof *key);
}

static void put_lists(struct json_writer *writer, const char *key, const struct table *table)
{
    json_begin(writer, key, '[');
    TABLE_FOR_EACH (struct entry, entry, table) {
        const int32_t *numbers = table_key(entry);
        json_begin(writer, NULL, '[');
        for (size_t i = 0; i < entry->size / sizeof *numbers; i++)
            json_put_integer(writer, NULL, numbers[i]);
        json_end(writer, ']');
    }
    json_end(writer, ']');
}

void id_table_write(const struct id_table *ids, struct json_writer *writer)
{
    put_lists(writer, "stacks", &ids->stacks);
    put_lists(writer, "frames", &ids->frames);
    put_lists(writer, "places", &ids->places);
    put_lists(writer, "layouts", &ids->layouts);
    json_begin(writer, "texts", '[');
    TABLE_FOR_EACH (struct entry, entry, &ids->texts)
        json_put_text(writer, NULL, table_key(entry));
    json_end(writer, ']');
}

void id_table_deinit(struct id_table *ids)
{
    table_deinit(&ids->texts);
    table_deinit(&ids->frames);
    table_deinit(&ids->stacks);
    table_deinit(&ids->places);
    table_deinit(&ids->layouts);
    table_deinit(&ids->lines);
}
