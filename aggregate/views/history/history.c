#include "aggregate/views/history/history.h"

#include "base/clock.h"
#include "base/text.h"

struct builder {
    struct history history;
    uint64_t offered; /* shots */
    uint32_t runs;
    struct holders holders;
    VECTOR(struct activity *) latest; /* by thread slot */
};

/* SplitMix64's finaliser. */
static uint64_t mix_bits(uint64_t bits)
{
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

/*
 * Each halving keeps one of every two neighbours, drawn as if by lot: keeping every other one
 * would alias with a periodic program.
 */
static bool survives(uint64_t number, unsigned halvings)
{
    for (unsigned round = 0; round < halvings; round++, number >>= 1)
        if ((number ^ mix_bits((number >> 1) * 64 + round + 1)) & 1)
            return false;
    return true;
}

static void release_thread(struct history *history, struct kept_thread *thread)
{
    if (--thread->samples)
        return;
    free(thread->name);
    table_remove(&history->threads, thread);
}

static void halve(struct history *history)
{
    size_t shots = 0, samples = 0;
    history->halvings++;
    VECTOR_FOR_EACH (shot, &history->shots) {
        bool kept = survives(shot->number, history->halvings);
        for (uint32_t i = shot->first; i < shot->first + shot->count; i++) {
            if (kept)
                history->samples.items[samples++] = history->samples.items[i];
            else
                release_thread(history, history->samples.items[i].thread);
        }
        shot->first = samples - shot->count;
        if (kept)
            history->shots.items[shots++] = *shot;
    }
    history->shots.count = shots;
    history->samples.count = samples;
}

static struct activity *activity_of(struct history *history, const struct run *run,
                                    const struct observation *seen)
{
    uintptr_t key[] = {(uintptr_t)seen->retained.stack, seen->verdict.category,
                       (uintptr_t)seen->verdict.kind};
    bool added;
    struct activity *activity =
        table_get(&history->activities, key, sizeof key, sizeof *activity, &added);
    if (added)
        *activity = (struct activity){.id = table_count(&history->activities) - 1,
                                      .stack = seen->retained.stack,
                                      .verdict = retained_verdict(seen)};
    int64_t started_ns = window_process_start(run, seen->sample->thread->process);
    if (added || started_ns < activity->started_unix_ns)
        activity->started_unix_ns = started_ns;
    return activity;
}

static struct kept_thread *hold_thread(struct history *history, const struct observation *seen)
{
    const struct thread *sampled = seen->sample->thread;
    uintptr_t key[] = {(uintptr_t)seen->process, (uint32_t)sampled->tid};
    struct kept_thread *thread =
        table_get(&history->threads, key, sizeof key, sizeof *thread, NULL);
    if (text_compare(thread->name, sampled->name)) {
        free(thread->name);
        thread->name = xstrdup(sampled->name);
    }
    thread->process = seen->process;
    thread->tid = sampled->tid;
    thread->samples++;
    return thread;
}

static void keep_sample(struct builder *builder, const struct observation *seen)
{
    struct history *history = &builder->history;
    const struct sample *sample = seen->sample;
    struct holder holder = {0};
    if (seen->verdict.category == CATEGORY_LOCK && sample_awaits_lock(sample))
        holder = holders_find(&builder->holders, sample);
    VECTOR_PUSH(&history->samples, (struct kept_sample){
                                       .thread = hold_thread(history, seen),
                                       .activity = builder->latest.items[sample->thread->slot]->id,
                                       .cpu = sample->state == STATE_RUNNING ? sample->cpu : -1,
                                       .holder = holder.tid ? holder.tid : holder.pid,
                                       .holder_status = holder.status,
                                       .queued = sample->flags & SAMPLE_QUEUED,
                                   });
}

/* A shot that the filters have emptied does not say, and adds nothing to any. */
static uint64_t snapshot_of(const struct history *history, const struct observed_shot *shot)
{
    if (shot->count)
        return shot->observations[0]->scope->series->latest;
    return history->shots.count ? history->shots.items[history->shots.count - 1].snapshot : 1;
}

static void keep_shot(struct builder *builder, const struct observed_shot *shot, uint64_t number)
{
    struct history *history = &builder->history;
    VECTOR_PUSH(&history->shots, (struct kept_shot){
                                     .number = number,
                                     .snapshot = snapshot_of(history, shot),
                                     .unix_ns = shot_unix_ns(shot->run, shot->shot),
                                     .weight_ns = shot->shot->weight_ns,
                                     .run = builder->runs,
                                     .first = history->samples.count,
                                     .count = shot->count,
                                 });
    for (size_t i = 0; i < shot->count; i++)
        keep_sample(builder, shot->observations[i]);
}

static void gather(void *state, const struct observed_shot *shot)
{
    struct builder *builder = state;
    struct history *history = &builder->history;
    holders_shot(&builder->holders, shot);
    for (size_t i = 0; i < shot->count; i++) {
        const struct observation *seen = shot->observations[i];
        struct activity **latest = VECTOR_AT(&builder->latest, seen->sample->thread->slot);
        if (!seen->repeated)
            *latest = activity_of(history, shot->run, seen);
        (*latest)->samples++;
        (*latest)->seconds += seen->scope->weight;
    }
    uint64_t number = builder->offered++;
    int64_t unix_ns = shot_unix_ns(shot->run, shot->shot);
    if (!number || unix_ns < history->first_ns)
        history->first_ns = unix_ns;
    if (shot->count && (!history->first_sample_ns || unix_ns < history->first_sample_ns))
        history->first_sample_ns = unix_ns;
    if (survives(number, history->halvings))
        keep_shot(builder, shot, number);
    while (history->shots.count > 1 &&
           (history->samples.count > HISTORY_SAMPLES || history->shots.count > HISTORY_SAMPLES))
        halve(history);
}

static void note_event(void *state, const struct event *event)
{
    struct builder *builder = state;
    builder->runs += event->type == EVENT_RUN_BEGIN;
    holders_event(&builder->holders, event);
}

static void finish(void *state, const struct analysis *analysis __attribute__((unused)),
                   struct view_result *result)
{
    struct builder *builder = state;
    struct history *history = &builder->history;
    uint32_t id = 0;
    TABLE_FOR_EACH (struct kept_thread, thread, &history->threads)
        thread->id = id++;
    result->data->history = history;
}

static void deinit(void *state)
{
    struct builder *builder = state;
    struct history *history = &builder->history;
    TABLE_FOR_EACH (struct kept_thread, thread, &history->threads)
        free(thread->name);
    table_deinit(&history->threads);
    table_deinit(&history->activities);
    holders_deinit(&builder->holders);
    VECTOR_DEINIT(&history->shots);
    VECTOR_DEINIT(&history->samples);
    VECTOR_DEINIT(&builder->latest);
}

const struct view history_view = {
    .name = "history",
    .hidden = true,
    .keeps_stacks = true,
    .state_size = sizeof(struct builder),
    .shot = gather,
    .event = note_event,
    .finish = finish,
    .deinit = deinit,
};
