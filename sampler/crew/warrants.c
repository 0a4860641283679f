#include "sampler/crew/warrants.h"

#include "sampler/capture/look.h"

#define STALENESS (500 * MICROSECOND) /* after which a thread seen running may be blocked */
#define STANDOFF_STALENESS (100 * MICROSECOND) /* the same, for one that has kept its CPU */
#define STRAGGLER_PATIENCE (12 * MILLISECOND)  /* a few scheduler ticks */
#define BATCH_PATIENCE (100 * MICROSECOND)     /* for each thread: one let go delays all the rest */
#define COHERENT_PATIENCE (20 * MILLISECOND)
#define STOP_COST (20 * MICROSECOND) /* at most, for a thread to stop and to go on */
#define SHUNNED_ROUNDS 100

static void nap(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 50 * MICROSECOND}, NULL);
}

void warrants_issue(struct round *round, struct attendant *attendant, struct capture *capture)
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
        arrest_interrupt(&attendant->arrest, capture, round->running > round->lookouts);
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

void warrants_carry_out(struct round *round, struct attendant *attendant, int64_t since_ns)
{
    note_observed(round);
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
    /* A CPU that fell idle any sooner would take over a frozen thread, and let it move on. */
    if (!left)
        spin_until_zero(&round->uninterrupted);
    int64_t paused = copy_and_release(round, attendant, since_ns);

    for (int64_t end = clock_now() + STRAGGLER_PATIENCE; left;) {
        nap();
        int64_t now = clock_now();
        bool overdue = now > end || attendant->arrest.tracer.entangled;
        left = serve_warrants(round, attendant, overdue ? CLAIM_OVERDUE : CLAIM_STRAYS);
        paused += copy_and_release(round, attendant, now);
    }
    read_deferred_watch(round);
    round->paused_ns += time_taken(round, attendant, paused);
    round->pausers += paused > 0;
}
