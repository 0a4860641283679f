#include "sampler/schedule/pool.h"

#include "sampler/schedule/gate.h"
#include "sampler/schedule/overhead.h"
#include "sampler/schedule/preemption_helper.h"
#include "sampler/schedule/schedule.h"
#include "sampler/schedule/shot.h"
#include "sampler/schedule/starvation.h"

#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

#define BACKLOG_TO_ANNOUNCE (2 << 20)       /* bytes */
#define BACKLOG_LIMIT (24 << 20)            /* no shot is taken beyond it */
#define LONGEST_OVERRUN (600 * MILLISECOND) /* beyond it, stackshot itself was stopped */
#define WORKER_STACK (256 << 10)
#define LONGEST_PERF_PERIOD (20 * MILLISECOND)

/* It outlives its thread, which hands it on when it has tracees that it cannot let go yet. */
struct pool_worker {
    struct pool *pool;
    struct worker worker;
    bool started;
    struct preemption_helper helper;
    struct futex_event wake;
    atomic_uint_fast64_t wanted_in; /* the number of the latest shot that expects it */
    atomic_bool awaits_plan;
    uint64_t last_shot; /* that it took part in */
    bool holds_gate;    /* it was the last to leave that, and has yet to finish it */
};

struct pool {
    struct shared_control *control;
    enum priority priority;
    struct pool_worker *workers; /* by CPU */
    struct gate gate;
    _Atomic int64_t instant_ns, soonest_ns; /* of the open shot; and of any after it */
    _Atomic int64_t main_ns;                /* see pool_charge */
    atomic_bool paused, exiting;
    atomic_size_t backlog;

    /* These belong to the gate's holder. */
    struct thread_table table;
    struct worker_placement placement;
    struct schedule schedule;
    struct shot_state shot;
    struct shots_request shots; /* that are left */
    uint32_t missed;
    request_list taken_requests;
    record_list new_records;

    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t worker_ended;
    size_t running_workers;
    request_list requests;
    record_list records;
    bool idle, targets_ended; /* an idle pool's gate is held by its owner */
    struct error *failure;
};

static struct futex_event thread_ended;
static atomic_uint thread_count;

static void *worker_main(void *argument);

static void become_idle(struct pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    pool->idle = true;
    if (!pool->exiting)
        starvation_expect(FOR_EVER);
    pthread_mutex_unlock(&pool->lock);
    futex_event_signal(&pool->control->news);
}

/* Ends the run as soon as no shot is under way. */
static void fail(struct pool *pool, struct error *error)
{
    pthread_mutex_lock(&pool->lock);
    pool->failure = error_first(pool->failure, error);
    pthread_mutex_unlock(&pool->lock);
    pool->control->finishing = true;
    futex_event_signal(&pool->control->news);
}

static bool start_thread(struct pool_worker *own)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, WORKER_STACK);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    struct cpu_mask cpus = {0};
    cpu_mask_add(&cpus, own->worker.cpu);
    pthread_attr_setaffinity_np(&attributes, sizeof cpus, cpus.sets);
    thread_count++;
    int failure = pthread_create(&(pthread_t){0}, &attributes, worker_main, own);
    pthread_attr_destroy(&attributes);
    if (failure) {
        thread_count--;
        fail(own->pool, error_from_errno(failure, "cannot start a thread (see ulimit -u)"));
    }
    return !failure;
}

static void count_worker(struct pool *pool, int change)
{
    pthread_mutex_lock(&pool->lock);
    pool->running_workers += change;
    pthread_cond_signal(&pool->worker_ended);
    pthread_mutex_unlock(&pool->lock);
}

static void call_workers(struct pool *pool, const struct cpu_mask *cpus, uint64_t shot)
{
    for (size_t cpu = 0; cpu < pool->placement.cpu_limit; cpu++) {
        struct pool_worker *own = &pool->workers[cpu];
        if (!cpu_mask_has(cpus, cpu))
            continue;
        bool resting = atomic_exchange(&own->wanted_in, shot) + 1 < shot;
        if (!own->started) {
            count_worker(pool, 1);
            if (!(own->started = start_thread(own)))
                count_worker(pool, -1);
        } else if (resting) {
            futex_event_signal(&own->wake);
        }
    }
}

static void hand_in_records(struct pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    records_move(&pool->records, &pool->new_records);
    size_t backlog = records_size(&pool->records);
    pool->backlog = backlog;
    pool->targets_ended = !pool->table.processes.count || pool->table.run_ended;
    pthread_mutex_unlock(&pool->lock);
    if (backlog > BACKLOG_TO_ANNOUNCE)
        futex_event_signal(&pool->control->news);
}

static void take_requests(struct pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    request_list emptied = pool->taken_requests;
    pool->taken_requests = pool->requests;
    pool->requests = emptied;
    pthread_mutex_unlock(&pool->lock);
    thread_table_apply(&pool->table, &pool->taken_requests, &pool->new_records);
}

/* For the gate's holder: opens it for the shot that the schedule says is due, or becomes idle. */
static void plan(struct pool *pool)
{
    take_requests(pool);
    hand_in_records(pool);
    if (!pool->table.processes.count || pool->table.run_ended || !pool->shots.count ||
        pool->control->finishing || pool->schedule.instant_ns > pool->shots.until_ns) {
        become_idle(pool);
        return;
    }
    struct worker_cpus workers =
        placement_choose(&pool->placement, &pool->table, pool->shot.strategy);
    shot_prepare(&pool->shot, &workers, pool->schedule.instant_ns);
    pool->instant_ns = pool->schedule.instant_ns;
    pool->soonest_ns = pool->schedule.soonest_ns;
    starvation_expect(pool->schedule.instant_ns);
    /* It opens only once all have been called, since a quick worker could end the shot. */
    gate_number_next_shot(&pool->gate);
    call_workers(pool, &workers.cpus, gate_read(&pool->gate).shot);
    size_t cpu_limit = pool->placement.cpu_limit;
    gate_open(&pool->gate);
    for (size_t cpu = 0; cpu < cpu_limit; cpu++)
        if (pool->workers[cpu].awaits_plan)
            futex_event_signal(&pool->workers[cpu].wake);
}

static void finish_shot(struct pool *pool)
{
    struct schedule *schedule = &pool->schedule;
    int64_t observed_ns;
    struct shot_record record =
        shot_close(&pool->shot, &pool->placement.remote, &pool->new_records, &observed_ns);
    struct shot *shot = &record.shot;
    shot->weight_ns = schedule->period_ns;
    shot->missed = pool->missed;
    placement_note_shot(&pool->placement, &record);
    schedule_charge(schedule, overhead_of_shot(&record, pool->main_ns, pool->placement.cpu_count),
                    clock_now() - schedule->instant_ns);
    pool->missed = schedule_advance(schedule, observed_ns);
    /* The first shot had no cost to go by, and stands for as long a time as those after it. */
    if (schedule->costed == 1)
        shot->weight_ns = schedule->period_ns;
    /*
     * Shots take longer when threads run, or are in a long call. Dropping the instants that fall
     * meanwhile would hide just those states, so this shot stands for them.
     */
    int64_t overrun_ns = pool->missed * schedule->period_ns;
    if (overrun_ns <= LONGEST_OVERRUN + schedule->period_ns)
        shot->weight_ns += overrun_ns;
    /* It does not stand for a worker's wait for its CPU afterwards, while the threads move on. */
    int64_t now = clock_now();
    if (schedule->instant_ns <= now)
        pool->missed += 1 + schedule_advance(schedule, now);
    pool->shots.count--;
    records_add(&pool->new_records, (struct record){.type = RECORD_SHOT}, &record, sizeof record);
    plan(pool);
}

/* The instant has come: takes part in the shot, or puts it off. */
static void act_on_instant(struct pool_worker *own, struct gate_state gate)
{
    struct pool *pool = own->pool;
    bool put_off = pool->paused || pool->control->suspended || pool->control->finishing ||
                   pool->backlog > BACKLOG_LIMIT;
    if (put_off && gate_cancel(&pool->gate, gate)) {
        pool->missed += 1 + schedule_advance(&pool->schedule, clock_now() + MILLISECOND);
        plan(pool);
    } else if (gate_enter(&pool->gate, gate)) {
        own->last_shot = gate.shot;
        shot_take_part(&pool->shot, &own->worker);
        own->holds_gate = gate_leave(&pool->gate);
    }
}

static void finish_shot_if_last(struct pool_worker *own)
{
    if (own->holds_gate)
        finish_shot(own->pool);
    own->holds_gate = false;
}

static void sleep_until(struct pool_worker *own, unsigned seen, int64_t due_ns)
{
    preemption_helper_precede(&own->helper, due_ns);
    futex_event_wait(&own->wake, seen, due_ns);
}

static void return_to_cpu(const struct pool_worker *own)
{
    struct cpu_mask cpus = {0};
    cpu_mask_add(&cpus, own->worker.cpu);
    if (own->helper.exists)
        pthread_setaffinity_np(own->helper.thread, sizeof cpus, cpus.sets);
    cpu_mask_write(0, &cpus);
}

/* Returns when the pool ends, or at once when this thread has tracees that it must attend to. */
static void serve_shots(struct pool_worker *own)
{
    struct pool *pool = own->pool;
    while (!tracer_has_leftovers(own->worker.batch.tracer)) {
        finish_shot_if_last(own);
        unsigned seen = own->wake.count;
        if (pool->exiting)
            return;
        own->awaits_plan = false;
        struct gate_state gate = gate_read(&pool->gate);
        uint64_t wanted_in = own->wanted_in;
        if (gate.open && wanted_in == gate.shot && own->last_shot != gate.shot) {
            int64_t instant_ns = pool->instant_ns;
            if (starvation_take_move(own->worker.cpu))
                return_to_cpu(own);
            else if (clock_now() < instant_ns)
                sleep_until(own, seen, instant_ns);
            else
                act_on_instant(own, gate);
        } else if (gate.open && wanted_in < gate.shot) {
            futex_event_wait(&own->wake, seen, FOR_EVER); /* until call_workers */
        } else if (own->last_shot == gate.shot && clock_now() < pool->soonest_ns) {
            /* Others are still in the shot. The next is due no sooner, so nobody need wake us. */
            sleep_until(own, seen, pool->soonest_ns);
        } else {
            own->awaits_plan = true;
            struct gate_state now = gate_read(&pool->gate);
            if (now.shot == gate.shot && now.open == gate.open)
                futex_event_wait(&own->wake, seen, FOR_EVER); /* until plan */
        }
    }
}

static void *worker_main(void *argument)
{
    struct pool_worker *own = argument;
    struct pool *pool = own->pool;
    struct worker *worker = &own->worker;
    prctl(PR_SET_NAME, "cpu-worker");
    prctl(PR_SET_TIMERSLACK, 1);
    worker->cpu_ns = 0;
    worker_priority_init(&worker->priority, pool->priority);
    if (pool->priority == PRIORITY_ORDINARY && !own->helper.exists)
        preemption_helper_init(&own->helper);
    if (!worker->draft)
        worker->draft = raw_sample_create_draft();
    struct tracer *tracer = NULL;
    struct error *error = tracer_create(&tracer);
    if (!error) {
        worker->batch.tracer = tracer;
        serve_shots(own);
        error = ptrace_failure();
    }
    if (error)
        fail(pool, error);
    starvation_count_retired(1);
    /* A tracee stays with the thread that seized it, so another takes this one's place. */
    if (error || pool->exiting || !start_thread(own)) {
        finish_shot_if_last(own);
        count_worker(pool, -1);
    }
    tracer_destroy(tracer);
    starvation_count_retired(-1);
    thread_count--;
    futex_event_signal(&thread_ended);
    return NULL;
}

bool pool_await_threads(int64_t until_ns)
{
    for (unsigned seen; seen = thread_ended.count, thread_count;) {
        if (clock_now() >= until_ns)
            return false;
        futex_event_wait(&thread_ended, seen, until_ns);
    }
    return true;
}

struct pool *pool_create(const struct run_request *run, struct shared_control *control)
{
    struct pool *pool = NEW(struct pool);
    pool->control = control;
    pool->priority = priority_best();
    pool->idle = true;
    starvation_start_watching();
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->worker_ended, NULL);
    thread_table_init(&pool->table, run);
    placement_init(&pool->placement, pool->priority != PRIORITY_ORDINARY);
    pool->workers = xcalloc(pool->placement.cpu_limit, sizeof *pool->workers);
    for (size_t cpu = 0; cpu < pool->placement.cpu_limit; cpu++) {
        pool->workers[cpu].pool = pool;
        pool->workers[cpu].worker.cpu = (int)cpu;
    }
    uint64_t seed = (uint64_t)clock_now() * 0x9e3779b97f4a7c15U >> 16 ^ (uint64_t)getpid();
    schedule_init(&pool->schedule, run->rate, run->max_overhead, seed);
    int64_t period = pool->schedule.asked_period_ns;
    shot_init(&pool->shot, &pool->table, strategy_for(run->stop), &pool->placement,
              period < LONGEST_PERF_PERIOD ? period : LONGEST_PERF_PERIOD);
    return pool;
}

static void wake_workers(struct pool *pool)
{
    for (size_t cpu = 0; cpu < pool->placement.cpu_limit; cpu++)
        futex_event_signal(&pool->workers[cpu].wake);
}

void pool_destroy(struct pool *pool)
{
    if (!pool)
        return;
    pool->control->finishing = pool->exiting = true;
    wake_workers(pool);
    pthread_mutex_lock(&pool->lock);
    starvation_expect(clock_now());
    while (pool->running_workers)
        pthread_cond_wait(&pool->worker_ended, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
    for (size_t cpu = 0; cpu < pool->placement.cpu_limit; cpu++) {
        struct pool_worker *own = &pool->workers[cpu];
        preemption_helper_deinit(&own->helper);
        stop_batch_deinit(&own->worker.batch);
        VECTOR_DEINIT(&own->worker.overflow);
        free(own->worker.draft);
    }
    starvation_expect(FOR_EVER);
    shot_deinit(&pool->shot);
    thread_table_deinit(&pool->table);
    placement_deinit(&pool->placement);
    VECTOR_DEINIT(&pool->requests);
    VECTOR_DEINIT(&pool->taken_requests);
    VECTOR_DEINIT(&pool->records);
    VECTOR_DEINIT(&pool->new_records);
    error_destroy(pool->failure);
    pthread_cond_destroy(&pool->worker_ended);
    pthread_mutex_destroy(&pool->lock);
    free(pool->workers);
    free(pool);
}

void pool_queue_request(struct pool *pool, const struct request *request)
{
    pthread_mutex_lock(&pool->lock);
    VECTOR_PUSH(&pool->requests, *request);
    pthread_mutex_unlock(&pool->lock);
}

void pool_apply_requests(struct pool *pool)
{
    if (gate_cancel(&pool->gate, gate_read(&pool->gate)))
        plan(pool);
}

bool pool_survey(struct pool *pool)
{
    take_requests(pool);
    /* What the probes request for a program must be in force when its threads are read. */
    bool more = pool->new_records.count ||
                thread_table_survey(&pool->table, pool->shot.strategy->reads_every_thread,
                                    &pool->new_records);
    hand_in_records(pool);
    return more;
}

void pool_take_shots(struct pool *pool, const struct shots_request *shots)
{
    pthread_mutex_lock(&pool->lock);
    pool->idle = false;
    pthread_mutex_unlock(&pool->lock);
    if (shots->lead_ns)
        schedule_restart(&pool->schedule, clock_now() + shots->lead_ns);
    else if (pool->schedule.instant_ns < clock_now())
        schedule_advance(&pool->schedule, clock_now());
    pool->shots = *shots;
    pool->missed = 0;
    plan(pool);
    wake_workers(pool);
}

void pool_set_paused(struct pool *pool, bool paused)
{
    pool->paused = paused;
}

void pool_charge(struct pool *pool, int64_t cpu_ns)
{
    pool->main_ns = cpu_ns;
}

bool pool_has_news(struct pool *pool)
{
    if (pool->control->finishing)
        pool_apply_requests(pool);
    pthread_mutex_lock(&pool->lock);
    bool idle = pool->idle;
    pthread_mutex_unlock(&pool->lock);
    return idle || pool->backlog > BACKLOG_TO_ANNOUNCE;
}

void pool_collect(struct pool *pool, struct capture_status *status, record_list *records)
{
    records->count = 0;
    pthread_mutex_lock(&pool->lock);
    record_list emptied = *records;
    *records = pool->records;
    pool->records = emptied;
    pool->backlog = 0;
    status->idle = pool->idle;
    status->targets_ended = pool->targets_ended;
    status->priority = pool->priority;
    status->cpus = pool->placement.cpu_count;
    if (pool->failure)
        snprintf(status->failure, sizeof status->failure, "%s", pool->failure->message);
    pthread_mutex_unlock(&pool->lock);
}
