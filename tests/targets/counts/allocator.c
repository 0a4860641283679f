/*
 * A library whose malloc takes a lock, and whose constructor allocates before a preloaded library's
 * has run. Its dlsym allocates, as glibc's did before 2.34.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stddef.h>

void *__libc_malloc(size_t size);
void __libc_free(void *memory);

static pthread_mutex_t arena_lock = PTHREAD_MUTEX_INITIALIZER;

void *malloc(size_t size)
{
    pthread_mutex_lock(&arena_lock);
    void *memory = __libc_malloc(size);
    pthread_mutex_unlock(&arena_lock);
    return memory;
}

/* It comes after the preloaded library, so what is next for it is next for that too. */
void *dlsym(void *handle, const char *name)
{
    static void *(*real)(void *, const char *);
    if (!real) {
        real = (void *(*)(void *, const char *))dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34");
        __libc_free(malloc(32));
    }
    void *volatile found = real(handle, name);
    return found;
}

static __attribute__((constructor)) void start(void)
{
    __libc_free(malloc(1));
}
