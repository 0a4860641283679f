#include "sampler/schedule/shot_state.h"

#include <assert.h>

void barrier_add(struct shot_state *shot, enum barrier barrier, size_t count)
{
    shot->remaining[barrier] += count;
}

void barrier_arrive(struct shot_state *shot, enum barrier barrier, size_t count)
{
    __attribute__((unused)) size_t before = atomic_fetch_sub(&shot->remaining[barrier], count);
    assert(before >= count);
}

void barrier_wait(struct shot_state *shot, const struct worker *worker, enum barrier barrier)
{
    const atomic_size_t *remaining = &shot->remaining[barrier];
    for (int64_t end = *remaining ? clock_now() + LONGEST_SPIN : 0; *remaining;) {
        if (clock_now() > end) {
            result_of(shot, worker)->timed_out |= 1U << barrier;
            return;
        }
    }
}

bool worker_read(struct shot_state *shot, struct worker *worker, struct sampled_thread *thread)
{
    if (shot->strategy->reads_every_thread)
        read_request(&thread->read, false);
    enum read_result result = read_thread(thread, worker->draft);
    if (result == READ_UNCHANGED || result == READ_GONE)
        return false;
    worker->running += worker->draft->listed_state == STATE_RUNNING;
    enum next_step next = shot->strategy->choose(thread, result, worker->draft);
    if (next == NEXT_INTERRUPT)
        return true;
    if (next == NEXT_PERF)
        perf_complete(thread, shot->timing, true, worker->draft);
    VECTOR_PUSH(&result_of(shot, worker)->samples,
                (struct open_sample){thread, raw_sample_duplicate(worker->draft)});
    return false;
}
