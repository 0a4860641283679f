#include "sampler/crew/crew.h"

#include "base/clock.h"
#include "sampler/crew/decoy.h"
#include "sampler/crew/manning.h"
#include "sampler/crew/priority.h"
#include "sampler/crew/round.h"
#include "sampler/crew/schedule.h"

#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#define BACKLOG_TO_ANNOUNCE (2 << 20)       /* bytes */
#define BACKLOG_LIMIT (24 << 20)            /* no shot is taken beyond it */
#define LONGEST_OVERRUN (600 * MILLISECOND) /* beyond it, stackshot itself was stopped */
#define LOOKOUT_STACK (256 << 10)
#define LONGEST_PERF_PERIOD (20 * MILLISECOND)

/* The gate holds a round's number, how many lookouts are in it, and whether more may come. */
#define GATE_MEMBERS 0xffffU
#define GATE_OPEN (1U << 16)
#define GATE_ROUND (1U << 17)

struct lookout {
    struct crew *crew;
    struct attendant attendant;
    bool exists, equipped;
    pthread_t thread, predecessor;
    bool has_predecessor;
    struct bell bell;
    struct decoy decoy;
    atomic_bool on_duty;
    atomic_bool waiting_for_plan;
    uint64_t attended; /* the gate's round */
};

struct crew {
    struct crew_options options;
    enum priority priority;
    struct manning manning;
    struct lookout *lookouts; /* by CPU */
    _Atomic uint64_t gate;
    _Atomic int64_t instant_ns, soonest_ns;
    atomic_bool suspended, dismissed, exiting;
    _Atomic int64_t charge_ns;

    /* These belong to whoever has shut the gate. */
    struct roster roster;
    struct schedule schedule;
    struct round round;
    uint64_t shots_left;
    int64_t until_ns;
    uint32_t missed;

    pthread_mutex_t lock; /* for the rest */
    target_list arrivals;
    struct haul *hauls, **last_haul;
    atomic_size_t backlog;
    struct crew_status status;
};

static void *lookout_main(void *argument);

static void stand_down(struct crew *crew, struct error *failure)
{
    pthread_mutex_lock(&crew->lock);
    crew->status.stood_down = true;
    crew->status.failure = error_first(crew->status.failure, failure);
    pthread_mutex_unlock(&crew->lock);
    bell_ring(crew->options.news);
}

static struct error *spawn(struct lookout *lookout)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, LOOKOUT_STACK);
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(lookout->attendant.cpu, &cpus);
    pthread_attr_setaffinity_np(&attributes, sizeof cpus, &cpus);
    pthread_t thread;
    int failure = pthread_create(&thread, &attributes, lookout_main, lookout);
    pthread_attr_destroy(&attributes);
    if (failure)
        return error_from_errno(failure, "cannot start a thread (see ulimit -u)");
    lookout->thread = thread;
    lookout->exists = true;
    return NULL;
}

static struct error *man_posts(struct crew *crew, const cpu_set_t *manned)
{
    struct error *error = NULL;
    for (size_t cpu = 0; cpu < crew->manning.cpu_limit; cpu++) {
        struct lookout *lookout = &crew->lookouts[cpu];
        bool wanted = CPU_ISSET(cpu, manned), was = atomic_exchange(&lookout->on_duty, wanted);
        if (wanted && !lookout->exists)
            error = error_first(error, spawn(lookout));
        else if (wanted && !was)
            bell_ring(&lookout->bell);
    }
    return error;
}

/* With the gate shut: opens it for the shot that the schedule says is due, or stands down. */
static void plan(struct crew *crew)
{
    pthread_mutex_lock(&crew->lock);
    VECTOR_FOR_EACH (target, &crew->arrivals) {
        VECTOR_PUSH(&crew->roster.targets, *target);
        crew->roster.task_count += table_count(&(*target)->tasks);
    }
    crew->arrivals.count = 0;
    bool ended = crew->status.targets_ended =
        !crew->roster.targets.count || crew->roster.awaited_ended;
    pthread_mutex_unlock(&crew->lock);
    if (ended || !crew->shots_left || crew->dismissed ||
        crew->schedule.instant_ns > crew->until_ns) {
        stand_down(crew, NULL);
        return;
    }
    roster_rouse(&crew->roster);
    cpu_set_t manned;
    bool standoff = manning_choose(&crew->manning, &crew->roster, crew->options.stop, &manned);
    round_prepare(&crew->round, &crew->roster, &manned, standoff, crew->schedule.instant_ns);
    crew->instant_ns = crew->schedule.instant_ns;
    crew->soonest_ns = crew->schedule.soonest_ns;
    /* It opens only once the posts are manned, since a quick lookout could end the round. */
    crew->gate = (crew->gate & ~(uint64_t)(GATE_ROUND - 1)) + GATE_ROUND;
    struct error *error = man_posts(crew, &manned);
    if (error) {
        stand_down(crew, error);
        return;
    }
    crew->gate |= GATE_OPEN;
    for (size_t cpu = 0; cpu < crew->manning.cpu_limit; cpu++)
        if (crew->lookouts[cpu].waiting_for_plan)
            bell_ring(&crew->lookouts[cpu].bell);
}

static void hand_in(struct crew *crew, struct haul *haul)
{
    size_t size = haul->size + sizeof *haul;
    size_t backlog = atomic_fetch_add(&crew->backlog, size) + size;
    pthread_mutex_lock(&crew->lock);
    *crew->last_haul = haul;
    crew->last_haul = &haul->next;
    pthread_mutex_unlock(&crew->lock);
    if (backlog > BACKLOG_TO_ANNOUNCE)
        bell_ring(crew->options.news);
}

static void finish_shot(struct crew *crew)
{
    struct round *round = &crew->round;
    struct schedule *schedule = &crew->schedule;
    struct haul *haul = round_close(round);
    haul->shot.weight_ns = schedule->period_ns;
    haul->shot.missed = crew->missed;
    manning_note_shot(&crew->manning, haul, round->searched);
    bool no_cpu_free = (unsigned)round->pausers >= crew_cpu_count(crew);
    schedule_charge(schedule, haul->shot.pause_ns +
                                  (no_cpu_free ? crew->charge_ns / crew_cpu_count(crew) : 0));
    crew->missed = schedule_advance(schedule, round->observed_ns);
    /* The first shot had no cost to go by, and stands for as long a time as those after it. */
    if (schedule->costed == 1)
        haul->shot.weight_ns = schedule->period_ns;
    /*
     * Shots take longer when threads run, or are in a long call. Dropping the instants that fall
     * meanwhile would hide just those states, so this shot stands for them.
     */
    int64_t overrun_ns = crew->missed * schedule->period_ns;
    if (overrun_ns <= LONGEST_OVERRUN + schedule->period_ns)
        haul->shot.weight_ns += overrun_ns;
    /* It does not stand for a lookout's wait for its CPU afterwards, while the threads move on. */
    int64_t now = clock_now();
    if (schedule->instant_ns <= now)
        crew->missed += 1 + schedule_advance(schedule, now);
    crew->shots_left--;
    hand_in(crew, haul);
    plan(crew);
}

static bool enter(struct crew *crew, uint64_t gate)
{
    return (gate & GATE_OPEN) && atomic_compare_exchange_strong(&crew->gate, &gate, gate + 1);
}

/* Returns true to the last to leave, which has shut the gate. */
static bool leave(struct crew *crew)
{
    uint64_t gate = crew->gate, after;
    do
        after = (gate & GATE_MEMBERS) == 1 ? (gate - 1) & ~(uint64_t)GATE_OPEN : gate - 1;
    while (!atomic_compare_exchange_weak(&crew->gate, &gate, after));
    return !(after & GATE_OPEN);
}

/* Shuts the gate of a round that nobody has entered. */
static bool cancel(struct crew *crew, uint64_t gate)
{
    return (gate & GATE_OPEN) && !(gate & GATE_MEMBERS) &&
           atomic_compare_exchange_strong(&crew->gate, &gate, gate & ~(uint64_t)GATE_OPEN);
}

/* The round that is due has been entered, or should be put off. */
static void take_part(struct lookout *lookout, uint64_t gate)
{
    struct crew *crew = lookout->crew;
    if ((crew->suspended || crew->backlog > BACKLOG_LIMIT) && cancel(crew, gate)) {
        crew->missed += 1 + schedule_advance(&crew->schedule, clock_now() + MILLISECOND);
        plan(crew);
    } else if (enter(crew, gate)) {
        lookout->attended = gate / GATE_ROUND;
        round_attend(&crew->round, &lookout->attendant);
        if (leave(crew))
            finish_shot(crew);
    }
}

static void keep_watch(struct lookout *lookout)
{
    struct crew *crew = lookout->crew;
    while (!lookout->attendant.arrest.tracer.entangled) {
        unsigned heard = lookout->bell.rings;
        if (crew->exiting)
            return;
        lookout->waiting_for_plan = false;
        uint64_t gate = crew->gate;
        bool ahead = (gate & GATE_OPEN) && gate / GATE_ROUND != lookout->attended;
        int64_t due = ahead ? crew->instant_ns : crew->soonest_ns;
        if (crew->dismissed && cancel(crew, gate)) {
            stand_down(crew, NULL);
        } else if (!lookout->on_duty) {
            bell_wait(&lookout->bell, heard, FOR_EVER);
        } else if (clock_now() < due && (ahead || gate / GATE_ROUND == lookout->attended)) {
            decoy_precede(&lookout->decoy, due);
            bell_wait(&lookout->bell, heard, due);
        } else if (ahead) {
            take_part(lookout, gate);
        } else {
            lookout->waiting_for_plan = true;
            if (crew->gate / GATE_OPEN == gate / GATE_OPEN)
                bell_wait(&lookout->bell, heard, FOR_EVER);
        }
    }
}

/* Its rescue timer must run for as long as the thread can be a tracer. */
static void bury(struct lookout *lookout, pthread_t thread)
{
    pthread_join(thread, NULL);
    if (lookout->equipped)
        arrest_deinit(&lookout->attendant.arrest);
    lookout->equipped = false;
}

static void *lookout_main(void *argument)
{
    struct lookout *lookout = argument;
    struct crew *crew = lookout->crew;
    struct attendant *attendant = &lookout->attendant;
    if (lookout->has_predecessor)
        bury(lookout, lookout->predecessor);
    lookout->has_predecessor = false;
    prctl(PR_SET_NAME, "lookout");
    prctl(PR_SET_TIMERSLACK, 1);
    attendant->cpu_ns = 0;
    attendant->realtime = priority_set(crew->priority) && crew->priority == PRIORITY_REALTIME;
    attendant->slice_ns = crew->priority == PRIORITY_SHORT_SLICE ? SHORTEST_SLICE : 0;
    if (crew->priority == PRIORITY_ORDINARY && !lookout->decoy.exists)
        decoy_init(&lookout->decoy);
    if (!attendant->scratch)
        attendant->scratch = xmalloc(COPY_SCRATCH_SIZE);
    struct error *error = arrest_init(&attendant->arrest);
    lookout->equipped = !error;
    if (!error) {
        keep_watch(lookout);
        /* Only the tracer's exit lets go of a thread that never stopped: another takes over. */
        pthread_mutex_lock(&crew->lock);
        if (!crew->exiting) {
            lookout->predecessor = pthread_self();
            lookout->has_predecessor = true;
            error = spawn(lookout);
        }
        pthread_mutex_unlock(&crew->lock);
    }
    if (error) {
        crew_dismiss(crew);
        stand_down(crew, error);
    }
    return NULL;
}

struct crew *crew_create(const struct crew_options *options)
{
    struct crew *crew = NEW(struct crew);
    crew->options = *options;
    crew->priority = priority_best();
    crew->last_haul = &crew->hauls;
    crew->status.stood_down = true;
    pthread_mutex_init(&crew->lock, NULL);
    manning_init(&crew->manning, crew->priority != PRIORITY_ORDINARY);
    crew->lookouts = xcalloc(crew->manning.cpu_limit, sizeof *crew->lookouts);
    for (size_t cpu = 0; cpu < crew->manning.cpu_limit; cpu++) {
        crew->lookouts[cpu].crew = crew;
        crew->lookouts[cpu].attendant.cpu = (int)cpu;
    }
    uint64_t seed = (uint64_t)clock_now() * 0x9e3779b97f4a7c15U >> 16 ^ (uint64_t)getpid();
    schedule_init(&crew->schedule, options->rate, options->max_overhead, seed);
    round_init(&crew->round, options->stop, crew->priority != PRIORITY_ORDINARY,
               crew->manning.cpu_limit);
    int64_t period = crew->schedule.asked_period_ns;
    crew->round.period_ns = period < LONGEST_PERF_PERIOD ? period : LONGEST_PERF_PERIOD;
    if (options->stop != STOP_NONE)
        hold_install_handlers();
    return crew;
}

static void ring_all(struct crew *crew)
{
    for (size_t cpu = 0; cpu < crew->manning.cpu_limit; cpu++)
        bell_ring(&crew->lookouts[cpu].bell);
}

void crew_destroy(struct crew *crew)
{
    if (!crew)
        return;
    pthread_mutex_lock(&crew->lock);
    crew->exiting = crew->dismissed = true;
    pthread_mutex_unlock(&crew->lock);
    ring_all(crew);
    for (size_t cpu = 0; cpu < crew->manning.cpu_limit; cpu++) {
        struct lookout *lookout = &crew->lookouts[cpu];
        if (lookout->exists)
            bury(lookout, lookout->thread);
        decoy_deinit(&lookout->decoy);
        free(lookout->attendant.scratch);
        VECTOR_DEINIT(&lookout->attendant.overflow);
    }
    for (struct haul *haul = crew->hauls, *next; haul; haul = next) {
        next = haul->next;
        haul_destroy(haul);
    }
    VECTOR_FOR_EACH (target, &crew->arrivals)
        target_destroy(*target);
    VECTOR_DEINIT(&crew->arrivals);
    round_deinit(&crew->round);
    roster_deinit(&crew->roster);
    manning_deinit(&crew->manning);
    error_destroy(crew->status.failure);
    pthread_mutex_destroy(&crew->lock);
    free(crew->lookouts);
    free(crew);
}

enum priority crew_priority(const struct crew *crew)
{
    return crew->priority;
}

unsigned crew_cpu_count(const struct crew *crew)
{
    return crew->manning.cpu_count;
}

void crew_add_target(struct crew *crew, struct target *target)
{
    pthread_mutex_lock(&crew->lock);
    VECTOR_PUSH(&crew->arrivals, target);
    pthread_mutex_unlock(&crew->lock);
    if (cancel(crew, crew->gate))
        plan(crew);
}

static void set_out(struct crew *crew, uint64_t shots, int64_t until_ns)
{
    pthread_mutex_lock(&crew->lock);
    crew->status.stood_down = false;
    pthread_mutex_unlock(&crew->lock);
    crew->shots_left = shots;
    crew->until_ns = until_ns;
    crew->missed = 0;
    plan(crew);
    ring_all(crew);
}

void crew_start(struct crew *crew, int64_t first_ns, uint64_t shots, int64_t until_ns)
{
    /* A first shot pays for cold caches and copies of unknown depth. */
    crew->schedule.cost_ns = crew->schedule.costed = 0;
    schedule_restart(&crew->schedule, first_ns);
    set_out(crew, shots, until_ns);
}

void crew_continue(struct crew *crew, uint64_t shots, int64_t until_ns)
{
    if (crew->schedule.instant_ns < clock_now())
        schedule_advance(&crew->schedule, clock_now());
    set_out(crew, shots, until_ns);
}

void crew_dismiss(struct crew *crew)
{
    crew->dismissed = true;
    ring_all(crew);
}

struct haul *crew_collect(struct crew *crew, struct crew_status *status)
{
    pthread_mutex_lock(&crew->lock);
    struct haul *hauls = crew->hauls;
    crew->hauls = NULL;
    crew->last_haul = &crew->hauls;
    crew->backlog = 0;
    *status = crew->status;
    crew->status.failure = NULL;
    pthread_mutex_unlock(&crew->lock);
    return hauls;
}

void crew_charge(struct crew *crew, int64_t cpu_ns, size_t shots)
{
    crew->charge_ns = cpu_ns / (int64_t)shots;
}

void crew_suspend(struct crew *crew)
{
    crew->suspended = true;
    for (int64_t end = clock_now() + SECOND; (crew->gate & GATE_MEMBERS) && clock_now() < end;)
        nanosleep(&(struct timespec){.tv_nsec = 200 * MICROSECOND}, NULL);
}

void crew_resume(struct crew *crew)
{
    crew->suspended = false;
}
