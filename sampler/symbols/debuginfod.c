#include "sampler/symbols/debuginfod.h"

#include "base/clock.h"
#include "base/memory.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>

#define DEFAULT_TIMEOUT_S 5
#define LONGEST_TIMEOUT_S 86400
#define LEAST_PROGRESS (64 << 10) /* bytes in each timeout */
#define TIMEOUTS_FOR_MISSES 3     /* what all requests that bring nothing may take together */
#define GRACE (500 * MILLISECOND)
#define CHECK_INTERVAL (50 * MILLISECOND)

/*
 * Each request runs in a thread, which is left behind if it takes too long. libdebuginfod's own
 * timeout is 90 s, tried three times, and a request that its callback cancels can be cached as
 * "no such file".
 */
struct fetcher {
    void *client;
    int (*find[FETCHED_KINDS])(void *client, const unsigned char *build_id, int size, char **path);
    void (*end)(void *client);
    atomic_int references; /* the owner's, and a request's */

    const atomic_bool *interrupted;
    int64_t timeout_ns, missed_ns, grace_ends_ns;

    /* The request. */
    enum fetched kind;
    uint8_t build_id[64];
    int build_id_size, result;
    char *path;
    atomic_long received;
};

static _Thread_local struct fetcher *current; /* in a request's thread */

static int on_progress(void *client, long done, long total)
{
    (void)client, (void)total;
    current->received = done;
    return 0;
}

static int64_t read_timeout(void)
{
    const char *text = getenv("DEBUGINFOD_TIMEOUT");
    long seconds = text && *text ? strtol(text, NULL, 10) : DEFAULT_TIMEOUT_S;
    return (seconds > 0 && seconds < LONGEST_TIMEOUT_S ? seconds : LONGEST_TIMEOUT_S) * SECOND;
}

struct error *fetcher_create(const atomic_bool *interrupted, struct fetcher **fetcher)
{
    const char *urls = getenv("DEBUGINFOD_URLS");
    if (!urls || !*urls)
        return error_create(ERROR_USAGE, "--debuginfod has no server to ask: set DEBUGINFOD_URLS");
    void *library = dlopen("libdebuginfod.so.1", RTLD_NOW); /* stays: libcurl cannot be unloaded */
    void *(*begin)(void) = library ? dlsym(library, "debuginfod_begin") : NULL;
    void (*set_progress)(void *, int (*)(void *, long, long)) = NULL;
    struct fetcher loaded = {
        .references = 1, .interrupted = interrupted, .timeout_ns = read_timeout()};
    if (begin) {
        loaded.find[FETCHED_DEBUG_FILE] = dlsym(library, "debuginfod_find_debuginfo");
        loaded.find[FETCHED_BINARY] = dlsym(library, "debuginfod_find_executable");
        loaded.end = dlsym(library, "debuginfod_end");
        set_progress = dlsym(library, "debuginfod_set_progressfn");
    }
    if (!loaded.find[FETCHED_DEBUG_FILE] || !loaded.find[FETCHED_BINARY] || !loaded.end ||
        !set_progress || !(loaded.client = begin()))
        return error_create(ERROR_FAILED, "--debuginfod needs libdebuginfod.so.1: install "
                                          "libdebuginfod1 or elfutils-debuginfod-client, and use "
                                          "a stackshot that is not linked statically");
    set_progress(loaded.client, on_progress);
    *fetcher = xmemdup(&loaded, sizeof loaded);
    return NULL;
}

void fetcher_destroy(struct fetcher *fetcher)
{
    if (!fetcher || --fetcher->references)
        return;
    fetcher->end(fetcher->client);
    free(fetcher->path);
    free(fetcher);
}

static void *request_main(void *argument)
{
    struct fetcher *fetcher = current = argument;
    fetcher->result = fetcher->find[fetcher->kind](fetcher->client, fetcher->build_id,
                                                   fetcher->build_id_size, &fetcher->path);
    cleanup_close(&fetcher->result);
    fetcher_destroy(fetcher);
    return NULL;
}

static int start_request(struct fetcher *fetcher, pthread_t *thread)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    fetcher->references++;
    int failure = pthread_create(thread, NULL, request_main, fetcher);
    fetcher->references -= failure != 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return failure;
}

static bool joins_soon(pthread_t thread)
{
    int64_t until = clock_read(CLOCK_REALTIME) + CHECK_INTERVAL;
    return !pthread_timedjoin_np(thread, NULL, &(struct timespec){until / SECOND, until % SECOND});
}

static struct error *check_interruption(struct fetcher *fetcher)
{
    if (!fetcher->grace_ends_ns && fetcher->interrupted && *fetcher->interrupted)
        fetcher->grace_ends_ns = clock_now() + GRACE;
    if (!fetcher->grace_ends_ns || clock_now() < fetcher->grace_ends_ns)
        return NULL;
    return error_create(ERROR_FAILED,
                        "interrupted while waiting for debuginfod, so some names may be missing");
}

static struct error *too_slow(void)
{
    return error_create(ERROR_FAILED,
                        "gave up on debuginfod, which is silent or too slow; check "
                        "DEBUGINFOD_URLS, or set DEBUGINFOD_TIMEOUT to the seconds to wait");
}

static struct error *await_request(struct fetcher *fetcher, pthread_t thread)
{
    long counted = 0;
    for (int64_t deadline = clock_now() + fetcher->timeout_ns; !joins_soon(thread);) {
        TRY(check_interruption(fetcher));
        if (fetcher->received - counted >= LEAST_PROGRESS) {
            counted = fetcher->received;
            deadline = clock_now() + fetcher->timeout_ns;
        } else if (clock_now() > deadline) {
            return too_slow();
        }
    }
    return NULL;
}

struct error *fetcher_fetch(struct fetcher *fetcher, enum fetched kind, struct span build_id,
                            char **path)
{
    *path = NULL;
    if (build_id.size > sizeof fetcher->build_id)
        return NULL;
    if (fetcher->missed_ns > TIMEOUTS_FOR_MISSES * fetcher->timeout_ns)
        return too_slow();
    TRY(check_interruption(fetcher));
    memcpy(fetcher->build_id, build_id.bytes, build_id.size);
    fetcher->build_id_size = (int)build_id.size;
    fetcher->kind = kind;
    fetcher->received = 0;
    int64_t began = clock_now();
    pthread_t thread;
    int failure = start_request(fetcher, &thread);
    if (failure)
        return error_from_errno(failure, "cannot start a thread for debuginfod (see ulimit -u)");
    struct error *error = await_request(fetcher, thread);
    if (error) {
        pthread_detach(thread);
        return error;
    }
    *path = fetcher->path;
    fetcher->path = NULL;
    if (fetcher->result == -ENOENT)
        fetcher->missed_ns += clock_now() - began;
    else if (fetcher->result < 0)
        return error_from_errno(-fetcher->result, "gave up on debuginfod; check DEBUGINFOD_URLS");
    return NULL;
}
