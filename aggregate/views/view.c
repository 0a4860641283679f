#include "aggregate/views/view.h"

#include <strings.h>

#define EACH_VIEW(VIEW) \
    VIEW(summary)       \
    VIEW(jobs)          \
    VIEW(trend)         \
    VIEW(processes)     \
    VIEW(functions)     \
    VIEW(tree)          \
    VIEW(threads)       \
    VIEW(stacks)

#define DECLARE(name) extern const struct view name##_view;
#define ADDRESS(name) &name##_view,

EACH_VIEW(DECLARE)
const struct view *const views[] = {EACH_VIEW(ADDRESS)};
const size_t view_count = ARRAY_LENGTH(views);

const struct view *view_by_name(const char *name)
{
    for (size_t i = 0; i < view_count; i++)
        if (!strcasecmp(views[i]->name, name))
            return views[i];
    return NULL;
}
