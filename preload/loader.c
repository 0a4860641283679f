#include "preload/loader.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/prctl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

void *loader_look_up(void **slot, const char *name)
{
    int saved = errno;
    void *next = dlsym(RTLD_NEXT, name);
    __atomic_store_n(slot, next, __ATOMIC_RELAXED);
    errno = saved;
    return next;
}

/* glibc's pthread_atfork is a stub around a symbol that musl lacks. */
bool loader_follow_forks(void (*in_child)(void))
{
    int saved = errno;
    int (*enrol)(void (*)(void), void (*)(void), void (*)(void), void *) =
        dlsym(RTLD_NEXT, "__register_atfork");
    int (*standard)(void (*)(void), void (*)(void), void (*)(void)) =
        enrol ? NULL : dlsym(RTLD_NEXT, "pthread_atfork");
    bool done =
        enrol ? !enrol(NULL, NULL, in_child, NULL) : standard && !standard(NULL, NULL, in_child);
    errno = saved;
    return done;
}

static bool has_strange_filter(const char *known)
{
    static char status[16384];
    long fd = syscall(SYS_openat, AT_FDCWD, "/proc/self/status", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return true;
    long length = syscall(SYS_read, fd, status, sizeof status - 1);
    syscall(SYS_close, fd);
    const char *line = strstr(status, "\nSeccomp_filters:");
    line = line ? line : strstr(status, "\nSeccomp:");
    long filters = line ? strtol(strchr(line, ':') + 1, NULL, 10) : 0;
    return length <= 0 || filters > (known ? strtol(known, NULL, 10) : 0);
}

static void *next_prctl;
EXPORTED int prctl(int option, ...);

void loader_check_filters(const char *variable)
{
    int saved = errno;
    loader_next(&next_prctl, "prctl");
    if (has_strange_filter(getenv(variable)))
        preload_stand_down();
    errno = saved;
}

/* Without privileges, a program must ask for PR_SET_NO_NEW_PRIVS before it can set a filter. */
EXPORTED int prctl(int option, ...)
{
    unsigned long words[4];
    va_list rest;
    va_start(rest, option);
    for (size_t i = 0; i < 4; i++)
        words[i] = va_arg(rest, unsigned long);
    va_end(rest);
    if (option == PR_SET_NO_NEW_PRIVS || option == PR_SET_SECCOMP)
        preload_stand_down();
    return NEXT(prctl)(option, words[0], words[1], words[2], words[3]);
}
