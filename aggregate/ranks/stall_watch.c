#include "aggregate/ranks/stall_watch.h"

#include "aggregate/analysis/snapshots.h"
#include "base/clock.h"
#include "base/text.h"

#include <string.h>

#define SHORTEST_KEPT SECOND /* of a stall that ends within its run */
#define LONGEST_SLEEP_S 180  /* a rank that sleeps for longer is taken to have given up */
/* Another sampler or a debugger holds a thread for a moment, and it then reads as stopped. */
#define FEWEST_STOPPED 5
#define FEWEST_STOPPED_AT_FIRST 2 /* since a snapshot may have only a few shots */
/* Doubtful shots count as progress once they outnumber a tenth of the others by four. */
#define DOUBT_WEIGHT 10
#define MOST_DOUBT (4 * DOUBT_WEIGHT)
#define CALM_WAKES(seconds) (2 * (seconds) + 5)
#define SHORTEST_CALM_MS 500
#define OLDEST_BASE (10 * SECOND)

/* What a rank's threads other than the lead are in, within one shot. */
struct other_threads {
    bool in_io;
    unsigned excuses; /* of the program's own, for a lead that may be waiting for them */
    uint8_t sleep_s;
};

struct watched_rank {
    const struct known_process *process; /* NULL if the slot has no rank */
    struct stall stall;                  /* its stack is held, and it has no `place` yet */
    struct place place;
    struct other_threads others;
    struct work_totals base; /* what later readings are compared with */
    int64_t changed_ns;      /* when it was last seen to begin another wait, or 0 */
    int32_t tid;             /* of the lead */
    uint32_t shots, doubt, stopped_shots;
    double wakes, counted_s; /* of the lead in this stall, by the kernel */
    uint64_t interrupts;     /* since the kernel's last counts; each makes it switch twice */
    bool counts_stale;       /* the next ones reach back before the stall */
    bool counted;            /* some have covered it */
    bool ran;                /* the lead was seen on a CPU in this stall */
    bool timed;              /* its wait has a timeout */
    bool library_sleeps;     /* MPI sleeps between its polls */
    bool frozen;
};

static bool is_plain_sleep(const struct sample *sample)
{
    return sample->sleep_ms && !(sample->syscall && !strcmp(sample->syscall, "futex"));
}

static bool is_known_to_last(const struct sample *sample)
{
    return sample->sleep_ms > 1000 * LONGEST_SLEEP_S ||
           sample->timeout_ns > LONGEST_SLEEP_S * SECOND;
}

static uint8_t short_sleep(const struct sample *sample)
{
    return is_plain_sleep(sample) && sample->sleep_ms <= 1000 * LONGEST_SLEEP_S
               ? (uint8_t)((sample->sleep_ms + 999) / 1000)
               : 0;
}

static bool may_time_out(const struct sample *sample)
{
    return !is_plain_sleep(sample) && sample->state == STATE_SLEEPING &&
           (sample->timeout_ns == TIMEOUT_UNKNOWN || sample->timeout_ns > 0) &&
           !is_known_to_last(sample);
}

static unsigned excuse_of_routine(const char *routine)
{
    if (text_starts_with(routine, "MPI_File_"))
        return EXCUSE_IO;
    static const char *const starts[] = {"MPI_Init*", "MPI_Comm_spawn*", "*init_process_group",
                                         "ncclCommInit*", NULL};
    if (text_matches_any(starts, routine))
        return EXCUSE_START;
    return !strcmp(routine, "MPI_Comm_accept") || !strcmp(routine, "MPI_Comm_connect")
               ? EXCUSE_OUTSIDE
               : 0;
}

/* For a thread that does not wait for other ranks. */
static unsigned excuse_of_wait(const struct observation *seen)
{
    const struct sample *sample = seen->sample;
    if (seen->purpose == PURPOSE_DISK)
        return EXCUSE_IO;
    if (seen->verdict.site && seen->verdict.site->gpu)
        return EXCUSE_KERNEL;
    /* A vfork ends with the child's execve, which is soon. */
    if (seen->purpose == PURPOSE_CHILD)
        return sample->state == STATE_DISK ? 0 : EXCUSE_CHILD;
    bool outside = sample->descriptor || (sample->watch && sample->watch->total) ||
                   seen->purpose == PURPOSE_INPUT || seen->purpose == PURPOSE_REPLY ||
                   (seen->verdict.category == CATEGORY_SYSCALL && sample->state != STATE_STOPPED);
    return outside ? EXCUSE_OUTSIDE : 0;
}

static void note_others(struct stall_watch *watch, const struct observed_shot *shot)
{
    for (size_t i = 0; i < shot->count; i++) {
        const struct observation *seen = shot->observations[i];
        if (seen->process->rank == NO_RANK || seen->sample->state == STATE_RUNNING)
            continue;
        struct other_threads *others =
            &VECTOR_AT(&watch->live, rank_slot_of_process(seen->sample->thread->process))->others;
        const struct site *site = seen->verdict.site;
        others->in_io |= seen->purpose == PURPOSE_DISK;
        if (!site || !site->own || site->communication || seen->purpose == PURPOSE_REQUEST ||
            seen->purpose == PURPOSE_SIGNAL)
            continue;
        others->excuses |= excuse_of_wait(seen);
        uint8_t sleep_s = short_sleep(seen->sample);
        others->sleep_s = sleep_s > others->sleep_s ? sleep_s : others->sleep_s;
    }
}

static struct stall with_place(struct stall_watch *watch, const struct watched_rank *rank)
{
    struct stall stall = rank->stall;
    const struct place *place = &rank->place;
    if (!stall.shots)
        return stall;
    uintptr_t key[] = {(uintptr_t)place->call, (uintptr_t)place->function, (uintptr_t)place->file,
                       place->line, (uintptr_t)place->caller};
    struct place *kept = table_get(&watch->places, key, sizeof key, sizeof *kept, NULL);
    *kept = *place;
    stall.place = kept;
    return stall;
}

static void keep_stall(struct stall_watch *watch, const struct watched_rank *rank)
{
    struct stall stall = with_place(watch, rank);
    stall.uncounted = !rank->counted && !rank->ran && !rank->library_sleeps;
    stall_list_add(&watch->records.items[rank->process->id].stalls, &stall);
}

static void note_progress(struct stall_watch *watch, struct watched_rank *rank, int64_t moved_ns)
{
    if (rank->stall.last_ns - rank->stall.since_ns >= SHORTEST_KEPT)
        keep_stall(watch, rank);
    stack_release(rank->stall.stack);
    moved_ns = moved_ns > rank->stall.last_ns ? moved_ns : rank->stall.last_ns;
    rank->stall = (struct stall){moved_ns, moved_ns, .last_ns = moved_ns};
    rank->counts_stale = true;
    rank->ran = rank->counted = false;
    rank->wakes = rank->counted_s = 0;
}

/* For progress that the kernel's counts show, of which the shots saw nothing. */
static void note_unseen_progress(struct stall_watch *watch, struct watched_rank *rank,
                                 int64_t after_ns, int64_t before_ns)
{
    if (after_ns < rank->stall.last_ns)
        rank->stall.last_ns = after_ns > rank->stall.since_ns ? after_ns : rank->stall.since_ns;
    note_progress(watch, rank, before_ns);
}

static enum stall_state state_of(const struct rank_sample *rank_sample)
{
    const struct observation *lead = rank_sample->lead;
    if (lead->sample->state == STATE_STOPPED)
        return STALL_STOPPED;
    if (lead->sample->state == STATE_DISK)
        return STALL_UNINTERRUPTIBLE;
    if (rank_sample->routine && !rank_sample->on_gpu)
        return STALL_FOR_RANKS;
    if (lead->verdict.site && lead->verdict.site->gpu)
        return STALL_FOR_GPU;
    if (lead->verdict.category == CATEGORY_LOCK)
        return STALL_FOR_LOCK;
    return lead->verdict.category == CATEGORY_SPIN ? STALL_SPINNING : STALL_ASLEEP;
}

static void describe(struct watched_rank *rank, const struct rank_sample *rank_sample)
{
    const struct observation *lead = rank_sample->lead;
    const struct sample *sample = lead->sample;
    struct stall *stall = &rank->stall;
    unsigned excuses = rank_sample->on_gpu    ? EXCUSE_NCCL
                       : rank_sample->routine ? excuse_of_routine(rank_sample->routine)
                                              : excuse_of_wait(lead);
    uint8_t sleep_s = rank_sample->routine ? 0 : short_sleep(sample);
    if (!rank_sample->routine &&
        (lead->purpose >= PURPOSE_BARRIER || lead->purpose == PURPOSE_LOCK)) {
        excuses |= rank->others.excuses;
        sleep_s = rank->others.sleep_s;
    }
    if (!rank_sample->routine && is_plain_sleep(sample) && sample->sleep_ms < SHORTEST_CALM_MS)
        excuses |= EXCUSE_POLLS;
    if (rank->others.in_io || rank_sample->child)
        excuses |= EXCUSE_IO;
    stall->state = rank->frozen ? STALL_STOPPED : state_of(rank_sample);
    stall->excuses = (stall->excuses & (EXCUSE_POLLS | EXCUSE_REPEATS)) |
                     (stall->state == STALL_STOPPED ? 0 : excuses);
    stall->sleep_s = sleep_s > stall->sleep_s ? sleep_s : stall->sleep_s;
    stall->times_out = !rank_sample->routine && may_time_out(sample);
    stall->callers = rank_sample->callers ? rank_sample->callers : stall->callers;
    stack_hold(lead->stack);
    stack_release(stall->stack);
    stall->stack = lead->stack;
    rank->tid = sample->thread->tid;
    rank->ran |= sample->state == STATE_RUNNING;
    rank->timed = sample->timeout_ns != TIMEOUT_NONE;
    rank->library_sleeps =
        rank_sample->routine && !(sample->syscall && text_starts_with(sample->syscall, "futex"));
    rank->interrupts += (sample->flags & SAMPLE_INTERRUPTED) != 0;
}

/* A wait that ends well before its timeout has had its answer. */
static bool could_have_expired(const struct watched_rank *rank, const struct sample *sample,
                               int64_t now_ns)
{
    return short_sleep(sample) ||
           (may_time_out(sample) && now_ns - rank->changed_ns >= sample->timeout_ns / 2);
}

static void note_wait(struct stall_watch *watch, struct watched_rank *rank,
                      const struct rank_sample *rank_sample, int64_t now_ns)
{
    struct stall *stall = &rank->stall;
    if (stall_is_same_wait(stall, rank_sample->places, rank_sample->callers)) {
        stall->shots++;
    } else if (stall_is_repeated(stall, rank_sample->places,
                                 could_have_expired(rank, rank_sample->lead->sample, now_ns))) {
        rank->changed_ns = now_ns;
        stall->excuses |= EXCUSE_REPEATS;
        stall->shots++;
    } else {
        if (stall->shots) {
            note_progress(watch, rank, stall->last_ns);
            rank->changed_ns = now_ns;
        }
        stall->since_ns = now_ns > stall->moved_ns ? now_ns : stall->moved_ns;
        stall->places = rank_sample->places;
        stall->shots = rank->stopped_shots ? rank->stopped_shots : 1;
        rank->place = observation_place(rank_sample->lead);
    }
    stall->last_ns = now_ns > stall->since_ns ? now_ns : stall->since_ns;
    describe(rank, rank_sample);
}

/* A thread that polls may be caught where its stack cannot be walked, and look like user code. */
static bool is_telling(const struct rank_sample *rank_sample)
{
    const struct observation *lead = rank_sample->lead;
    bool named = rank_sample->routine && rank_sample->routine != mpi_unknown_routine;
    return lead->sample->state != STATE_RUNNING || lead->stack->end == STACK_ROOT || named;
}

/* A library's own thread, such as one that watches for failures, may be all that runs. */
static bool is_helper(const struct observation *seen)
{
    const struct thread *thread = seen->sample->thread;
    return thread->tid != thread->process->pid && !(seen->verdict.site && seen->verdict.site->own);
}

/* Returns whether there is now so much of it that the rank must be at work. */
static bool add_doubt(struct watched_rank *rank, bool doubtful)
{
    if (!doubtful) {
        rank->doubt -= rank->doubt > 0;
        return false;
    }
    rank->stall.doubts += rank->stall.shots > 0;
    rank->doubt += DOUBT_WEIGHT;
    if (rank->doubt < MOST_DOUBT)
        return false;
    rank->doubt = MOST_DOUBT;
    return true;
}

static void observe(struct stall_watch *watch, struct watched_rank *rank,
                    const struct rank_sample *rank_sample, int64_t now_ns)
{
    const struct observation *lead = rank_sample->lead;
    const struct sample *sample = lead->sample;
    /* An imputed sample may be from before a hang began, or from before it ended. */
    if (sample->flags & SAMPLE_STATE_UNSEEN && !(sample->flags & SAMPLE_MODE_UNKNOWN))
        return;
    rank->shots++;
    rank->stopped_shots = sample->state == STATE_STOPPED ? rank->stopped_shots + 1 : 0;
    if (rank_sample->child && rank_sample->child->purpose == PURPOSE_NONE) {
        if (!rank_sample->routine || add_doubt(rank, true))
            note_progress(watch, rank, now_ns);
        return;
    }
    /* Without a stack it was most likely in the hands of another sampler. */
    uint32_t fewest = rank->stopped_shots == rank->shots ? FEWEST_STOPPED_AT_FIRST : FEWEST_STOPPED;
    if ((rank->stopped_shots && rank->stopped_shots < fewest) || !lead->stack)
        return;
    bool works = !rank_sample->routine && observation_works(lead);
    bool unclear = !is_telling(rank_sample) || (works && is_helper(lead));
    if (add_doubt(rank, unclear || (rank_sample->working && !works)) || (works && !unclear))
        note_progress(watch, rank, now_ns);
    else if (!unclear)
        note_wait(watch, rank, rank_sample, now_ns);
}

static void leave_run(struct stall_watch *watch, struct watched_rank *rank)
{
    if (rank->process && rank->stall.last_ns)
        keep_stall(watch, rank);
    if (rank->process)
        watch->records.items[rank->process->id].slot = 0;
    stack_release(rank->stall.stack);
    *rank = (struct watched_rank){0};
}

void stall_watch_add_shot(struct stall_watch *watch, const struct rank_samples *rank_samples,
                          const struct observed_shot *shot)
{
    int64_t now_ns = shot_unix_ns(shot->run, shot->shot);
    now_ns += !now_ns;
    watch->run = shot->run;
    note_others(watch, shot);
    VECTOR_FOR_EACH (rank_sample, &rank_samples->all) {
        const struct observation *lead = rank_sample->lead;
        uint32_t slot = rank_sample_slot(rank_sample);
        struct watched_rank *rank = VECTOR_AT(&watch->live, slot);
        if (rank->process && rank->process != lead->process)
            leave_run(watch, rank);
        rank->process = lead->process;
        VECTOR_AT(&watch->records, lead->process->id)->slot = slot + 1;
        observe(watch, rank, rank_sample, now_ns);
        rank->others = (struct other_threads){0};
    }
}

static void count_wakes(struct stall_watch *watch, struct watched_rank *rank,
                        const struct usage *usage)
{
    bool stale = rank->counts_stale;
    uint64_t own = 2 * rank->interrupts;
    double wakes = usage->voluntary_switches > own ? (double)(usage->voluntary_switches - own) : 0;
    double seconds = rank->counted_s + (double)usage->wall_ns / SECOND;
    bool calm = rank->timed ? rank->wakes + wakes <= CALM_WAKES(seconds) : !(wakes > 0);
    if (!stale) {
        rank->wakes += wakes;
        rank->counted_s = seconds;
    }
    rank->counts_stale = false;
    rank->interrupts = 0;
    if (rank->ran || !rank->stall.shots || rank->stall.state == STALL_STOPPED)
        return;
    if (calm || stale) {
        rank->counted |= calm;
    } else if (!rank->timed) {
        note_unseen_progress(watch, rank, rank->stall.last_ns - usage->wall_ns,
                             rank->stall.last_ns);
        rank->counts_stale = false;
    } else if (!rank->library_sleeps) {
        rank->stall.excuses |= EXCUSE_POLLS;
    }
}

static void take_reading(struct stall_watch *watch, struct watched_rank *rank,
                         const struct resources *reading)
{
    int64_t now_ns = shot_unix_ns(watch->run, &(struct shot){.time_ns = reading->time_ns});
    struct work_totals totals = {now_ns, .children_ms = reading->descendants.cpu_ns / MILLISECOND,
                                 watch->run->children ? CHILDREN_UNKNOWN
                                                      : reading->descendants.count};
    for (enum io_kind kind = 0; kind < IO_KINDS; kind++)
        totals.io_bytes += reading->io[kind];
    /* Within one run the same descendants are left out, however many they are. */
    rank->base.children = totals.children;
    bool worked = work_totals_differ(&rank->base, &totals, rank->stall.excuses);
    bool frozen = reading->flags & RESOURCES_FROZEN;
    if ((worked && now_ns > rank->stall.since_ns) || (rank->frozen && !frozen))
        note_unseen_progress(watch, rank, rank->base.read_ns, now_ns);
    if (worked || now_ns - rank->base.read_ns > OLDEST_BASE)
        rank->base = totals;
    if (rank->stall.shots && now_ns >= rank->stall.since_ns)
        rank->stall.totals = totals;
    rank->frozen = frozen;
    if (frozen)
        rank->stall.state = STALL_STOPPED;
    if (reading->flags & RESOURCES_MEMORY && now_ns >= rank->process->last_ns - SECOND)
        watch->records.items[rank->process->id].lost_ranks =
            reading->lost_ranks < UINT16_MAX ? reading->lost_ranks : UINT16_MAX;
}

static struct watched_rank *rank_in(struct stall_watch *watch, uint32_t slot)
{
    return slot < watch->live.count && watch->live.items[slot].process ? &watch->live.items[slot]
                                                                       : NULL;
}

static struct watched_rank *rank_of(struct stall_watch *watch, const struct process *process)
{
    return rank_in(watch, rank_slot_of_process(process));
}

/* NULL unless the thread is a rank of its own. */
static struct watched_rank *own_rank_of(struct stall_watch *watch, const struct thread *thread)
{
    return thread ? rank_in(watch, rank_slot_of_thread(thread)) : NULL;
}

void stall_watch_accept(struct stall_watch *watch, const struct event *event)
{
    struct watched_rank *rank;
    if (event->type == EVENT_RUN_END) {
        VECTOR_FOR_EACH (each, &watch->live)
            leave_run(watch, each);
    } else if ((event->type == EVENT_PROCESS_END && (rank = rank_of(watch, event->process))) ||
               (event->type == EVENT_THREAD_END && (rank = own_rank_of(watch, event->thread)))) {
        watch->records.items[rank->process->id].ended = true;
        leave_run(watch, rank);
    } else if (event->type == EVENT_USAGE && ((rank = rank_of(watch, event->usage->process)) ||
                                              (rank = own_rank_of(watch, event->usage->thread)))) {
        if (event->usage->thread && event->usage->thread->tid == rank->tid)
            count_wakes(watch, rank, event->usage);
    } else if (event->type == EVENT_RESOURCES &&
               (rank = rank_of(watch, event->resources->process))) {
        take_reading(watch, rank, event->resources);
    }
}

const struct rank_record *stall_watch_record(const struct stall_watch *watch,
                                             const struct known_process *process)
{
    static const struct rank_record none;
    return process->id < watch->records.count ? &watch->records.items[process->id] : &none;
}

void stall_watch_list(const struct stall_watch *watch, const struct known_process *process,
                      stall_vector *stalls)
{
    const struct rank_record *record = stall_watch_record(watch, process);
    stalls->count = 0;
    for (size_t i = 0; i < record->stalls.count; i++)
        VECTOR_PUSH(stalls, record->stalls.items[i]);
    const struct watched_rank *rank = record->slot ? &watch->live.items[record->slot - 1] : NULL;
    if (rank && rank->stall.last_ns) {
        VECTOR_PUSH(stalls, rank->stall);
        stalls->items[stalls->count - 1].place = &rank->place;
    }
    stalls->count = stalls_join(stalls->items, stalls->count);
}

void stall_watch_deinit(struct stall_watch *watch)
{
    VECTOR_FOR_EACH (record, &watch->records)
        stall_list_deinit(&record->stalls);
    VECTOR_FOR_EACH (rank, &watch->live)
        stack_release(rank->stall.stack);
    VECTOR_DEINIT(&watch->records);
    VECTOR_DEINIT(&watch->live);
    table_deinit(&watch->places);
}
