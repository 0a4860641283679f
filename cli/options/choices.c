#include "cli/options/choices.h"

#include "aggregate/formats/format.h"
#include "aggregate/rules/category.h"
#include "base/text.h"

char *choices_of_kind(enum completion kind, const char *separator)
{
    char *names = NULL;
    if (kind == COMPLETE_CATEGORY) {
        for (enum category category = 0; category < CATEGORY_COUNT; category++)
            text_append(&names, separator, category_name(category));
    } else if (kind == COMPLETE_VIEW) {
        for (size_t i = 0; i < view_count; i++)
            if (!views[i]->hidden)
                text_append(&names, separator, views[i]->name);
        text_append(&names, separator, "all");
    } else if (kind == COMPLETE_FORMAT) {
        for (size_t i = 0; format_at(i); i++)
            text_append(&names, separator, format_at(i)->name);
        text_append(&names, separator, "recording");
    }
    return names;
}
