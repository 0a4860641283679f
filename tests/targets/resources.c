/*
 * resources KIND: uses a resource in a known way.
 *   threads N  N threads compute
 *   team N     N OpenMP threads compute in step, and meet at a barrier after each piece
 *   grow FILE  after each line on stdin: takes 32 MiB, writes 8 MiB, reads 4 MiB, and says "done"
 *   pages FILE touches the pages of that file at random
 *   counting   computes, with a perf event of its own
 *   work MS    computes for that much CPU time, and exits
 */
#include "tests/targets/target.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#define MIB (1 << 20)

static FRAME void *compute(void *unused)
{
    for (;;)
        burn(1000000);
    return unused;
}

static void team(int threads)
{
#pragma omp parallel num_threads(threads)
    {
#pragma omp barrier
#pragma omp master
        say_ready();
        for (;;) {
            burn(100000);
#pragma omp barrier
        }
    }
}

static void grow(const char *path)
{
    int fd = open(path, O_RDWR | O_CREAT, 0600);
    CHECK(fd >= 0);
    say_ready();
    for (char line; read(STDIN_FILENO, &line, 1) == 1;) {
        char *block = mmap(NULL, 32 * MIB, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
        CHECK(block != MAP_FAILED);
        CHECK(pwrite(fd, block, 8 * MIB, 0) == 8 * MIB && pread(fd, block, 4 * MIB, 0) == 4 * MIB);
        puts("done");
        fflush(stdout);
    }
}

static void touch_pages(const char *path)
{
    int fd = open(path, O_RDONLY);
    off_t size = lseek(fd, 0, SEEK_END);
    volatile char *bytes = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
    CHECK(bytes != MAP_FAILED && madvise((void *)bytes, size, MADV_RANDOM) == 0);
    say_ready();
    for (;;)
        (void)bytes[random() % size];
}

static FRAME void work(long milliseconds)
{
    for (struct timespec used = {0}; used.tv_sec * 1000 + used.tv_nsec / 1000000 < milliseconds;) {
        burn(1000000);
        clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    }
}

int main(int argc, char **argv)
{
    const char *kind = argv[1], *argument = argc > 2 ? argv[2] : "1";
    struct perf_event_attr event = {PERF_TYPE_SOFTWARE, sizeof event, .exclude_kernel = 1};
    if (!strcmp(kind, "team")) {
        team(atoi(argument));
    } else if (!strcmp(kind, "grow")) {
        grow(argument);
    } else if (!strcmp(kind, "pages")) {
        touch_pages(argument);
    } else if (!strcmp(kind, "work")) {
        work(atol(argument));
    } else {
        if (!strcmp(kind, "counting"))
            CHECK(syscall(SYS_perf_event_open, &event, 0, -1, -1, 0) >= 0);
        for (int i = 1; i < atoi(argument); i++)
            start_thread(compute, NULL);
        say_ready();
        compute(NULL);
    }
    return 0;
}
