#include "cli/options/suggest.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#define LONGEST 40

/* Insertions, deletions, replacements and swaps of neighbours. */
static size_t edit_distance(const char *typed, const char *name)
{
    size_t rows = strnlen(typed, LONGEST), columns = strnlen(name, LONGEST);
    size_t cost[LONGEST + 1][LONGEST + 1] = {0};
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            size_t best = i + j;
            if (i && j) {
                bool differ = tolower((unsigned char)typed[i - 1]) != name[j - 1];
                best = MIN(cost[i - 1][j - 1] + differ, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            }
            if (i > 1 && j > 1 && typed[i - 1] == name[j - 2] && typed[i - 2] == name[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[rows][columns];
}

const struct option_spec *suggest_option(const char *typed)
{
    const struct option_spec *nearest = NULL, *containing = NULL;
    size_t least = strlen(typed) / 3 + 1;
    for (const struct option_spec *spec = option_table; spec < option_table + option_count;
         spec++) {
        size_t distance = edit_distance(typed, spec->name);
        if (distance < least) {
            least = distance;
            nearest = spec;
        }
        bool is_part = strlen(typed) > 2 && strstr(spec->name, typed);
        if (!containing && (is_part || text_starts_with(typed, spec->name)))
            containing = spec;
    }
    return nearest ? nearest : containing;
}
