/* Shows a sampler something new at almost every look: `ever_new stacks|threads|processes|...`. */
#include "target.h"

#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define DEPTH 600
#define WORK 100000

static void left(int depth), right(int depth);

static inline __attribute__((always_inline)) void descend(int depth)
{
    if (depth)
        (random() & 1 ? left : right)(depth - 1);
    else
        burn(WORK);
    NO_TAIL_CALL();
}

static FRAME void left(int depth)
{
    descend(depth);
}

static FRAME void right(int depth)
{
    descend(depth);
}

static void new_stack(void)
{
    left(DEPTH);
}

static void *work(void *unused)
{
    burn(4 * WORK);
    return unused;
}

static void new_thread(void)
{
    pthread_join(start_thread(work, NULL), NULL);
}

/* Several at once, and long enough to be found. */
static void new_processes(void)
{
    for (int i = 0; i < 8; i++) {
        if (fork() == 0) {
            usleep(10000);
            _exit(0);
        }
    }
    while (wait(NULL) > 0)
        continue;
}

static void new_lock(void)
{
    static pthread_mutex_t locks[1 << 18];
    static size_t next;
    pthread_mutex_t *lock = &locks[next++ % (sizeof locks / sizeof *locks)];
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += (deadline.tv_nsec + 500000) / 1000000000;
    deadline.tv_nsec = (deadline.tv_nsec + 500000) % 1000000000;
    pthread_mutex_lock(lock);
    pthread_mutex_timedlock(lock, &deadline);
    pthread_mutex_unlock(lock);
}

static void new_descriptor(void)
{
    int ends[2];
    CHECK(pipe(ends) == 0);
    poll(&(struct pollfd){.fd = ends[0], .events = POLLIN}, 1, 2);
    close(ends[0]);
    close(ends[1]);
}

static void *rest(void *unused)
{
    pause();
    return unused;
}

/* Machine code at a new address, as a JIT makes it: a loop that counts its argument down. */
static void new_code(void)
{
#ifdef __x86_64__
    static const unsigned char loop[16] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
#else
    static const uint32_t loop[4] = {0xf1000400, 0x54ffffe1, 0xd65f03c0};
#endif
    enum {
        COPIES = 1 << 18
    };
    static char *code;
    static size_t next;
    if (!code) {
        start_thread(rest, NULL); /* so that every run reads the C library's names, not just some */
        code = mmap(NULL, COPIES * sizeof loop, PROT_READ | PROT_WRITE | PROT_EXEC,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        CHECK(code != MAP_FAILED);
        for (size_t i = 0; i < COPIES; i++)
            memcpy(code + i * sizeof loop, loop, sizeof loop);
        __builtin___clear_cache(code, code + COPIES * sizeof loop);
    }
    ((void (*)(long))(code + next++ % COPIES * sizeof loop))(WORK);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*step)(void);
    } kinds[] = {
        {"stacks", new_stack}, {"threads", new_thread},         {"processes", new_processes},
        {"locks", new_lock},   {"descriptors", new_descriptor}, {"code", new_code},
    };
    for (size_t i = 0; argc == 2 && i < sizeof kinds / sizeof *kinds; i++) {
        if (strcmp(argv[1], kinds[i].name) != 0)
            continue;
        kinds[i].step();
        say_ready();
        for (;;)
            kinds[i].step();
    }
    return 2;
}
