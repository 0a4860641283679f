#include "aggregate/views/list.h"

#define ADDRESS(name) &name##_view,

const struct view *const views[] = {EACH_VIEW(ADDRESS)};
const size_t view_count = ARRAY_LENGTH(views);

bool view_list_has(const struct view *const *list, const struct view *view)
{
    while (list && *list)
        if (*list++ == view)
            return true;
    return false;
}
