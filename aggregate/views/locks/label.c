#include "aggregate/views/locks/label.h"

#include "aggregate/views/fit.h"
#include "base/text.h"

#include <inttypes.h>

char *lock_label(const struct lock_use *use)
{
    const struct lock_home *home = use->home;
    const char *name = home->name ? home->name : "";
    if (home->variable || home->kind == HOME_FILE || home->kind == HOME_GIL)
        return xstrdup(name);
    if (home->kind == HOME_UNKNOWN)
        return xasprintf("0x%" PRIx64, use->address);
    if (home->kind == HOME_HEAP || home->kind == HOME_STACK)
        return xasprintf("%s 0x%" PRIx64, home->kind == HOME_HEAP ? "heap" : "stack", use->address);
    /* The kernel backs anonymous shared memory with a file of this name. */
    if (home->kind == HOME_SHARED && (!*name || text_starts_with(name, "/dev/zero")))
        name = "shared memory";
    return xasprintf("%s+0x%" PRIx64, name, use->offset);
}

char *lock_place_text(const struct place *place)
{
    if (!place->function)
        return xstrdup("an unknown place");
    AUTO_FREE char *source = place->line ? fit_source(place) : xstrdup("");
    return xasprintf("%s%s%s%s", place->call ? place->call : "", place->call ? " < " : "",
                     place->function, source);
}
