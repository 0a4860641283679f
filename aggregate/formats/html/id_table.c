#include "aggregate/formats/html/id_table.h"

#include "aggregate/analysis/sampling.h"

struct entry {
    const void *thing;
    int64_t number;
};

static int64_t number_of(struct table *table, const void *thing)
{
    if (!thing)
        return -1;
    bool added;
    struct entry *entry = table_get(table, &thing, sizeof thing, sizeof *entry, &added);
    if (added)
        *entry = (struct entry){thing, (int64_t)table_count(table) - 1};
    return entry->number;
}

int64_t id_table_text(struct id_table *ids, const char *text)
{
    return number_of(&ids->texts, text);
}

int64_t id_table_stack(struct id_table *ids, const struct stack *stack)
{
    return number_of(&ids->stacks, stack);
}

static void put_stack(struct id_table *ids, struct json_writer *writer, const struct stack *stack)
{
    json_begin(writer, NULL, '[');
    json_put_integer(writer, NULL,
                     id_table_text(ids, stack->end ? stack_end_reason(stack->end) : NULL));
    for (uint32_t i = stack->depth; i-- > 0;)
        json_put_integer(writer, NULL, number_of(&ids->frames, stack->frames[i]));
    json_end(writer, ']');
}

static void put_frame(struct id_table *ids, struct json_writer *writer, const struct frame *frame)
{
    json_begin(writer, NULL, '[');
    json_put_integer(writer, NULL, id_table_text(ids, frame->function));
    json_put_integer(writer, NULL, id_table_text(ids, frame->file));
    json_put_integer(writer, NULL, frame->line);
    json_put_integer(writer, NULL, id_table_text(ids, frame->module ? frame->module->name : NULL));
    json_put_integer(writer, NULL, !!(frame->flags & FRAME_INLINE));
    json_end(writer, ']');
}

void id_table_write(struct id_table *ids, struct json_writer *writer)
{
    json_begin(writer, "stacks", '[');
    TABLE_FOR_EACH (struct entry, entry, &ids->stacks)
        put_stack(ids, writer, entry->thing);
    json_end(writer, ']');
    json_begin(writer, "frames", '[');
    TABLE_FOR_EACH (struct entry, entry, &ids->frames)
        put_frame(ids, writer, entry->thing);
    json_end(writer, ']');
    json_begin(writer, "texts", '[');
    TABLE_FOR_EACH (struct entry, entry, &ids->texts)
        json_put_text(writer, NULL, entry->thing);
    json_end(writer, ']');
}

void id_table_deinit(struct id_table *ids)
{
    table_deinit(&ids->texts);
    table_deinit(&ids->frames);
    table_deinit(&ids->stacks);
}
