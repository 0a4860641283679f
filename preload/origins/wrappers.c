/* Stands in for the C library's calls that make descriptors. No call that polls is touched. */
#include "preload/loader.h"
#include "preload/origins/notes.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/fcntl.h>
#include <stdarg.h>
#include <stddef.h>

/* The C library's headers rename some of these calls and give them odd types, so none is used. */
int fileno(void *stream);

/* clang-format off */
#define EACH_MAKER(X) \
    X(socket, (int a, int b, int c), (a, b, c)) \
    X(accept, (int a, void *b, void *c), (a, b, c)) \
    X(accept4, (int a, void *b, void *c, int d), (a, b, c, d)) \
    X(eventfd, (unsigned a, int b), (a, b)) \
    X(timerfd_create, (int a, int b), (a, b)) \
    X(epoll_create, (int a), (a)) \
    X(epoll_create1, (int a), (a)) \
    X(inotify_init, (void), ()) \
    X(inotify_init1, (int a), (a)) \
    X(creat, (const char *a, unsigned b), (a, b)) \
    X(creat64, (const char *a, unsigned b), (a, b)) \
    X(__open_2, (const char *a, int b), (a, b)) \
    X(__open64_2, (const char *a, int b), (a, b)) \
    X(__openat_2, (int a, const char *b, int c), (a, b, c)) \
    X(__openat64_2, (int a, const char *b, int c), (a, b, c)) \
    X(dup, (int a), (a)) \
    X(dup3, (int a, int b, int c), (a, b, c))
#define EACH_PAIR_MAKER(X) \
    X(socketpair, (int a, int b, int c, int *pair), (a, b, c, pair)) \
    X(pipe, (int *pair), (pair)) \
    X(pipe2, (int *pair, int b), (pair, b))
#define EACH_OPENER(X) \
    X(open, (const char *path, int flags, ...), (path, flags, mode)) \
    X(open64, (const char *path, int flags, ...), (path, flags, mode)) \
    X(openat, (int at, const char *path, int flags, ...), (at, path, flags, mode)) \
    X(openat64, (int at, const char *path, int flags, ...), (at, path, flags, mode))
#define EACH_CONTROLLER(X) X(fcntl, , ) X(fcntl64, , )
#define EACH_STREAM_OPENER(X) X(fopen, , ) X(fopen64, , )
#define EACH_CALL(X) \
    EACH_MAKER(X) EACH_PAIR_MAKER(X) EACH_OPENER(X) EACH_CONTROLLER(X) EACH_STREAM_OPENER(X) \
    X(dup2, , ) X(signalfd, , ) X(close, , ) X(fclose, , )
/* clang-format on */

#define SLOT(name, parameters, arguments) static void *next_##name;
EACH_CALL(SLOT)

/* dlsym is not safe in a signal handler, so all of it is done now. */
static __attribute__((constructor)) void start(void)
{
    int saved = errno;
#define FIND(name, parameters, arguments) loader_next(&next_##name, #name);
    EACH_CALL(FIND)
    notes_init();
    dlerror();
    errno = saved;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): these are lists of parameters */
#define MAKER(name, parameters, arguments)       \
    EXPORTED int name parameters                 \
    {                                            \
        return notes_made(NEXT(name) arguments); \
    }
EACH_MAKER(MAKER)

#define PAIR_MAKER(name, parameters, arguments) \
    EXPORTED int name parameters                \
    {                                           \
        int result = NEXT(name) arguments;      \
        if (result == 0) {                      \
            notes_made(pair[0]);                \
            notes_made(pair[1]);                \
        }                                       \
        return result;                          \
    }
EACH_PAIR_MAKER(PAIR_MAKER)

#define OPENER(name, parameters, arguments)                                           \
    EXPORTED int name parameters                                                      \
    {                                                                                 \
        va_list rest;                                                                 \
        va_start(rest, flags);                                                        \
        unsigned mode = flags & (O_CREAT | __O_TMPFILE) ? va_arg(rest, unsigned) : 0; \
        va_end(rest);                                                                 \
        return notes_made(NEXT(name) arguments);                                      \
    }
EACH_OPENER(OPENER)
/* NOLINTEND(bugprone-macro-parentheses) */

#define CONTROLLER(name, parameters, arguments)                                                \
    EXPORTED int name(int fd, int command, ...)                                                \
    {                                                                                          \
        va_list rest;                                                                          \
        va_start(rest, command);                                                               \
        void *argument = va_arg(rest, void *);                                                 \
        va_end(rest);                                                                          \
        int result = NEXT(name)(fd, command, argument);                                        \
        return command == F_DUPFD || command == F_DUPFD_CLOEXEC ? notes_made(result) : result; \
    }
EACH_CONTROLLER(CONTROLLER)

#define STREAM_OPENER(name, parameters, arguments)          \
    EXPORTED void *name(const char *path, const char *mode) \
    {                                                       \
        void *stream = NEXT(name)(path, mode);              \
        if (stream)                                         \
            notes_made(fileno(stream));                     \
        return stream;                                      \
    }
EACH_STREAM_OPENER(STREAM_OPENER)

EXPORTED int dup2(int from, int to)
{
    int result = NEXT(dup2)(from, to);
    return from == to ? result : notes_made(result);
}

EXPORTED int signalfd(int fd, const void *mask, int flags)
{
    int result = NEXT(signalfd)(fd, mask, flags);
    return fd >= 0 ? result : notes_made(result);
}

EXPORTED int close(int fd)
{
    notes_closing(fd);
    return NEXT(close)(fd);
}

EXPORTED int fclose(void *stream)
{
    int saved = errno; /* fileno fails for a stream in memory */
    notes_closing(stream ? fileno(stream) : -1);
    errno = saved;
    return NEXT(fclose)(stream);
}
