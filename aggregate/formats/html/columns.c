#include "aggregate/formats/html/columns.h"

#include "base/clock.h"

#define COLUMNS 5 /* of the shots, and as many of the samples */

static void put_value(int64_t value, FILE *out)
{
    uint64_t bits = (uint64_t)value + 1;
    for (; bits >= 0x80; bits >>= 7)
        fputc_unlocked((int)(bits & 0x7f) | 0x80, out);
    fputc_unlocked((int)bits, out);
}

static int by_time(const void *left, const void *right)
{
    const struct kept_shot *a = left, *b = right;
    if (a->unix_ns != b->unix_ns)
        return a->unix_ns < b->unix_ns ? -1 : 1;
    return (a->number > b->number) - (a->number < b->number);
}

static void put_shots(const struct history *history, const struct kept_shot *shots, size_t column,
                      FILE *out)
{
    int64_t before = history->first_ns / MICROSECOND;
    put_value((int64_t)history->shots.count, out);
    for (const struct kept_shot *shot = shots; shot < shots + history->shots.count; shot++) {
        int64_t values[COLUMNS] = {shot->unix_ns / MICROSECOND - before, shot->weight_ns, shot->run,
                                   (int64_t)shot->snapshot, shot->count};
        put_value(values[column], out);
        before += values[0];
    }
}

static void put_samples(const struct history *history, const struct kept_shot *shots, size_t column,
                        FILE *out)
{
    int64_t before = 0, threads = (int64_t)table_count(&history->threads);
    put_value((int64_t)history->samples.count, out);
    for (const struct kept_shot *shot = shots; shot < shots + history->shots.count; shot++) {
        for (uint32_t i = shot->first; i < shot->first + shot->count; i++) {
            const struct kept_sample *sample = &history->samples.items[i];
            int64_t thread = sample->thread->id;
            int64_t values[COLUMNS] = {thread - before + (thread < before ? threads : 0),
                                       sample->activity, sample->cpu < 0 ? -1 : sample->cpu,
                                       (uint32_t)sample->holder,
                                       2 * sample->holder_status + sample->queued};
            put_value(values[column], out);
            before = thread;
        }
    }
}

void columns_write(const struct history *history, FILE *out)
{
    AUTO_FREE struct kept_shot *shots = xcalloc(history->shots.count + 1, sizeof *shots);
    for (size_t i = 0; i < history->shots.count; i++)
        shots[i] = history->shots.items[i];
    qsort(shots, history->shots.count, sizeof *shots, by_time);
    for (size_t column = 0; column < COLUMNS; column++)
        put_shots(history, shots, column, out);
    for (size_t column = 0; column < COLUMNS; column++)
        put_samples(history, shots, column, out);
}
