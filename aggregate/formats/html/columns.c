#include "aggregate/formats/html/columns.h"

#include "base/clock.h"

#define SHOT_COLUMNS 4
#define SAMPLE_COLUMNS 5

static void put_value(int64_t value, FILE *out)
{
    uint64_t bits = (uint64_t)value + 1;
    for (; bits >= 0x80; bits >>= 7)
        fputc_unlocked((int)(bits & 0x7f) | 0x80, out);
    fputc_unlocked((int)bits, out);
}

static void put_shots(const struct timed_shots *timed, size_t column, FILE *out)
{
    int64_t before = timed->origin_ns / MICROSECOND;
    put_value((int64_t)timed->count, out);
    for (const struct kept_shot *shot = timed->shots; shot < timed->shots + timed->count; shot++) {
        int64_t values[SHOT_COLUMNS] = {shot->unix_ns / MICROSECOND - before, shot->weight_ns,
                                        shot->run, shot->count};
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
            int64_t values[SAMPLE_COLUMNS] = {thread - before + (thread < before ? threads : 0),
                                              sample->activity, sample->cpu < 0 ? -1 : sample->cpu,
                                              (uint32_t)sample->holder,
                                              2 * sample->holder_status + sample->queued};
            put_value(values[column], out);
            before = thread;
        }
    }
}

void columns_write(const struct history *history, const struct timed_shots *timed, FILE *out)
{
    for (size_t column = 0; column < SHOT_COLUMNS; column++)
        put_shots(timed, column, out);
    for (size_t column = 0; column < SAMPLE_COLUMNS; column++)
        put_samples(history, timed->shots, column, out);
}
