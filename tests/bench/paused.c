/*
 * Blocked and busy threads, all 36 frames deep. The busy ones time their own pauses.
 *
 *     paused BLOCKED BUSY
 *
 * Each line on stdin ends a lap and prints it: its length, then every pause, in nanoseconds. Each
 * pause begins with a letter: s if the thread lost its CPU, t if the kernel's tick was due, else o.
 */
#include "tests/targets/target.h"

#include <stdatomic.h>
#include <sys/rseq.h>

enum {
    DEPTH = 32,
    SHORTEST_PAUSE_NS = 1500,
    MOST_PAUSES = 1 << 20
};

static struct {
    char cause;
    int64_t length_ns;
} pauses[MOST_PAUSES];
static atomic_long pause_count;
static int64_t tick_ns;
static pthread_barrier_t started;

/*
 * The kernel forgets a thread's restartable sequence when it switches to another. Asking it with a
 * system call would make this a thread of many calls, which stackshot treats differently.
 */
static int has_switched(void)
{
    static const uint32_t signature[2] = {RSEQ_SIG};
    static _Thread_local struct rseq_cs empty;
    empty.abort_ip = (uintptr_t)&signature[1];
    volatile struct rseq *own = (void *)((char *)__builtin_thread_pointer() + __rseq_offset);
    int forgotten = !own->rseq_cs;
    own->rseq_cs = (uintptr_t)&empty;
    return forgotten;
}

static void note_pause(int64_t from_ns, int64_t to_ns)
{
    long slot = pause_count++ % MOST_PAUSES;
    int ticked = from_ns / tick_ns != to_ns / tick_ns;
    pauses[slot].cause = has_switched() ? 's' : ticked ? 't' : 'o';
    pauses[slot].length_ns = to_ns - from_ns;
}

static FRAME void stay(long busy)
{
    pthread_barrier_wait(&started);
    if (!busy)
        for (;;)
            pause();
    for (int64_t before = now_ns(), now;; before = now) {
        if ((now = now_ns()) - before > SHORTEST_PAUSE_NS) {
            note_pause(before, now);
            now = now_ns();
        }
    }
}

static FRAME void descend(int depth, long busy)
{
    if (depth > 1)
        descend(depth - 1, busy);
    else
        stay(busy);
    NO_TAIL_CALL();
}

static void *run(void *busy)
{
    descend(DEPTH, (long)busy);
    return NULL;
}

int main(int argc, char **argv)
{
    struct timespec tick;
    CHECK(argc == 3 && __rseq_size && clock_getres(CLOCK_MONOTONIC_COARSE, &tick) == 0);
    tick_ns = tick.tv_nsec;
    long blocked = atol(argv[1]), busy = atol(argv[2]);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 65536);
    pthread_setattr_default_np(&small);
    pthread_barrier_init(&started, NULL, blocked + busy + 1);
    for (long i = 0; i < blocked + busy; i++)
        start_thread(run, (void *)(long)(i >= blocked));
    pthread_barrier_wait(&started);
    say_ready();
    for (int64_t began = now_ns(); getchar() == '\n'; began = now_ns()) {
        long count = pause_count;
        printf("%ld", now_ns() - began);
        for (long i = 0; i < count && i < MOST_PAUSES; i++)
            printf(" %c%ld", pauses[i].cause, pauses[i].length_ns);
        puts("");
        fflush(stdout);
        pause_count = 0;
    }
}
