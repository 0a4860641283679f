#include "sampler/schedule/starvation.h"

#include "base/clock.h"
#include "sampler/messages/futex_event.h"
#include "sampler/proc/cpu_mask.h"
#include "sampler/proc/files.h"

#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

#define GRACE (50 * MILLISECOND)
#define CHECK_PERIOD (20 * MILLISECOND)
#define RETIRED_CHECK_PERIOD (100 * MILLISECOND) /* such a worker can stay for hours */
#define REALTIME_CHECKS 2
#define ORDINARY_CHECKS 20 /* on a crowded machine such a thread waits long for its turn */
#define FIRST_ABSENCE (250 * MILLISECOND)
#define LONGEST_ABSENCE (64 * SECOND)
#define ABSENCE_GROWTH 4
#define WATCHER_STACK (256 << 10)

/* A bound thread that was runnable at the last check. */
struct waiter {
    pid_t tid;
    int64_t cpu_ns;
    unsigned checks; /* since that time last grew */
};
typedef VECTOR(struct waiter) waiter_list;

static struct {
    _Atomic int64_t until_ns;
    int64_t length_ns;
    atomic_bool moved;
} absences[MOST_CPUS];

static _Atomic int64_t expected_ns = FOR_EVER;
static atomic_int retired;
static struct futex_event news;

void starvation_expect(int64_t due_ns)
{
    if (due_ns < atomic_exchange(&expected_ns, due_ns))
        futex_event_signal(&news);
}

void starvation_count_retired(int change)
{
    if (!atomic_fetch_add(&retired, change))
        futex_event_signal(&news);
}

bool starvation_is_recent(size_t cpu)
{
    int64_t until_ns = absences[cpu].until_ns;
    return until_ns && clock_now() < until_ns;
}

bool starvation_take_move(size_t cpu)
{
    return absences[cpu].moved && !starvation_is_recent(cpu) &&
           atomic_exchange(&absences[cpu].moved, false);
}

static void move_off(pid_t tid, size_t cpu)
{
    struct cpu_mask others;
    if (!cpu_mask_read(0, &others))
        return;
    cpu_mask_remove(&others, cpu);
    if (!starvation_is_recent(cpu)) {
        int64_t longer = absences[cpu].length_ns * ABSENCE_GROWTH;
        absences[cpu].length_ns = !longer                    ? FIRST_ABSENCE
                                  : longer < LONGEST_ABSENCE ? longer
                                                             : LONGEST_ABSENCE;
        absences[cpu].until_ns = clock_now() + absences[cpu].length_ns;
    }
    cpu_mask_write(tid, &others);
    absences[cpu].moved = true;
}

static bool is_bound(pid_t tid)
{
    struct cpu_mask cpus;
    return cpu_mask_read(tid, &cpus) && cpu_mask_count(&cpus) == 1;
}

/* The kernel's MAKE_THREAD_CPUCLOCK(tid, CPUCLOCK_SCHED), since detached threads have no handle. */
static clockid_t cpu_clock_of(pid_t tid)
{
    return (clockid_t)(~(unsigned)tid << 3 | 6);
}

static void check_threads(waiter_list *waiters)
{
    waiter_list before = *waiters;
    *waiters = (waiter_list){0};
    pid_list threads = {0};
    proc_list(getpid(), &threads);
    VECTOR_FOR_EACH (tid, &threads) {
        struct proc_stat stat;
        if (!is_bound(*tid) || !proc_read_stat(getpid(), *tid, &stat) || stat.state != 'R')
            continue;
        struct waiter now = {*tid, clock_read(cpu_clock_of(*tid)), 0};
        VECTOR_FOR_EACH (earlier, &before)
            if (earlier->tid == now.tid && earlier->cpu_ns == now.cpu_ns)
                now.checks = earlier->checks + 1;
        if (now.checks >= (stat.realtime ? REALTIME_CHECKS : ORDINARY_CHECKS))
            move_off(*tid, (size_t)stat.cpu);
        else
            VECTOR_PUSH(waiters, now);
    }
    VECTOR_DEINIT(&threads);
    VECTOR_DEINIT(&before);
}

static void *watch(void *unused)
{
    prctl(PR_SET_NAME, "worker-watch");
    for (waiter_list waiters = {0};;) {
        unsigned seen = news.count;
        int64_t due_ns = expected_ns;
        bool overdue = due_ns <= clock_now() - GRACE;
        if (!overdue && !retired) {
            VECTOR_DEINIT(&waiters);
            futex_event_wait(&news, seen, due_ns == FOR_EVER ? FOR_EVER : due_ns + GRACE);
        } else {
            struct timespec period = clock_timespec(overdue ? CHECK_PERIOD : RETIRED_CHECK_PERIOD);
            nanosleep(&period, NULL);
            if (retired || expected_ns == due_ns)
                check_threads(&waiters);
        }
    }
    return unused;
}

void starvation_start_watching(void)
{
    static bool watching;
    if (watching || is_bound(0))
        return;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, WATCHER_STACK);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    watching = pthread_create(&(pthread_t){0}, &attributes, watch, NULL) == 0;
    pthread_attr_destroy(&attributes);
}
