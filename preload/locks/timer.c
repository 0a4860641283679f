#include "preload/locks/timer.h"

#include <dlfcn.h>
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CALIBRATIONS 16

static int read_by_system_call(clockid_t clock, struct timespec *now)
{
    int saved = errno, result = (int)syscall(SYS_clock_gettime, clock, now);
    errno = saved;
    return result;
}

struct clocks clocks = {.read = read_by_system_call};

static void calibrate(void)
{
    int64_t least = INT64_MAX;
    for (int i = 0; i < CALIBRATIONS; i++) {
        int64_t before = timer_now(), ns = timer_now() - before;
        least = ns < least ? ns : least;
    }
    clocks.cost_ns = least;
}

void timer_init(void)
{
    struct timespec tick = {.tv_nsec = 10000000};
    syscall(SYS_clock_getres, CLOCK_MONOTONIC_COARSE, &tick);
    clocks.long_ns = tick.tv_nsec * 3 / 2;
    calibrate();
}

static void *find_in(const char *library, const char *name)
{
    void *handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
    return handle ? dlsym(handle, name) : NULL;
}

/* Not by the name alone: libfaketime's clock_gettime tells lies, and takes a lock to do so. */
void timer_speed_up(void)
{
#ifdef __x86_64__
    void *read = find_in("linux-vdso.so.1", "__vdso_clock_gettime");
#else
    void *read = find_in("linux-vdso.so.1", "__kernel_clock_gettime");
#endif
    read = read ? read : find_in("libc.so.6", "clock_gettime");
    if (!read)
        return;
    STORE(clocks.read, read);
    calibrate();
}
