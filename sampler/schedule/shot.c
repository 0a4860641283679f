#include "sampler/schedule/shot.h"

#include "sampler/schedule/stop_queue.h"

#include <assert.h>

#define LONGEST_FREEZE (2 * MILLISECOND) /* after which the target gets its CPUs back */
#define ARRIVAL_GRACE (60 * MICROSECOND) /* for workers that cannot preempt at once */
#define LONG_SLICE (400 * MICROSECOND)   /* below the default, which is 700 us or more */
#define LATENESS (300 * MICROSECOND)     /* more than an idle CPU takes to wake */
#define ROOM_FOR_NEW_THREADS 64

void shot_init(struct shot_state *shot, struct thread_table *table, const struct strategy *strategy,
               const struct worker_placement *placement, int64_t perf_period_ns)
{
    *shot = (struct shot_state){strategy,
                                placement->prompt,
                                proc_open_load(),
                                placement->cpu_limit,
                                .cpu_count = placement->cpu_count,
                                .table = table,
                                .timing.period_ns = perf_period_ns};
    shot->slots = aligned_alloc(_Alignof(struct cpu_slot), shot->slot_count * sizeof *shot->slots);
    if (!shot->slots)
        memory_exhausted();
    for (size_t cpu = 0; cpu < shot->slot_count; cpu++)
        shot->slots[cpu] = (struct cpu_slot){0};
}

void shot_deinit(struct shot_state *shot)
{
    for (size_t cpu = 0; cpu < shot->slot_count; cpu++) {
        VECTOR_DEINIT(&shot->slots[cpu].result.samples);
        VECTOR_DEINIT(&shot->slots[cpu].result.records);
    }
    free(shot->slots);
    cleanup_close(&shot->load);
    VECTOR_DEINIT(&shot->threads);
    VECTOR_DEINIT(&shot->requests);
}

static struct cpu_slot *home_of(struct shot_state *shot, const struct sampled_thread *thread)
{
    struct cpu_slot *slot = slot_of(shot, thread->read.cpu);
    return slot ? slot : shot->slots;
}

static void share_out_threads(struct shot_state *shot)
{
    VECTOR_FOR_EACH (process, &shot->table->processes)
        VECTOR_FOR_EACH (thread, &(*process)->active)
            home_of(shot, *thread)->end_thread++;
    size_t count = 0;
    for (struct cpu_slot *slot = shot->slots; slot < shot->slots + shot->slot_count; slot++) {
        slot->next_thread = count;
        count += slot->end_thread;
        slot->end_thread = slot->next_thread;
    }
    VECTOR_RESERVE(&shot->threads, count);
    VECTOR_FOR_EACH (process, &shot->table->processes)
        VECTOR_FOR_EACH (thread, &(*process)->active)
            shot->threads.items[home_of(shot, *thread)->end_thread++] = *thread;
    shot->threads.count = count;
}

void shot_prepare(struct shot_state *shot, const struct worker_cpus *workers, int64_t instant_ns)
{
    shot->timing.instant_ns = instant_ns;
    shot->workers = *workers;
    shot->worker_count = cpu_mask_count(&workers->cpus);
    for (size_t cpu = 0; cpu < shot->slot_count; cpu++) {
        struct cpu_slot *slot = &shot->slots[cpu];
        slot->presence = cpu_mask_has(&workers->cpus, cpu) ? WORKER_EXPECTED : WORKER_NONE;
        slot->end_thread = 0;
    }
    share_out_threads(shot);
    VECTOR_RESERVE(&shot->requests, shot->table->thread_count + ROOM_FOR_NEW_THREADS);
    shot->next_process = shot->request_count = 0;
    shot->remaining[BARRIER_READ] = shot->threads.count;
    shot->remaining[BARRIER_CHECKED] = shot->table->processes.count + 1; /* and births */
    shot->births_unread = true;
}

static void sample_thread(struct shot_state *shot, struct worker *worker,
                          struct sampled_thread *thread)
{
    if (worker_read(shot, worker, thread))
        stop_queue_add(shot, worker, thread);
    if (clock_now() - shot->timing.instant_ns > LONGEST_FREEZE)
        worker_priority_lower(&worker->priority);
}

/* Its own CPU's first, and then whatever the others have left. */
static void read_active_threads(struct shot_state *shot, struct worker *worker)
{
    for (size_t i = 0; i < shot->slot_count && shot->remaining[BARRIER_READ]; i++) {
        struct cpu_slot *slot = &shot->slots[((size_t)worker->cpu + i) % shot->slot_count];
        for (size_t next; slot->next_thread < slot->end_thread &&
                          (next = slot->next_thread++) < slot->end_thread;) {
            sample_thread(shot, worker, shot->threads.items[next]);
            barrier_arrive(shot, BARRIER_READ, 1);
        }
    }
    barrier_wait(shot, worker, BARRIER_READ);
}

static bool is_any_worker_expected(const struct shot_state *shot)
{
    for (size_t cpu = 0; cpu < shot->slot_count; cpu++)
        if (shot->slots[cpu].presence == WORKER_EXPECTED)
            return true;
    return false;
}

/* Whether a worker has taken every CPU on which the process may be running. */
static bool has_all_cpus(struct shot_state *shot, const struct sampled_process *process)
{
    if (!shot->strategy->takes_cpus || shot->workers.remote ||
        !cpu_mask_is_subset(&process->cpus, &shot->workers.cpus))
        return false;
    while (!shot->prompt && is_any_worker_expected(shot))
        if (clock_now() - shot->timing.instant_ns > ARRIVAL_GRACE)
            return false;
    return true;
}

static bool can_trust_clock(struct shot_state *shot, const struct sampled_process *process,
                            bool all_runnable_seen)
{
    return !shot->strategy->reads_every_thread &&
           (all_runnable_seen || has_all_cpus(shot, process));
}

static void search(struct shot_state *shot, struct worker *worker, struct sampled_process *process,
                   bool all_runnable_seen)
{
    if (!clock_check_has_work(&process->clock_check))
        return;
    barrier_add(shot, BARRIER_SEARCHED, 1);
    bool trusted = can_trust_clock(shot, process, all_runnable_seen);
    for (struct sampled_thread *thread; (thread = clock_check_next(process, trusted));) {
        result_of(shot, worker)->searched++;
        sample_thread(shot, worker, thread);
    }
    if (clock_check_claim_listing(&process->clock_check)) {
        process_list_threads(process);
        VECTOR_FOR_EACH (thread, &process->new)
            sample_thread(shot, worker, *thread);
    }
    barrier_arrive(shot, BARRIER_SEARCHED, 1);
}

/* Before the active threads, so that the other workers have those to read meanwhile. */
static void read_new_processes(struct shot_state *shot, struct worker *worker)
{
    if (!atomic_exchange(&shot->births_unread, false))
        return;
    thread_table_find_born(shot->table);
    VECTOR_FOR_EACH (process, &shot->table->born) {
        process_list_threads(*process);
        VECTOR_FOR_EACH (thread, &(*process)->new)
            sample_thread(shot, worker, *thread);
    }
    barrier_arrive(shot, BARRIER_CHECKED, 1);
}

/* The dormant and the new ones, where a process's CPU clock shows that some have run. */
static void read_other_threads(struct shot_state *shot, struct worker *worker)
{
    size_t count = shot->table->processes.count;
    /* /proc/loadavg counts this worker too. */
    bool all_runnable_seen = shot->worker_count == 1 && !shot->strategy->reads_every_thread &&
                             proc_count_runnable(shot->load) == (long)worker->running + 1;
    for (size_t next; (next = shot->next_process++) < count;) {
        struct sampled_process *process = shot->table->processes.items[next];
        clock_check_begin(process, can_trust_clock(shot, process, all_runnable_seen));
        if (!shot->workers.remote)
            process_run_probes(process, &result_of(shot, worker)->records);
        barrier_add(shot, BARRIER_SEARCHED, 1);
        barrier_arrive(shot, BARRIER_CHECKED, 1);
        search(shot, worker, process, all_runnable_seen);
        barrier_arrive(shot, BARRIER_SEARCHED, 1);
    }
    barrier_wait(shot, worker, BARRIER_CHECKED);
    for (size_t i = 0; i < count && shot->remaining[BARRIER_SEARCHED]; i++)
        search(shot, worker, shot->table->processes.items[i], all_runnable_seen);
    barrier_wait(shot, worker, BARRIER_SEARCHED);
}

/*
 * The shorter its slice, the surer a worker is to preempt. But one whose slice ends while it reads
 * gets its CPU back when the target wakes someone or sleeps, and so finds it in such a call.
 */
static int64_t suitable_slice(const struct shot_state *shot)
{
    enum {
        READS_IN_SHORTEST_SLICE = 3,
        THREADS_SUMMED_IN_A_READ = 100
    };
    size_t reads = shot->threads.count + shot->table->thread_count / THREADS_SUMMED_IN_A_READ;
    return reads > READS_IN_SHORTEST_SLICE * shot->worker_count ? LONG_SLICE : SHORTEST_SLICE;
}

void shot_take_part(struct shot_state *shot, struct worker *worker)
{
    int64_t arrived_ns = clock_now(), delay_ns = arrived_ns - shot->timing.instant_ns;
    struct cpu_slot *slot = &shot->slots[worker->cpu];
    assert(slot->presence == WORKER_EXPECTED);
    slot->presence = WORKER_READING;
    slot->result.late = delay_ns > LATENESS && shot->remaining[BARRIER_READ];
    worker->running = 0;
    read_new_processes(shot, worker);
    read_active_threads(shot, worker);
    read_other_threads(shot, worker);
    /* A timer that was on time has had the CPU since the instant itself. */
    struct cpu_tenure tenure = {delay_ns < ARRIVAL_GRACE ? shot->timing.instant_ns : arrived_ns,
                                arrived_ns};
    if (shot->workers.remote)
        tenure.taken_ns = tenure.woke_ns = clock_now();
    stop_queue_serve(shot, worker, tenure);
    worker_priority_restore(&worker->priority, suitable_slice(shot));
}

static void close_samples(struct shot_state *shot, open_sample_list *samples,
                          struct remote_interrupt *remote, record_list *records)
{
    VECTOR_FOR_EACH (sample, samples) {
        if (!shot->prompt && shot->strategy->corrects_late_reads)
            perf_add_switches(sample->thread, shot->timing.instant_ns, sample->raw);
        remote_interrupt_note_sample(remote, sample->raw);
        thread_table_take_sample(*sample, records);
        free(sample->raw);
    }
    samples->count = 0;
}

struct shot_record shot_close(struct shot_state *shot, struct remote_interrupt *remote,
                              record_list *records, int64_t *observed_ns)
{
    for (enum barrier barrier = 0; barrier < BARRIERS; barrier++)
        assert(!shot->remaining[barrier]);
    struct shot_record record = {.shot.time_ns = *observed_ns = shot->timing.instant_ns,
                                 .remote = shot->workers.remote};
    struct cpu_slot *end = shot->slots + shot->slot_count;
    for (struct cpu_slot *slot = shot->slots; slot < end; slot++)
        close_samples(shot, &slot->result.samples, remote, records);
    for (struct cpu_slot *slot = shot->slots; slot < end; slot++) {
        struct worker_result *result = &slot->result;
        records_move(records, &result->records);
        record.workers += slot->presence == WORKER_DONE;
        record.paused_cpus += result->paused;
        record.workers_ns += result->cpu_ns;
        record.stops += result->stops;
        record.searched += result->searched;
        record.timed_out |= result->timed_out;
        record.shot.late |= result->late;
        record.shot.pause_ns += result->paused_ns;
        if (result->observed_ns > *observed_ns)
            *observed_ns = result->observed_ns;
        *result = (struct worker_result){result->samples, .records = result->records};
    }
    record.shot.pause_ns = record.paused_cpus ? record.shot.pause_ns / record.paused_cpus : 0;
    /* The caller is runnable too. */
    record.saturated = record.paused_cpus >= shot->cpu_count ||
                       proc_count_runnable(shot->load) > (long)shot->cpu_count;
    thread_table_settle(shot->table, shot->timing.instant_ns, records);
    return record;
}
