#include "aggregate/views/view.h"

#include "base/text.h"

struct place verdict_place(const struct verdict *verdict)
{
    const struct site *site = verdict->site;
    struct place place = {.call = verdict->category == CATEGORY_SYSCALL ? verdict->kind : NULL};
    if (!site)
        return place;
    place.call = site->call ? site->call : place.call;
    place.function = site->frame->function;
    place.file = site->frame->file;
    place.line = site->frame->line;
    place.caller = site->caller ? site->caller->function : NULL;
    return place;
}

static bool is_from_header(const struct frame *frame)
{
    return (frame->flags & FRAME_INLINE) && frame->file &&
           text_matches("*.h*", text_base_name(frame->file));
}

struct place working_place(const struct observation *seen)
{
    struct place place = verdict_place(&seen->verdict);
    const struct site *site = seen->verdict.site;
    place.program = seen->process->name;
    if (!site || !site->caller || !is_from_header(site->caller))
        return place;
    uint32_t i = site->index;
    while (i < seen->stack->depth && seen->stack->frames[i] != site->caller)
        i++;
    while (i < seen->stack->depth && is_from_header(seen->stack->frames[i]))
        i++;
    if (i < seen->stack->depth && !text_starts_with(seen->stack->frames[i]->function, "std::"))
        place.caller = seen->stack->frames[i]->function;
    return place;
}
