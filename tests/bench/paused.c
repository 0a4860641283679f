/*
 * Blocked and busy threads, all 36 frames deep. The busy ones time their own pauses.
 *
 *     paused BLOCKED BUSY
 *
 * Each line on stdin ends a lap and prints it: its length, then every pause, in nanoseconds. A
 * pause of 40 us or more in which the thread lost its CPU is negative.
 */
#include "tests/targets/target.h"

#include <stdatomic.h>
#include <sys/resource.h>

enum {
    DEPTH = 32,
    SHORTEST_PAUSE_NS = 1500,
    SHORTEST_STOP_NS = 40000, /* asking after every tick would make it a thread of many calls */
    MOST_PAUSES = 1 << 20
};

static int64_t pauses[MOST_PAUSES];
static atomic_long pause_count;
static pthread_barrier_t started;

static int has_switched(void)
{
    static _Thread_local long switches;
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    long before = switches;
    switches = usage.ru_nvcsw + usage.ru_nivcsw;
    return switches != before;
}

static void note_pause(int64_t length)
{
    int stopped = length >= SHORTEST_STOP_NS && has_switched();
    pauses[pause_count++ % MOST_PAUSES] = stopped ? -length : length;
}

static FRAME void stay(long busy)
{
    pthread_barrier_wait(&started);
    if (!busy)
        for (;;)
            pause();
    for (int64_t before = now_ns(), now;; before = now) {
        if ((now = now_ns()) - before > SHORTEST_PAUSE_NS) {
            note_pause(now - before);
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
    CHECK(argc == 3);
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
            printf(" %ld", pauses[i]);
        puts("");
        fflush(stdout);
        pause_count = 0;
    }
}
