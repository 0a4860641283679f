#include "aggregate/formats/html/glossary.h"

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

int64_t glossary_text(struct glossary *glossary, const char *text)
{
    return number_of(&glossary->texts, text);
}

int64_t glossary_stack(struct glossary *glossary, const struct stack *stack)
{
    return number_of(&glossary->stacks, stack);
}

static void put_stack(struct glossary *glossary, struct writer *writer, const struct stack *stack)
{
    open_value(writer, NULL, '[');
    put_count(writer, NULL,
              glossary_text(glossary, stack->end ? stack_end_reason(stack->end) : NULL));
    for (uint32_t i = stack->depth; i-- > 0;)
        put_count(writer, NULL, number_of(&glossary->frames, stack->frames[i]));
    close_value(writer, ']');
}

static void put_frame(struct glossary *glossary, struct writer *writer, const struct frame *frame)
{
    open_value(writer, NULL, '[');
    put_count(writer, NULL, glossary_text(glossary, frame->function));
    put_count(writer, NULL, glossary_text(glossary, frame->file));
    put_count(writer, NULL, frame->line);
    put_count(writer, NULL, glossary_text(glossary, frame->module ? frame->module->name : NULL));
    put_count(writer, NULL, !!(frame->flags & FRAME_INLINE));
    close_value(writer, ']');
}

void glossary_write(struct glossary *glossary, struct writer *writer)
{
    open_value(writer, "stacks", '[');
    TABLE_FOR_EACH (struct entry, entry, &glossary->stacks)
        put_stack(glossary, writer, entry->thing);
    close_value(writer, ']');
    open_value(writer, "frames", '[');
    TABLE_FOR_EACH (struct entry, entry, &glossary->frames)
        put_frame(glossary, writer, entry->thing);
    close_value(writer, ']');
    open_value(writer, "texts", '[');
    TABLE_FOR_EACH (struct entry, entry, &glossary->texts)
        put_text(writer, NULL, entry->thing);
    close_value(writer, ']');
}

void glossary_deinit(struct glossary *glossary)
{
    table_deinit(&glossary->texts);
    table_deinit(&glossary->frames);
    table_deinit(&glossary->stacks);
}
