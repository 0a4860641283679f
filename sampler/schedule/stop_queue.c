#include "sampler/schedule/stop_queue.h"

#define STALENESS (500 * MICROSECOND)        /* after which a thread seen running may be blocked */
#define REMOTE_STALENESS (100 * MICROSECOND) /* the same, for one that has kept its CPU */
#define LATE_WORKER_PATIENCE (12 * MILLISECOND) /* a few scheduler ticks */
#define BATCH_PATIENCE (100 * MICROSECOND) /* for each thread: one let go delays all the rest */
#define HOLD_TOGETHER_PATIENCE (20 * MILLISECOND)
#define STOP_COST (20 * MICROSECOND) /* at most, for a thread to stop and to go on */
#define GUARD_PATIENCE (12 * MILLISECOND)

static void nap(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 50 * MICROSECOND}, NULL);
}

void stop_queue_add(struct shot_state *shot, struct worker *worker, struct sampled_thread *thread)
{
    barrier_add(shot, BARRIER_INTERRUPTED, 1);
    barrier_add(shot, BARRIER_COPIED, 1);
    size_t index = shot->request_count++;
    struct stop_request *request = index < shot->requests.capacity
                                       ? &shot->requests.items[index]
                                       : VECTOR_AT(&worker->overflow, worker->overflow.count);
    request->thread = thread;
    request->cpu = thread->read.cpu;
    request->roles = exposure_roles(thread);
    exposure_expects_tracer(thread, worker->draft); /* for the sake of its other threads */
    /*
     * A late worker tends to get its CPU just when the thread there goes to sleep, and an
     * interrupt from elsewhere tends to land in a short syscall. So only those that hardly sleep
     * are left for it.
     */
    request->can_wait = worker->draft->listed_state == STATE_RUNNING &&
                        __builtin_popcount(thread->read.blocked_history) <= 1;
    request->raw = raw_sample_duplicate(worker->draft);
}

/* Interrupting a thread that has begun another wait since it was read could disturb that. */
static bool still_needs_interrupt(struct shot_state *shot, struct worker *worker,
                                  struct open_sample *sample)
{
    open_sample_list *samples = &result_of(shot, worker)->samples;
    if (sample->raw->listed_state != STATE_RUNNING) {
        if (read_still_holds(sample->thread, sample->raw))
            return true;
        VECTOR_PUSH(samples, *sample);
        return false;
    }
    if (clock_now() - sample->raw->time_ns <= (shot->workers.remote ? REMOTE_STALENESS : STALENESS))
        return true;
    size_t before = samples->count;
    bool needed = worker_read(shot, worker, sample->thread);
    if (!needed && samples->count == before) { /* it has exited */
        VECTOR_PUSH(samples, *sample);
        return false;
    }
    free(sample->raw);
    sample->raw = needed ? raw_sample_duplicate(worker->draft) : NULL;
    return needed;
}

static void sample_without_stop(struct shot_state *shot, struct worker *worker,
                                struct open_sample sample, enum stop_outcome why)
{
    sample.raw->stop = (struct stop_evidence){.outcome = why};
    if (sample.raw->listed_state == STATE_RUNNING) {
        *worker->draft = *sample.raw;
        perf_complete(sample.thread, shot->timing, false, worker->draft);
        free(sample.raw);
        sample.raw = raw_sample_duplicate(worker->draft);
    }
    VECTOR_PUSH(&result_of(shot, worker)->samples, sample);
}

static bool is_cpu_taken(struct shot_state *shot, const struct worker *worker, int cpu)
{
    struct cpu_slot *slot = slot_of(shot, cpu);
    return cpu == worker->cpu ||
           (slot && (slot->presence == WORKER_READING || slot->presence == WORKER_HOLDING));
}

static enum guarding guard_others(struct worker *worker, struct open_sample sample, unsigned roles)
{
    bool traceable = !sample.thread->process->foreign && !sample.raw->stat.narrow;
    return traceable && (roles & ROLE_ADDRESSEE)
               ? exposure_guard_others(sample.thread, worker->batch.tracer)
               : GUARDED;
}

/* Returns whether the thread has been added to the batch. */
static bool interrupt(struct shot_state *shot, struct worker *worker, struct open_sample sample,
                      unsigned roles)
{
    enum guarding guarding;
    for (int64_t end = clock_now() + GUARD_PATIENCE;; nap()) {
        if (!still_needs_interrupt(shot, worker, &sample))
            return false;
        if (exposure_expects_tracer(sample.thread, sample.raw)) {
            sample_without_stop(shot, worker, sample, STOP_LEFT_TO_TRACER);
            return false;
        }
        guarding = guard_others(worker, sample, roles);
        if (guarding != GUARDS_BUSY || clock_now() > end)
            break;
    }
    if (guarding != GUARDED) {
        sample_without_stop(shot, worker, sample, STOP_AVOIDED);
        return false;
    }
    sample.raw->stop.remote = sample.raw->listed_state == STATE_RUNNING &&
                              !is_cpu_taken(shot, worker, sample.thread->read.cpu);
    stop_batch_add(&worker->batch, sample, roles, shot->request_count > shot->worker_count);
    return true;
}

/* Another worker may have claimed it first. */
static void claim(struct shot_state *shot, struct worker *worker, struct stop_request *request)
{
    struct raw_sample *raw = atomic_exchange(&request->raw, NULL);
    if (!raw)
        return;
    if (!interrupt(shot, worker, (struct open_sample){request->thread, raw}, request->roles))
        barrier_arrive(shot, BARRIER_COPIED, 1);
    barrier_arrive(shot, BARRIER_INTERRUPTED, 1);
}

enum scope {
    SCOPE_OWN,       /* the threads of this worker's CPU */
    SCOPE_UNCLAIMED, /* also those that no other worker will take, or should be waited for */
    SCOPE_OVERDUE,   /* also those whose worker has not come */
};

/* Returns whether some were left for the next batch, or for a worker that has not come yet. */
static bool claim_requests(struct shot_state *shot, struct worker *worker, enum scope scope)
{
    bool left = false;
    for (size_t i = 0, count = shot->request_count; i < count && i < shot->requests.capacity; i++) {
        struct stop_request *request = &shot->requests.items[i];
        if (!request->raw)
            continue;
        if (stop_batch_is_full(&worker->batch))
            return true;
        int cpu = exposure_choose_cpu(request->thread, request->roles, request->cpu);
        struct cpu_slot *slot = slot_of(shot, cpu);
        enum presence presence = slot ? slot->presence : WORKER_NONE;
        if (cpu != worker->cpu && (scope == SCOPE_OWN || presence == WORKER_READING))
            continue;
        if (presence == WORKER_EXPECTED && request->can_wait && scope != SCOPE_OVERDUE) {
            left = true;
            continue;
        }
        claim(shot, worker, request);
    }
    return left;
}

/* Under a remote interrupt, probes must read while the thread stands where its stack shows it. */
static void read_processes_late(struct shot_state *shot, struct worker *worker)
{
    if (!worker->owes_probes)
        return;
    worker->owes_probes = false;
    VECTOR_FOR_EACH (process, &shot->table->processes)
        process_run_probes(*process, &result_of(shot, worker)->records);
}

static void await_other_copies(struct shot_state *shot, struct worker *worker)
{
    for (int64_t end = clock_now() + HOLD_TOGETHER_PATIENCE;
         shot->remaining[BARRIER_COPIED] && !stop_batch_is_full(&worker->batch); nap()) {
        if (clock_now() > end) {
            result_of(shot, worker)->timed_out |= 1U << BARRIER_COPIED;
            return;
        }
    }
}

/* Returns for how long this worker kept running threads from running in this tenure. */
static int64_t copy_and_release(struct shot_state *shot, struct worker *worker,
                                struct cpu_tenure tenure)
{
    struct stop_batch *batch = &worker->batch;
    struct worker_result *result = result_of(shot, worker);
    size_t count = batch->members.count;
    bool together = shot->strategy->holds_together;
    if (count && shot->workers.remote)
        ptrace_spin(LONGEST_SPIN);
    stop_batch_collect(batch, together ? HOLD_TOGETHER_PATIENCE : BATCH_PATIENCE * (int64_t)count,
                       worker->draft);
    read_processes_late(shot, worker);
    if (count)
        result->observed_ns = clock_now();
    barrier_arrive(shot, BARRIER_COPIED, count);
    result->stops += count;
    if (count && together)
        await_other_copies(shot, worker);
    stop_batch_finish(batch, tenure, &result->samples);
    return count ? clock_now() - tenure.taken_ns - batch->excused_ns : 0;
}

/* While a worker itself waits for the CPU, other threads have it, and the target loses nothing. */
static void note_time_taken(struct shot_state *shot, struct worker *worker, int64_t paused_ns)
{
    int64_t before = worker->cpu_ns;
    worker->cpu_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
    struct worker_result *result = result_of(shot, worker);
    result->cpu_ns = worker->cpu_ns - before;
    int64_t used = result->cpu_ns + (int64_t)result->stops * STOP_COST;
    result->paused = paused_ns > 0;
    result->paused_ns = shot->strategy->holds_together || paused_ns < used ? paused_ns : used;
}

void stop_queue_serve(struct shot_state *shot, struct worker *worker, struct cpu_tenure tenure)
{
    struct cpu_slot *slot = &shot->slots[worker->cpu];
    slot->result.observed_ns = clock_now();
    worker->owes_probes = shot->workers.remote;
    claim_requests(shot, worker, SCOPE_OWN);
    slot->presence = WORKER_HOLDING;
    bool left = claim_requests(shot, worker, SCOPE_UNCLAIMED);
    VECTOR_FOR_EACH (request, &worker->overflow) {
        if (stop_batch_is_full(&worker->batch))
            copy_and_release(shot, worker, tenure);
        claim(shot, worker, request);
    }
    worker->overflow.count = 0;
    /* A CPU that fell idle any sooner would take over a preempted thread, and let it move on. */
    if (!left)
        barrier_wait(shot, worker, BARRIER_INTERRUPTED);
    slot->presence = WORKER_DONE;
    int64_t paused_ns = copy_and_release(shot, worker, tenure);

    for (int64_t end = clock_now() + LATE_WORKER_PATIENCE; left;) {
        nap();
        int64_t now = clock_now();
        bool overdue = now > end || tracer_has_leftovers(worker->batch.tracer);
        left = claim_requests(shot, worker, overdue ? SCOPE_OVERDUE : SCOPE_UNCLAIMED);
        paused_ns += copy_and_release(shot, worker, (struct cpu_tenure){now, now});
    }
    note_time_taken(shot, worker, paused_ns);
}
