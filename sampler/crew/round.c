#include "sampler/crew/round.h"

#include "base/clock.h"
#include "sampler/capture/audit.h"
#include "sampler/capture/look.h"
#include "sampler/capture/perf.h"
#include "sampler/crew/priority.h"

#include <errno.h>

#define LONGEST_SPIN (150 * MICROSECOND) /* for another lookout to finish a step */
#define LONGEST_FREEZE (2 * MILLISECOND) /* after which the target gets its CPUs back */
#define ARRIVAL_GRACE (60 * MICROSECOND) /* for lookouts that cannot preempt at once */
#define LATENESS (300 * MICROSECOND)     /* more than an idle CPU takes to wake */
#define STALENESS (500 * MICROSECOND)    /* after which a thread seen running may be blocked */
#define STANDOFF_STALENESS (100 * MICROSECOND) /* the same, for one that has kept its CPU */
#define STRAGGLER_PATIENCE (12 * MILLISECOND)  /* a few scheduler ticks */
#define BATCH_PATIENCE (100 * MICROSECOND)     /* for each thread: one let go delays all the rest */
#define COHERENT_PATIENCE (20 * MILLISECOND)
#define STOP_COST (20 * MICROSECOND) /* at most, for a thread to stop and to go on */
#define SHUNNED_ROUNDS 100

/* A thread to be interrupted, preferably from its own CPU. */
struct warrant {
    _Atomic(struct capture *) capture; /* NULL before it is issued and once it is claimed */
    int cpu;
    bool can_wait;
};

void round_init(struct round *round, enum stop_mode stop, bool prompt, size_t post_count)
{
    *round = (struct round){.stop = stop, .prompt = prompt, .post_count = post_count};
    round->load = proc_open_load();
    round->posts = aligned_alloc(_Alignof(struct post), post_count * sizeof *round->posts);
    if (!round->posts)
        memory_exhausted();
    for (size_t cpu = 0; cpu < post_count; cpu++)
        round->posts[cpu] = (struct post){0};
}

void round_deinit(struct round *round)
{
    haul_destroy(round->haul);
    free(round->posts);
    cleanup_close(&round->load);
    VECTOR_DEINIT(&round->tasks);
    VECTOR_DEINIT(&round->warrants);
}

static struct post *post_of(struct round *round, int cpu)
{
    return cpu >= 0 && (size_t)cpu < round->post_count ? &round->posts[cpu] : NULL;
}

static struct post *home_of(struct round *round, const struct task *task)
{
    struct post *post = post_of(round, task->cpu);
    return post ? post : round->posts;
}

static void share_out_tasks(struct round *round)
{
    VECTOR_FOR_EACH (target, &round->roster->targets)
        VECTOR_FOR_EACH (task, &(*target)->active)
            home_of(round, *task)->end_task++;
    size_t count = 0;
    for (struct post *post = round->posts; post < round->posts + round->post_count; post++) {
        post->next_task = count;
        count += post->end_task;
        post->end_task = post->next_task;
    }
    VECTOR_RESERVE(&round->tasks, count);
    VECTOR_FOR_EACH (target, &round->roster->targets)
        VECTOR_FOR_EACH (task, &(*target)->active)
            round->tasks.items[home_of(round, *task)->end_task++] = *task;
    round->unlooked = round->tasks.count = count;
}

void round_prepare(struct round *round, struct roster *roster, const cpu_set_t *manned,
                   bool standoff, int64_t instant_ns)
{
    enum {
        ROOM_FOR_NEWBORN = 64
    };
    round->roster = roster;
    round->observed_ns = round->instant_ns = instant_ns;
    round->watch_deferred = round->standoff = standoff;
    round->alone = CPU_COUNT(manned) == 1;
    round->all_seen = false;
    haul_destroy(round->haul);
    round->haul = NEW(struct haul);
    for (size_t cpu = 0; cpu < round->post_count; cpu++) {
        struct post *post = &round->posts[cpu];
        post->presence = CPU_ISSET(cpu, manned) ? POST_EXPECTED : POST_UNMANNED;
        post->shunned -= post->shunned > 0;
        post->end_task = 0;
    }
    share_out_tasks(round);
    VECTOR_RESERVE(&round->warrants, roster->task_count + ROOM_FOR_NEWBORN);
    round->unaudited = roster->targets.count;
    round->absent = CPU_COUNT(manned);
    round->warrant_count = round->next_audit = round->searching = 0;
    round->uninterrupted = round->uncopied = round->running = round->searched = 0;
    round->pausers = 0;
    round->paused_ns = 0;
    round->late = false;
}

/* Without giving up the CPU, on which the target would otherwise move on. */
static void spin_until_zero(const atomic_size_t *count)
{
    for (int64_t end = *count ? clock_now() + LONGEST_SPIN : 0; *count && clock_now() < end;)
        continue;
}

static void nap(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 50 * MICROSECOND}, NULL);
}

static void fill_from_perf(struct round *round, struct attendant *attendant, struct capture *draft,
                           bool running)
{
    struct task *task = draft->task;
    if (!task->perf) {
        /* No two threads tick alike, and none with the shots. */
        int64_t period = round->period_ns * (600 + draft->time_ns % 397) / 1000;
        task->perf = perf_ring_create(task->tid, period, task->target->spare_descriptors);
        draft->refusal = task->perf || !running ? 0 : errno;
    }
    if (!task->perf || !running)
        return;
    enum perf_reading reading = perf_ring_read(task->perf, attendant->scratch, &draft->registers,
                                               &draft->call, &draft->copy);
    if (reading != PERF_NOTHING)
        draft->flags |= SAMPLE_PERF | (reading == PERF_USER ? 0 : SAMPLE_IN_KERNEL);
}

static void issue_warrant(struct round *round, struct attendant *attendant, struct capture *capture)
{
    round->uninterrupted++;
    round->uncopied++;
    size_t index = round->warrant_count++;
    if (index >= round->warrants.capacity) {
        VECTOR_PUSH(&attendant->overflow, capture);
        return;
    }
    struct warrant *warrant = &round->warrants.items[index];
    warrant->cpu = capture->task->cpu;
    /*
     * A late lookout tends to get its CPU just when the thread there goes to sleep, and an
     * interrupt from elsewhere tends to land in a short syscall. So only those that hardly sleep
     * are left for it.
     */
    warrant->can_wait =
        capture->state == STATE_RUNNING && __builtin_popcount(capture->task->blocked_history) <= 1;
    warrant->capture = capture;
}

static void examine(struct round *round, struct attendant *attendant, struct task *task)
{
    bool was_dormant = !task->in_shot, was_known = task->start_ticks;
    struct capture draft;
    enum sighting sighting = look_at(task, round->stop, attendant->cpu, attendant->scratch, &draft);
    if (was_dormant && (task->in_shot || task->gone))
        task->target->stirred = true;
    if (sighting == SIGHTING_SAME || sighting == SIGHTING_GONE)
        return;
    round->running += sighting == SIGHTING_RUNNING;
    if (round->stop == STOP_NONE && (sighting == SIGHTING_RUNNING || was_known))
        fill_from_perf(round, attendant, &draft, sighting == SIGHTING_RUNNING);
    if (sighting == SIGHTING_READ || round->stop == STOP_NONE)
        haul_add(round->haul, capture_keep(&draft));
    else
        issue_warrant(round, attendant, capture_keep(&draft));
}

/* A realtime lookout that has much to do would otherwise keep its CPU for as long as it takes. */
static void mind_the_time(struct round *round, struct attendant *attendant)
{
    if (attendant->realtime && !attendant->relaxed &&
        clock_now() - round->instant_ns > LONGEST_FREEZE) {
        priority_set(PRIORITY_SHORT_SLICE);
        attendant->relaxed = true;
    }
}

static void look_at_active(struct round *round, struct attendant *attendant)
{
    size_t first = (size_t)attendant->cpu;
    for (size_t i = 0; i < round->post_count && round->unlooked; i++) {
        struct post *post = &round->posts[(first + i) % round->post_count];
        for (size_t next;
             post->next_task < post->end_task && (next = post->next_task++) < post->end_task;) {
            examine(round, attendant, round->tasks.items[next]);
            round->unlooked--;
            mind_the_time(round, attendant);
        }
    }
    spin_until_zero(&round->unlooked);
}

static bool can_trust_audit(struct round *round, const struct target *target)
{
    if (round->all_seen)
        return true;
    if (!target->covered || round->stop != STOP_RUNNING)
        return false;
    while (!round->prompt && round->absent && clock_now() - round->instant_ns < ARRIVAL_GRACE)
        continue;
    return round->prompt || !round->absent;
}

static void search(struct round *round, struct attendant *attendant, struct target *target)
{
    if (target->unsearched <= 0 && !target->unlisted)
        return;
    round->searching++;
    bool trusted = can_trust_audit(round, target);
    for (struct task *task; (task = audit_next_suspect(target, trusted));) {
        round->searched++;
        examine(round, attendant, task);
        mind_the_time(round, attendant);
    }
    if (audit_claim_listing(target)) {
        target->gone = !target_list_threads(target);
        VECTOR_FOR_EACH (task, &target->newborn) {
            examine(round, attendant, *task);
            mind_the_time(round, attendant);
        }
    }
    round->searching--;
}

static void look_at_the_rest(struct round *round, struct attendant *attendant)
{
    const target_list *targets = &round->roster->targets;
    if (round->alone && round->stop != STOP_ALL)
        round->all_seen = audit_all_runnable_seen(round->load, round->running + 1);
    for (size_t next; (next = round->next_audit++) < targets->count;) {
        audit_begin(targets->items[next], can_trust_audit(round, targets->items[next]));
        if (!round->watch_deferred)
            haul_read_watch(round->haul, targets->items[next]);
        round->searching++;
        round->unaudited--;
        search(round, attendant, targets->items[next]);
        round->searching--;
    }
    spin_until_zero(&round->unaudited);
    for (size_t i = 0; i < targets->count && round->searching; i++)
        search(round, attendant, targets->items[i]);
    spin_until_zero(&round->searching);
}

static bool is_frozen_cpu(struct round *round, int cpu)
{
    struct post *post = post_of(round, cpu);
    return post && post->presence == POST_LOOKING;
}

/* Interrupting a thread that has begun another wait since it was seen could break that. */
static void serve(struct round *round, struct attendant *attendant, struct capture *capture)
{
    struct task *task = capture->task;
    enum sighting sighting = SIGHTING_RUNNING;
    int64_t staleness = round->standoff ? STANDOFF_STALENESS : STALENESS;
    if (capture->state == STATE_RUNNING && clock_now() - capture->time_ns > staleness) {
        struct capture draft;
        sighting = look_at(task, round->stop, attendant->cpu, attendant->scratch, &draft);
        if (sighting != SIGHTING_GONE && sighting != SIGHTING_SAME) {
            free(capture);
            capture = capture_keep(&draft);
        }
    } else if (capture->state != STATE_RUNNING && !look_still_holds(capture)) {
        sighting = SIGHTING_READ;
    }
    if (sighting == SIGHTING_RUNNING || sighting == SIGHTING_BLOCKED) {
        if (sighting == SIGHTING_RUNNING && capture->state == STATE_RUNNING &&
            task->cpu != attendant->cpu && !is_frozen_cpu(round, task->cpu))
            capture->flags |= SAMPLE_REMOTE;
        arrest_interrupt(&attendant->arrest, capture);
    } else {
        haul_add(round->haul, capture);
        round->uncopied--;
    }
    round->uninterrupted--;
}

enum claim {
    CLAIM_OWN,
    CLAIM_STRAYS, /* those that no other lookout will take, or should be waited for */
    CLAIM_OVERDUE,
};

/* Returns 0 unless some were left for the next batch, or for a lookout that has not come yet. */
static size_t serve_warrants(struct round *round, struct attendant *attendant, enum claim claim)
{
    size_t count = round->warrant_count, left = 0;
    for (size_t i = 0; i < count && i < round->warrants.capacity; i++) {
        struct warrant *warrant = &round->warrants.items[i];
        if (!warrant->capture)
            continue;
        if (arrest_is_full(&attendant->arrest))
            return left + 1;
        struct post *post = post_of(round, warrant->cpu);
        enum presence presence = post ? post->presence : POST_UNMANNED;
        if (warrant->cpu != attendant->cpu && (claim == CLAIM_OWN || presence == POST_LOOKING))
            continue;
        if (presence == POST_EXPECTED && warrant->can_wait && !post->shunned) {
            if (claim != CLAIM_OVERDUE) {
                left++;
                continue;
            }
            post->shunned = SHUNNED_ROUNDS;
        }
        struct capture *capture = atomic_exchange(&warrant->capture, NULL);
        if (capture)
            serve(round, attendant, capture);
    }
    return left;
}

/* Phases and locks must be read while the runner stands where its stack shows it. */
static void read_deferred_watch(struct round *round)
{
    if (!round->watch_deferred)
        return;
    round->watch_deferred = false;
    VECTOR_FOR_EACH (target, &round->roster->targets)
        haul_read_watch(round->haul, *target);
}

static void note_observed(struct round *round)
{
    int64_t now = clock_now(), known = round->observed_ns;
    while (known < now && !atomic_compare_exchange_weak(&round->observed_ns, &known, now))
        continue;
}

/* Returns for how long this lookout kept running threads from running since `since_ns`. */
static int64_t copy_and_release(struct round *round, struct attendant *attendant, int64_t since_ns)
{
    struct arrest *arrest = &attendant->arrest;
    size_t count = arrest->suspects.count;
    if (!count)
        return 0;
    bool coherent = round->stop == STOP_ALL;
    if (round->standoff)
        tracer_spin(LONGEST_SPIN);
    arrest_collect(arrest, coherent ? COHERENT_PATIENCE : BATCH_PATIENCE * (int64_t)count,
                   attendant->scratch);
    read_deferred_watch(round);
    note_observed(round);
    round->uncopied -= count;
    attendant->stops += count;
    for (int64_t end = clock_now() + COHERENT_PATIENCE;
         coherent && !arrest_is_full(arrest) && round->uncopied && clock_now() < end;)
        nap();
    arrest_finish(arrest, since_ns, round->haul);

    return clock_now() - since_ns - arrest->excused_ns;
}

/* While a lookout itself waits for the CPU, other threads have it, and the target loses nothing. */
static int64_t time_taken(const struct round *round, struct attendant *attendant, int64_t paused_ns)
{
    int64_t before = attendant->cpu_ns, stopping = attendant->stops * STOP_COST;
    attendant->cpu_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
    attendant->stops = 0;
    int64_t used = attendant->cpu_ns - before + stopping;
    return round->stop == STOP_ALL || paused_ns < used ? paused_ns : used;
}

static void interrupt_running(struct round *round, struct attendant *attendant, int64_t since_ns)
{
    serve_warrants(round, attendant, CLAIM_OWN);
    /* From here on, whoever issues a warrant for this CPU serves it. */
    round->posts[attendant->cpu].presence = POST_PAST;
    size_t left = serve_warrants(round, attendant, CLAIM_STRAYS);
    VECTOR_FOR_EACH (capture, &attendant->overflow) {
        if (arrest_is_full(&attendant->arrest))
            copy_and_release(round, attendant, since_ns);
        serve(round, attendant, *capture);
    }
    attendant->overflow.count = 0;
    if (!left && attendant->arrest.suspects.count)
        spin_until_zero(&round->uninterrupted);
    int64_t paused = copy_and_release(round, attendant, since_ns);

    for (int64_t end = clock_now() + STRAGGLER_PATIENCE; left;) {
        nap();
        int64_t now = clock_now();
        bool overdue = now > end || attendant->arrest.tracer.entangled;
        left = serve_warrants(round, attendant, overdue ? CLAIM_OVERDUE : CLAIM_STRAYS);
        paused += copy_and_release(round, attendant, now);
    }
    round->paused_ns += time_taken(round, attendant, paused);
    round->pausers += paused > 0;
}

static void rehearse(struct round *round, struct attendant *attendant)
{
    VECTOR_FOR_EACH (task, &round->tasks)
        if (!(*task)->settled)
            copy_rehearse(&(*task)->plan, (*task)->tid, attendant->scratch);
}

void round_attend(struct round *round, struct attendant *attendant)
{
    int64_t arrived = clock_now();
    struct post *post = &round->posts[attendant->cpu];
    round->absent -= post->presence == POST_EXPECTED;
    post->presence = POST_LOOKING;
    post->shunned = 0;
    if (arrived - round->instant_ns > LATENESS && round->unlooked)
        round->late = true;
    if (round->standoff)
        rehearse(round, attendant);
    look_at_active(round, attendant);
    look_at_the_rest(round, attendant);
    note_observed(round);
    /* A timer that was on time has had the CPU since the instant itself. */
    int64_t since_ns = arrived - round->instant_ns < ARRIVAL_GRACE ? round->instant_ns : arrived;
    interrupt_running(round, attendant, round->standoff ? clock_now() : since_ns);
    read_deferred_watch(round);
    if (attendant->relaxed)
        priority_set(PRIORITY_REALTIME);
    attendant->relaxed = false;
}

struct haul *round_close(struct round *round)
{
    struct haul *haul = round->haul;
    round->haul = NULL;
    haul->shot.time_ns = round->instant_ns;
    haul->shot.pause_ns = round->pausers ? round->paused_ns / round->pausers : 0;
    haul->shot.late = round->late;
    for (struct capture *capture = haul->captures; capture; capture = capture->next)
        capture_pin_lock(capture);
    roster_settle(round->roster, haul);
    return haul;
}
