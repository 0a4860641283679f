#include "sampler/sampler.h"

#include "base/clock.h"
#include "base/limits.h"
#include "base/text.h"
#include "sampler/counts/stage.h"
#include "sampler/pipeline/symbolize.h"
#include "sampler/pipeline/unwinder_thread.h"
#include "sampler/proc/descriptor_limit.h"
#include "sampler/proc/family.h"
#include "sampler/ptrace/ptrace.h"
#include "sampler/target/access.h"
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
    struct unwinder_thread unwinder;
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
static struct error *add_by_search(struct unwinder_thread *unwinder, const char *name,
                                   const char *job)
{
    pid_list named = {0};
    family_find_wanted(name, job, &named);
    struct error *refusal = NULL;
    VECTOR_FOR_EACH (pid, &named) {
        struct error *error = add_by_pid(*pid, &unwinder->roots);
        if (error && error->code == ERROR_NO_TARGET)
            error_destroy(error);
        else
            refusal = error_first(refusal, error);
    }
    VECTOR_DEINIT(&named);
    if (!unwinder->roots.count)
        return refusal ? refusal : none_found(name, job);
    if (refusal)
        queue_warn(unwinder->queue, xstrdup(refusal->message));
    error_destroy(refusal);
    return NULL;
}

static struct error *add_all(struct unwinder_thread *unwinder)
{
    unwinder->host = host_search_create();
    host_search_find_new(unwinder->host, &unwinder->roots);
    if (unwinder->roots.count)
        return NULL;
    AUTO_FREE char *refusals = host_search_refusals(unwinder->host);
    return error_create(refusals ? ERROR_DENIED : ERROR_NO_TARGET, "%s",
                        refusals ? refusals : "this host has no process but stackshot");
}

static struct error *find_roots(struct unwinder_thread *unwinder)
{
    const struct sampler_options *options = unwinder->options;
    if (options->all)
        return add_all(unwinder);
    for (size_t i = 0; i < options->pid_count; i++)
        TRY(add_by_pid(options->pids[i], &unwinder->roots));
    if (options->name || options->job)
        TRY(add_by_search(unwinder, options->name, options->job));
    if (!options->launched)
        return NULL;
    /* A command may end before it is looked at, which makes an empty run and no error. */
    struct error *error = add_by_pid(options->launched, &unwinder->roots);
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
                                .priority = sampler->unwinder.capture.status.priority,
                                .cpus = sampler->unwinder.capture.status.cpus};
}

struct error *sampler_create(const struct sampler_options *options, struct sampler **result)
{
    TRY(proc_check_mount());
    TRY(unwind_self_test());
    if (options->stop != STOP_NONE)
        TRY(ptrace_check_kernel());
    TRY(descriptor_limit_reserve(&(long){0}));
    struct sampler *sampler = NEW(struct sampler);
    struct unwinder_thread *unwinder = &sampler->unwinder;
    unwinder->options = options;
    unwinder->queue = queue_create();
    struct error *error = find_roots(unwinder);
    if (!error)
        error = capture_client_init(
            &unwinder->capture, options->capture,
            &(struct run_request){options->stop, options->rate, options->max_overhead,
                                  options->children, getpid(), options->launched ? getppid() : 0});
    if (error) {
        sampler_destroy(sampler);
        return error;
    }
    /* Pages given back after each batch would be faulted in again for the next. */
    mallopt(M_TRIM_THRESHOLD, KEPT_FREE_MEMORY);
    unwinder->tracker = tracker_create(options, unwinder->queue, &unwinder->capture.requests);
    describe_run(sampler, options);
    *result = sampler;
    return NULL;
}

void sampler_destroy(struct sampler *sampler)
{
    if (!sampler)
        return;
    capture_client_deinit(&sampler->unwinder.capture);
    tracker_destroy(sampler->unwinder.tracker);
    queue_destroy(sampler->unwinder.queue);
    VECTOR_DEINIT(&sampler->unwinder.roots);
    host_search_destroy(sampler->unwinder.host);
    table_deinit(&sampler->strings);
    free(sampler);
}

/* It inherits a mask that leaves every signal to the caller's thread, faults apart. */
static int start_unwinder(struct unwinder_thread *unwinder, pthread_t *thread)
{
    static const int faults[] = {SIGBUS, SIGSEGV, SIGFPE, SIGILL};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (size_t i = 0; i < ARRAY_LENGTH(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    int failure = pthread_create(thread, NULL, unwinder_thread_main, unwinder);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return failure;
}

static struct error *symbolize_all(struct sampler *sampler, struct symbolize_stage *stage)
{
    struct error *error = NULL;
    message_list messages = {0};
    do {
        queue_receive(sampler->unwinder.queue, &messages);
        VECTOR_FOR_EACH (message, &messages)
            error = error_first(error, symbolize_take(stage, message));
        if (error)
            sampler_finish(sampler, END_INTERRUPTED);
    } while (messages.items[messages.count - 1].type != MESSAGE_LAST);
    VECTOR_DEINIT(&messages);
    return error;
}

struct error *sampler_run(struct sampler *sampler, struct sink *sink)
{
    const struct sampler_options *options = sampler->unwinder.options;
    pthread_t thread;
    int failure = start_unwinder(&sampler->unwinder, &thread);
    if (failure)
        return error_from_errno(failure, "cannot start a thread (see ulimit -u)");
    struct symbolizer *symbolizer = symbolizer_create(
        &(struct symbolizer_options){options->debuginfo_dirs, options->debuginfo_dir_count,
                                     options->debuginfod, &sampler->interrupted});
    struct count_stage counts = {0};
    if (options->lock_segment) {
        count_stage_init(&counts, options->lock_segment, tracker_images(sampler->unwinder.tracker),
                         symbolizer, sink);
        sink = &counts.sink;
    }
    struct symbolize_stage *stage = symbolize_create(&sampler->run, symbolizer, sink);
    struct error *error = symbolize_all(sampler, stage);
    pthread_join(thread, NULL);
    symbolize_destroy(stage);
    count_stage_deinit(&counts);
    symbolizer_destroy(symbolizer);
    error = error_first(error, sampler->unwinder.capture.failure);
    sampler->unwinder.capture.failure = NULL;
    return error;
}

void sampler_finish(struct sampler *sampler, enum end_reason reason)
{
    int none = 0;
    if (reason == END_INTERRUPTED)
        sampler->interrupted = true;
    atomic_compare_exchange_strong(&sampler->unwinder.requested_end, &none, (int)reason + 1);
    if (sampler->unwinder.has_shot)
        capture_client_finish(&sampler->unwinder.capture);
}

void sampler_suspend(struct sampler *sampler)
{
    capture_client_set_suspended(&sampler->unwinder.capture, true);
}

void sampler_resume(struct sampler *sampler)
{
    capture_client_set_suspended(&sampler->unwinder.capture, false);
}
