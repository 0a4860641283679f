#include "aggregate/rules/category.h"

#include <string.h>
#include <strings.h>

static const struct {
    const char *name, *label, *alias;
} categories[CATEGORY_COUNT] = {
    [CATEGORY_LOCK] = {"lock", "lock wait", NULL},
    [CATEGORY_SPIN] = {"spin", "poll spin", "poll"},
    [CATEGORY_SYSCALL] = {"syscall", "syscall", NULL},
    [CATEGORY_USER] = {"user", "user code", NULL},
    [CATEGORY_IDLE] = {"idle", "idle", NULL},
};

const char *category_name(enum category category)
{
    return categories[category].name;
}

const char *category_label(enum category category)
{
    return categories[category].label;
}

static bool spells(const char *text, size_t length, const char *name)
{
    return name && strlen(name) == length && !strncasecmp(text, name, length);
}

bool category_parse(const char *text, enum category *category, const char **kind)
{
    size_t length = strcspn(text, "/");
    *kind = text[length] ? text + length + 1 : NULL;
    for (enum category each = 0; each < CATEGORY_COUNT; each++) {
        if (spells(text, length, categories[each].name) ||
            spells(text, length, categories[each].alias)) {
            *category = each;
            return true;
        }
    }
    return false;
}
