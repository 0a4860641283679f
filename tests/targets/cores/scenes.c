/* scenes NAME [MIB]: sets its threads up, says "ready", and on a line dies in the way that NAME
 * says. */
#include "tests/targets/target.h"

#include <assert.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>

static pthread_mutex_t left = PTHREAD_MUTEX_INITIALIZER, right = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t ledger = PTHREAD_MUTEX_INITIALIZER, abandoned = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_hold;
static volatile long *volatile nowhere = (long *)16;
static void (*volatile no_function)(void);
static volatile long depth;

FRAME static void take_both(pthread_mutex_t *first, pthread_mutex_t *second)
{
    pthread_mutex_lock(first);
    pthread_barrier_wait(&both_hold);
    pthread_mutex_lock(second); /* deadlock */
    NO_TAIL_CALL();
}

static void *left_first(void *unused)
{
    take_both(&left, &right);
    return unused;
}

static void *right_first(void *unused)
{
    take_both(&right, &left);
    return unused;
}

static void *audit(void *lock)
{
    pthread_mutex_lock(lock);
    return NULL;
}

static void *await_work(void *unused)
{
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t work = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&mutex);
    pthread_cond_wait(&work, &mutex);
    return unused;
}

static void *await_events(void *unused)
{
    for (int set = epoll_create1(0);;)
        epoll_wait(set, &(struct epoll_event){0}, 1, -1);
    return unused;
}

static void *nap(void *unused)
{
    for (;;)
        sleep(1000);
    return unused;
}

static void *compute(void *unused)
{
    pthread_mutex_lock(&ledger);
    start_thread(audit, &ledger);
    for (;;)
        burn(1000);
    return unused;
}

FRAME static void store(void)
{
    *nowhere = 1; /* fault */
    NO_TAIL_CALL();
}

FRAME static void recurse(void)
{
    volatile char frame[200];
    frame[0] = (char)depth++;
    if (depth)
        recurse();
    frame[1] = frame[0];
}

static void report_and_raise(int number)
{
    signal(number, SIG_DFL);
    raise(number);
    NO_TAIL_CALL();
}

static void *die(void *scene)
{
    await_line();
    if (!strcmp(scene, "handled"))
        sigaction(SIGSEGV,
                  &(struct sigaction){.sa_handler = report_and_raise, .sa_flags = SA_NODEFER},
                  NULL);
    if (!strcmp(scene, "overflow"))
        recurse();
    if (!strcmp(scene, "call"))
        no_function();                    /* call */
    assert(strcmp(scene, "assert") != 0); /* assert */
    store();
    return NULL;
}

/* Touches one page in each MiB, so that the kernel's core is sparse. */
static void grow(size_t mebibytes)
{
    char *bytes = mmap(NULL, mebibytes << 20, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(bytes != MAP_FAILED);
    madvise(bytes, mebibytes << 20, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < mebibytes; i++)
        bytes[i << 20] = 1;
}

int main(int argc, char *argv[])
{
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    pthread_setattr_default_np(&small);
    if (argc > 2)
        grow(strtoul(argv[2], NULL, 10));
    if (!strcmp(argv[1], "stuck")) {
        pthread_barrier_init(&both_hold, NULL, 2);
        pthread_join(start_thread(audit, &abandoned), NULL);
        start_thread(audit, &abandoned);
        start_thread(left_first, NULL);
        start_thread(right_first, NULL);
        start_thread(await_work, NULL);
        start_thread(await_events, NULL);
        start_thread(nap, NULL);
        start_thread(compute, NULL);
    }
    pthread_t dying = start_thread(die, argv[1]);
    say_ready();
    return pthread_join(dying, NULL);
}
