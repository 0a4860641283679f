#include "aggregate/views/view.h"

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
