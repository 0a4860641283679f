/*
 * Workloads that time themselves: the truth that accuracy.py holds stackshot against.
 *
 *     self_timed LEDGER WORKLOAD MICROSECONDS THREADS pinned|unpinned
 *
 * Every thread books each moment to a category in the file LEDGER, which others can read.
 */
#include "tests/targets/target.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <stdbool.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/wait.h>
#include <x86intrin.h>

enum {
    LOCK,
    SPIN,
    SYSCALL,
    USER,
    IDLE
};
enum {
    MOST_THREADS = 64,
    POLLED = 40
};

struct account {
    _Alignas(64) volatile uint64_t ticks[5];
    uint64_t last;
};

static struct account *ledger;
static void (*cycle)(struct account *);
static long microseconds;
static double ticks_per_us;
static int threads, pinned, zero_fd, batons[MOST_THREADS];
static struct pollfd polled[POLLED];
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_spinlock_t spinlock;

static inline void book(struct account *account, int category)
{
    uint64_t now = __rdtsc();
    account->ticks[category] += now - account->last;
    account->last = now;
}

/* By the clock, but counting only time on the CPU, so that a pause does not shorten the work. */
static FRAME void work(struct account *account, double us)
{
    uint64_t before = __rdtsc(), gap = (uint64_t)(2 * ticks_per_us);
    for (double left = us * ticks_per_us; left > 0;) {
        burn(50);
        uint64_t now = __rdtsc();
        left -= now - before < gap ? (double)(now - before) : 0;
        before = now;
    }
    book(account, USER);
}

static void read_zeroes(struct account *account)
{
    static char buffer[65536];
    CHECK(read(zero_fd, buffer, sizeof buffer) > 0);
    book(account, SYSCALL);
}

static void syscalls(struct account *account)
{
    work(account, microseconds);
    read_zeroes(account);
}

static void sleeps(struct account *account)
{
    work(account, microseconds);
    usleep(microseconds);
    book(account, IDLE);
}

static void polls(struct account *account)
{
    work(account, microseconds);
    poll(polled, POLLED, 0);
    book(account, SPIN);
}

/* Beside a thread that waits in the same call. */
static void selects(struct account *account)
{
    bool waits = account != ledger;
    fd_set set;
    FD_ZERO(&set);
    FD_SET(polled[0].fd, &set);
    work(account, microseconds);
    select(polled[0].fd + 1, &set, NULL, NULL, &(struct timeval){0, waits ? 100000 : 0});
    book(account, waits ? IDLE : SPIN);
}

static void yields(struct account *account)
{
    work(account, microseconds);
    sched_yield();
    book(account, SPIN);
}

static void work_then_lock(struct account *account, double between_us)
{
    work(account, between_us);
    pthread_mutex_lock(&mutex);
    book(account, LOCK);
    work(account, microseconds);
    pthread_mutex_unlock(&mutex);
    book(account, LOCK);
}

static void mutexes(struct account *account)
{
    work_then_lock(account, microseconds / 2.0);
}

/* It is seldom contended but when its holder has lost the CPU, and a convoy forms. */
static void convoys(struct account *account)
{
    work_then_lock(account, microseconds * 3.0);
}

static void spinlocks(struct account *account)
{
    work(account, microseconds / 2.0);
    pthread_spin_lock(&spinlock);
    book(account, LOCK);
    work(account, microseconds);
    pthread_spin_unlock(&spinlock);
}

/* Reads for the first 30% of each period of the clock, which a regular sampler would alias. */
static void periodic(struct account *account)
{
    if (now_ns() / 1000 % microseconds < microseconds * 3 / 10) {
        book(account, USER);
        read_zeroes(account);
    } else {
        work(account, 5);
    }
}

/* All threads work and rest at the same times. */
static void in_step(struct account *account)
{
    int64_t period = microseconds * 1000, next = (now_ns() / period + 1) * period;
    work(account, microseconds / 5.0);
    struct timespec until = {next / 1000000000, next % 1000000000};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
    book(account, IDLE);
}

static uint64_t cpu_ticks(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (uint64_t)((double)(used.tv_sec * 1000000000 + used.tv_nsec) * ticks_per_us / 1000);
}

/* Threads take turns, as a server and its client do. What a wait spends on a CPU is a syscall. */
static void relay(struct account *account)
{
    long index = account - ledger;
    uint64_t began = cpu_ticks();
    book(account, SYSCALL);
    CHECK(poll(&(struct pollfd){batons[index], POLLIN, 0}, 1, -1) == 1);
    uint64_t now = __rdtsc(), waited = now - account->last, used = cpu_ticks() - began;
    account->ticks[SYSCALL] += used < waited ? used : waited;
    account->ticks[IDLE] += used < waited ? waited - used : 0;
    account->last = now;
    CHECK(eventfd_read(batons[index], &(eventfd_t){0}) == 0);
    book(account, SYSCALL);
    work(account, microseconds);
    CHECK(eventfd_write(batons[(index + 1) % threads], 1) == 0);
}

/* From before its birth, a child's time is idle until it first runs. */
static void *read_briefly(void *argument)
{
    struct account *account = argument, own = {.last = account->last};
    book(&own, IDLE);
    for (uint64_t end = own.last + (uint64_t)(microseconds * ticks_per_us); own.last < end;)
        read_zeroes(&own);
    for (int category = SYSCALL; category <= IDLE; category++)
        account->ticks[category] += own.ticks[category];
    return NULL;
}

/* What the parent spends on a CPU in making a child and waiting for it is a call. */
static void book_wait_for_child(struct account *account, uint64_t cpu_used)
{
    book(account, IDLE);
    account->ticks[IDLE] -= cpu_used;
    account->ticks[SYSCALL] += cpu_used;
    work(account, microseconds);
}

static void short_threads(struct account *account)
{
    uint64_t began = cpu_ticks();
    pthread_join(start_thread(read_briefly, account), NULL);
    book_wait_for_child(account, cpu_ticks() - began);
}

static void short_children(struct account *account)
{
    uint64_t began = cpu_ticks();
    pid_t child = fork();
    if (!child)
        _exit(read_briefly(account) != NULL);
    CHECK(waitpid(child, NULL, 0) == child);
    book_wait_for_child(account, cpu_ticks() - began);
}

/* To the last CPUs first. */
static void pin(long index)
{
    cpu_set_t allowed, one;
    CHECK(sched_getaffinity(getppid(), sizeof allowed, &allowed) == 0);
    long skip = index % CPU_COUNT(&allowed);
    int cpu = CPU_SETSIZE - 1;
    while (!CPU_ISSET(cpu, &allowed) || skip--)
        cpu--;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
}

static void *run(void *argument)
{
    struct account *account = argument;
    if (pinned)
        pin(account - ledger);
    for (account->last = __rdtsc();;)
        cycle(account);
    return NULL;
}

static void choose(const char *name)
{
    static const struct {
        const char *name;
        void (*cycle)(struct account *);
    } workloads[] = {{"syscall", syscalls},     {"sleep", sleeps},    {"poll", polls},
                     {"yield", yields},         {"mutex", mutexes},   {"spinlock", spinlocks},
                     {"periodic", periodic},    {"in-step", in_step}, {"relay", relay},
                     {"convoy", convoys},       {"select", selects},  {"children", short_children},
                     {"threads", short_threads}};
    for (size_t i = 0; i < sizeof workloads / sizeof *workloads; i++)
        if (strcmp(name, workloads[i].name) == 0)
            cycle = workloads[i].cycle;
    CHECK(cycle);
}

int main(int argc, char **argv)
{
    CHECK(argc == 6);
    choose(argv[2]);
    microseconds = atol(argv[3]);
    threads = atoi(argv[4]);
    pinned = strcmp(argv[5], "pinned") == 0;
    CHECK(microseconds > 0 && threads > 0 && threads <= MOST_THREADS);

    int fd = open(argv[1], O_RDWR | O_CREAT | O_TRUNC, 0644);
    CHECK(fd >= 0 && ftruncate(fd, threads * sizeof *ledger) == 0);
    ledger = mmap(NULL, threads * sizeof *ledger, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    CHECK(ledger != MAP_FAILED && (zero_fd = open("/dev/zero", O_RDONLY)) >= 0);
    for (int i = 0; i < POLLED; i++)
        polled[i] = (struct pollfd){eventfd(0, 0), POLLIN, 0};
    for (int i = 0; i < threads; i++)
        CHECK((batons[i] = eventfd(i == 0, 0)) >= 0);
    pthread_spin_init(&spinlock, PTHREAD_PROCESS_PRIVATE);

    int64_t began_ns = now_ns();
    uint64_t began = __rdtsc();
    burn(3000000);
    ticks_per_us = (double)(__rdtsc() - began) * 1000 / (double)(now_ns() - began_ns);

    for (int i = 1; i < threads; i++)
        start_thread(run, &ledger[i]);
    say_ready();
    run(&ledger[0]);
}
