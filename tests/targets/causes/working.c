/* Programs that keep a CPU busy: to little purpose, with too few threads, or as they should. */
#include "causes.h"

#include <fcntl.h>
#include <omp.h>
#include <sched.h>

static pthread_barrier_t step;
static struct queue parsed = QUEUE, packed = QUEUE;
static pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER;
static volatile int flag;

static FRAME void kernel(long microseconds)
{
    compute_us(microseconds);
}

static FRAME void prepare(long microseconds)
{
    compute_us(microseconds);
}

static FRAME void solve(long first_us, long others_us)
{
#pragma omp parallel
    {
        kernel(omp_get_thread_num() ? others_us : first_us);
        NO_TAIL_CALL();
    }
}

/* Prints the share of the wall clock that was serial since the last line on its input. */
static int64_t serial_ns, all_ns;
static void *tell_truth(void *unused)
{
    for (;;) {
        int64_t serial = serial_ns, all = all_ns;
        await_line();
        printf("%f\n", (double)(serial_ns - serial) / (double)(all_ns - all));
        fflush(stdout);
    }
    return unused;
}

static void take_serial_step(void)
{
    int64_t begin = now_ns();
    prepare(20000);
    int64_t middle = now_ns();
    solve(40000 / omp_get_max_threads(), 40000 / omp_get_max_threads());
    serial_ns += middle - begin;
    all_ns += now_ns() - begin;
}

THREAD(serial_steps, take_serial_step())
THREAD(mostly_serial_steps, prepare(30000); solve(2500, 2500))
THREAD(uneven_steps, solve(2000, 30000))
THREAD(even_steps, solve(200000, 200000))

static void omp_mostly_serial(void)
{
    start_threads(1, mostly_serial_steps);
}

static void omp_serial(void)
{
    start_threads(1, serial_steps);
    start_threads(1, tell_truth);
}

static void omp_uneven(void)
{
    start_threads(1, uneven_steps);
}

static void omp_even(void)
{
    start_threads(1, even_steps);
}

static FRAME void *stepper(void *index)
{
    for (;;) {
        kernel(index ? 4000 : 30000);
        pthread_barrier_wait(&step);
    }
    return NULL;
}

static void barrier_uneven(void)
{
    pthread_barrier_init(&step, NULL, 3);
    start_threads(3, stepper);
}

static void *run_part(void *unused)
{
    kernel(20000);
    return unused;
}

static void fork_and_join(void)
{
    pthread_t parts[] = {start_thread(run_part, NULL), start_thread(run_part, NULL)};
    pthread_join(parts[0], NULL);
    pthread_join(parts[1], NULL);
}

THREAD(forker, prepare(40000); fork_and_join())

static void join_serial(void)
{
    start_threads(1, forker);
}

THREAD(parse, kernel(200); queue_put(&parsed))
THREAD(pack, queue_take(&parsed); prepare(8000); queue_put(&packed))
THREAD(store, queue_take(&packed); kernel(200))

static void slow_stage(void)
{
    start_threads(1, parse);
    start_threads(1, pack);
    start_threads(2, store);
}

static FRAME void audit(void)
{
    pthread_mutex_lock(&ledger_lock);
    compute_us(1000);
    pthread_mutex_unlock(&ledger_lock);
    NO_TAIL_CALL();
}

THREAD(teller, audit())

static void hot_lock(void)
{
    start_threads(4, teller);
}

static FRAME void await_flag(void)
{
    while (!flag)
        sched_yield();
    NO_TAIL_CALL();
}

THREAD(waiter, await_flag())
THREAD(cruncher, kernel(100000))

static void spinner(void)
{
    start_threads(1, waiter);
    start_threads(1, cruncher);
}

static FRAME void save_piece(void)
{
    static char block[1 << 18];
    static unsigned count;
    char name[32];
    snprintf(name, sizeof name, "piece-%u", count++ % 100);
    int fd = open(name, O_WRONLY | O_CREAT, 0600);
    for (int i = 0; i < 20; i++)
        CHECK(pwrite(fd, block, sizeof block, 0) > 0);
    close(fd);
}

THREAD(saver, save_piece())

static void small_files(void)
{
    start_threads(1, saver);
}

static void one_thread(void)
{
    start_threads(1, cruncher);
}

THREAD(consume, queue_take(&parsed); prepare(8000))

static void fed_pool(void)
{
    start_threads(1, parse);
    start_threads(2, consume);
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {
        {"omp-serial", omp_serial},
        {"omp-mostly-serial", omp_mostly_serial},
        {"omp-uneven", omp_uneven},
        {"omp-even", omp_even},
        {"barrier-uneven", barrier_uneven},
        {"join-serial", join_serial},
        {"slow-stage", slow_stage},
        {"hot-lock", hot_lock},
        {"spinner", spinner},
        {"small-files", small_files},
        {"one-thread", one_thread},
        {"fed-pool", fed_pool},
        {NULL, NULL},
    };
    return count == 2 ? run_scenario(scenarios, arguments[1]) : 2;
}
