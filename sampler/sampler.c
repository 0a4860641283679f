#include "sampler/sampler.h"

#include "base/clock.h"
#include "base/limits.h"
#include "base/text.h"
#include "sampler/pipeline/delivery.h"
#include "sampler/pipeline/walker.h"
#include "sampler/proc/access.h"
#include "sampler/proc/descriptor_limit.h"
#include "sampler/unwind/dwarf/self_test.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/random.h>
#include <sys/utsname.h>
#include <unistd.h>

#define KEPT_FREE_MEMORY (4 << 20)

struct sampler {
    struct walker walker;
    struct image_cache *images;
    struct run run;
    struct table strings; /* of the run */
    atomic_bool interrupted;
};

static void add_once(pid_list *pids, pid_t pid)
{
    VECTOR_FOR_EACH (known, pids)
        if (*known == pid)
            return;
    VECTOR_PUSH(pids, pid);
}

/* A thread's id stands for its process. */
static struct error *add_by_pid(pid_t pid, pid_list *pids)
{
    uint64_t leader = (uint64_t)pid, threads = 0;
    proc_read_status(pid, 0, "Tgid", 10, &leader);
    TRY(access_check((pid_t)leader));
    if (proc_read_status(pid, 0, "Threads", 10, &threads) && threads > LIMIT_THREADS)
        return error_create(ERROR_FAILED, "process %d has %" PRIu64 " threads, and the limit is %d",
                            pid, threads, LIMIT_THREADS);
    add_once(pids, (pid_t)leader);
    return NULL;
}

static struct error *none_found(const char *name, const char *job)
{
    if (job)
        return error_create(ERROR_NO_TARGET, "job %s has no task%s%s on this node", job,
                            name ? " named " : "", name ? name : "");
    return error_create(ERROR_NO_TARGET,
                        "no process of yours is named %s; see `ps -u $USER`, or try a pattern "
                        "such as '%s*'",
                        name, name);
}

/* Those that cannot be sampled are named in a warning, unless none can. */
static struct error *add_by_search(struct walker *walker, const char *name, const char *job)
{
    pid_list named = {0};
    family_find_wanted(name, job, &named);
    struct error *refusal = NULL;
    VECTOR_FOR_EACH (pid, &named) {
        struct error *error = add_by_pid(*pid, &walker->founders);
        if (error && error->code == ERROR_NO_TARGET)
            error_destroy(error);
        else
            refusal = error_first(refusal, error);
    }
    VECTOR_DEINIT(&named);
    if (!walker->founders.count)
        return refusal ? refusal : none_found(name, job);
    if (refusal)
        relay_warn(walker->relay, xstrdup(refusal->message));
    error_destroy(refusal);
    return NULL;
}

static struct error *find_founders(struct walker *walker)
{
    const struct sampler_options *options = walker->options;
    for (size_t i = 0; i < options->pid_count; i++)
        TRY(add_by_pid(options->pids[i], &walker->founders));
    if (options->name || options->job)
        TRY(add_by_search(walker, options->name, options->job));
    if (!options->launched)
        return NULL;
    /* A command may end before it is looked at, which makes an empty run and no error. */
    struct error *error = add_by_pid(options->launched, &walker->founders);
    if (!error || error->code != ERROR_NO_TARGET)
        return error;
    error_destroy(error);
    return NULL;
}

static const char *keep(struct sampler *sampler, const char *bytes)
{
    AUTO_FREE char *clean = text_clean(bytes);
    return table_intern(&sampler->strings, clean);
}

static void describe_run(struct sampler *sampler, const struct sampler_options *options)
{
    uint64_t random[2] = {(uint64_t)clock_read(CLOCK_REALTIME), (uint64_t)getpid()};
    if (getrandom(random, sizeof random, GRND_NONBLOCK) < 0)
        random[1] ^= (uint64_t)clock_now() << 22;
    AUTO_FREE char *id = xasprintf("%016" PRIx64 "%016" PRIx64, random[0], random[1]);
    char boot_id[64] = "";
    AUTO_CLOSE int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    proc_reread(fd, boot_id, sizeof boot_id);
    boot_id[strcspn(boot_id, "\n")] = '\0';
    struct utsname system = {0};
    uname(&system);
    sampler->run = (struct run){.id = keep(sampler, id),
                                .host = keep(sampler, system.nodename),
                                .boot_id = boot_id[0] ? keep(sampler, boot_id) : NULL,
                                .kernel = keep(sampler, system.release),
                                .architecture = keep(sampler, system.machine),
                                .version = STACKSHOT_VERSION,
                                .children = options->children,
                                .rate = options->rate,
                                .stop = options->stop,
                                .priority = crew_priority(sampler->walker.crew),
                                .cpus = crew_cpu_count(sampler->walker.crew)};
}

struct error *sampler_create(const struct sampler_options *options, struct sampler **result)
{
    TRY(unwind_self_test());
    long spare_descriptors;
    TRY(descriptor_limit_reserve(&spare_descriptors));
    struct sampler *sampler = NEW(struct sampler);
    struct walker *walker = &sampler->walker;
    walker->options = options;
    walker->relay = relay_create();
    struct error *error = find_founders(walker);
    if (error) {
        sampler_destroy(sampler);
        return error;
    }
    walker->spare_descriptors = spare_descriptors;
    /* Pages given back after each batch would be faulted in again while the target is paused. */
    mallopt(M_TRIM_THRESHOLD, KEPT_FREE_MEMORY);
    sampler->images = image_cache_create();
    walker->follower = follower_create(sampler->images, walker->relay, options->stop);
    if (options->origins)
        follower_want_origins(walker->follower);
    walker->crew = crew_create(&(struct crew_options){.stop = options->stop,
                                                      .rate = options->rate,
                                                      .max_overhead = options->max_overhead,
                                                      .news = &walker->news});
    describe_run(sampler, options);
    *result = sampler;
    return NULL;
}

void sampler_destroy(struct sampler *sampler)
{
    if (!sampler)
        return;
    crew_destroy(sampler->walker.crew);
    follower_destroy(sampler->walker.follower);
    relay_destroy(sampler->walker.relay);
    VECTOR_DEINIT(&sampler->walker.founders);
    if (sampler->images)
        image_cache_destroy(sampler->images);
    table_deinit(&sampler->strings);
    free(sampler);
}

/* It inherits a mask that leaves every signal to the caller's thread, faults apart. */
static int start_walker(struct walker *walker, pthread_t *thread)
{
    static const int faults[] = {SIGBUS, SIGSEGV, SIGFPE, SIGILL};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (size_t i = 0; i < ARRAY_LENGTH(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    int failure = pthread_create(thread, NULL, walker_main, walker);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return failure;
}

static struct error *deliver_all(struct sampler *sampler, struct delivery *delivery)
{
    struct error *error = NULL;
    message_list messages = {0};
    do {
        relay_receive(sampler->walker.relay, &messages);
        VECTOR_FOR_EACH (message, &messages)
            error = error_first(error, delivery_handle(delivery, message));
        if (error)
            sampler_finish(sampler, END_INTERRUPTED);
    } while (messages.items[messages.count - 1].type != MESSAGE_LAST);
    VECTOR_DEINIT(&messages);
    return error;
}

struct error *sampler_run(struct sampler *sampler, struct sink *sink)
{
    const struct sampler_options *options = sampler->walker.options;
    pthread_t thread;
    int failure = start_walker(&sampler->walker, &thread);
    if (failure)
        return error_from_errno(failure, "cannot start a thread (see ulimit -u)");
    struct symbolizer *symbolizer = symbolizer_create(
        &(struct symbolizer_options){options->debuginfo_dirs, options->debuginfo_dir_count,
                                     options->debuginfod, &sampler->interrupted});
    struct delivery *delivery = delivery_create(&sampler->run, symbolizer, sink);
    struct error *error = deliver_all(sampler, delivery);
    pthread_join(thread, NULL);
    delivery_destroy(delivery);
    symbolizer_destroy(symbolizer);
    return error_first(error, sampler->walker.failure);
}

void sampler_finish(struct sampler *sampler, enum end_reason reason)
{
    int none = 0;
    if (reason == END_INTERRUPTED)
        sampler->interrupted = true;
    atomic_compare_exchange_strong(&sampler->walker.requested_end, &none, (int)reason + 1);
    if (sampler->walker.has_shot)
        crew_dismiss(sampler->walker.crew);
}

void sampler_suspend(struct sampler *sampler)
{
    crew_suspend(sampler->walker.crew);
}

void sampler_resume(struct sampler *sampler)
{
    crew_resume(sampler->walker.crew);
}
