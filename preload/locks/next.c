#include "preload/locks/next.h"

#include "preload/locks/process.h"
#include "preload/locks/timer.h"

#include <dlfcn.h>
#include <errno.h>

#pragma weak dlvsym

#define DEFINE_NEXT(name) void *next_##name;
EACH_NEXT(DEFINE_NEXT)

/* Before glibc 2.34 dlsym allocates, and an allocator may lock. These need no looking up. */
#define EACH_ALIAS(X) \
    X(pthread_mutex_init) X(pthread_mutex_lock) X(pthread_mutex_trylock) X(pthread_mutex_unlock)
#define DECLARE_ALIAS(name) extern __attribute__((weak)) void __##name(void);
EACH_ALIAS(DECLARE_ALIAS)

static void *find_alias(void **slot)
{
#define MATCH_ALIAS(name)     \
    if (slot == &next_##name) \
        return (void *)__##name;
    EACH_ALIAS(MATCH_ALIAS)
    return NULL;
}

/* Some glibcs answer dlsym with the condition variables of 2002, which have another layout. */
static void *prefer_new_version(void *found, const char *name)
{
#ifdef __x86_64__
    if (dlvsym && !strncmp(name, "pthread_cond_", strlen("pthread_cond_")) &&
        strcmp(name, "pthread_cond_clockwait") != 0 &&
        found == dlvsym(RTLD_NEXT, name, "GLIBC_2.2.5"))
        return dlvsym(RTLD_NEXT, name, "GLIBC_2.3.2");
#endif
    (void)name;
    return found;
}

void *next_look_up(void **slot, const char *name)
{
    static THREAD_LOCAL volatile unsigned depth;
    void *found = depth ? find_alias(slot) : NULL;
    if (found)
        return found;
    int saved = errno;
    depth++;
    found = prefer_new_version(dlsym(RTLD_NEXT, name), name);
    depth--;
    STORE(*slot, found);
    errno = saved;
    return found;
}

/* dlsym is not safe in a signal handler, nor under a lock of the program's, so all is done now. */
static __attribute__((constructor)) void start(void)
{
    int saved = errno;
#define FIND(name)    \
    if (!next_##name) \
        next_look_up(&next_##name, #name);
    EACH_NEXT(FIND)
    if (process_join())
        timer_speed_up();
    dlerror();
    errno = saved;
}
