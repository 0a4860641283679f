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

enum awaited category_awaited(enum category category, const char *kind)
{
    static const char *const kinds[AWAITED_COUNT] = {
        [AWAITED_MPI] = "mpi", [AWAITED_COLLECTIVE] = "collective", [AWAITED_GPU] = "gpu"};
    if (category != CATEGORY_SPIN || !kind)
        return AWAITED_OTHER;
    size_t length = strcspn(kind, "-");
    for (enum awaited each = AWAITED_MPI; each < AWAITED_COUNT; each++)
        if (strlen(kinds[each]) == length && !strncmp(kind, kinds[each], length))
            return each;
    return AWAITED_OTHER;
}

const char *awaited_label(enum awaited awaited, bool brief)
{
    if (awaited == AWAITED_GPU)
        return brief ? "GPU wait" : "waiting for the GPU";
    if (awaited == AWAITED_COLLECTIVE)
        return brief ? "rank wait" : "waiting for other ranks";
    return NULL;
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
