#include "aggregate/formats/html/timed_shots.h"

static int by_time(const void *left, const void *right)
{
    const struct kept_shot *a = left, *b = right;
    if (a->unix_ns != b->unix_ns)
        return a->unix_ns < b->unix_ns ? -1 : 1;
    return (a->number > b->number) - (a->number < b->number);
}

void timed_shots_init(struct timed_shots *timed, const struct history *history,
                      const struct window *window)
{
    size_t count = history->shots.count;
    *timed =
        (struct timed_shots){xcalloc(count + 1, sizeof *timed->shots), count, window->origin_ns};
    for (size_t i = 0; i < count; i++)
        timed->shots[i] = history->shots.items[i];
    qsort(timed->shots, count, sizeof *timed->shots, by_time);
    if (count && history->first_ns < timed->origin_ns)
        timed->origin_ns = history->first_ns;
}

void timed_shots_deinit(struct timed_shots *timed)
{
    free(timed->shots);
}

size_t timed_shots_from(const struct timed_shots *timed, int64_t unix_ns)
{
    size_t low = 0;
    for (size_t high = timed->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (timed->shots[middle].unix_ns >= unix_ns)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}
