#include "cli/launch/launch.h"
#include "cli/modes/every.h"
#include "cli/modes/modes.h"
#include "cli/modes/run.h"
#include "cli/signals/signals.h"
#include "cli/terminal/message.h"
#include "sampler/descriptors/preload.h"

#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* For mode_out_of_memory, which can be given no argument. */
static struct launch *running;

/* One of the two is NULL. */
struct consumer {
    struct outputs *outputs;
    struct series *series;
};

static struct error *consumer_init(struct consumer *consumer, const struct options *options)
{
    *consumer = (struct consumer){0};
    return options->every_ns ? series_create(options, &consumer->series)
                             : outputs_create(options, &(struct inputs){0}, &consumer->outputs);
}

static void consumer_deinit(struct consumer *consumer)
{
    outputs_destroy(consumer->outputs);
    series_destroy(consumer->series);
}

static enum status sample(const struct options *options, struct launch *launch,
                          struct outputs *outputs)
{
    struct sampler_options wishes = options->sampler;
    wishes.launched = launch_pid(launch);
    struct sampler *sampler;
    struct error *error = sampler_create(&wishes, &sampler);
    if (error) {
        message_error(error);
        message("%s runs on without being sampled", options->command[0]);
        return STATUS_FAILED;
    }
    enum status status = run_sampler(options, sampler, outputs, NULL);
    sampler_destroy(sampler);
    return status;
}

/* A job that has waited in a queue is worth more than its origins, so it runs in any case. */
static void prepare_origins(const struct options *options)
{
    if (options->sampler.origins)
        message_error(preload_origins());
}

static int await_command(struct launch *launch)
{
    int status = launch_wait(launch);
    return WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
}

/* Ends `consumer` before the wait, so that its readers need not wait too. */
static int launch_and_wait(const struct options *options, struct forwarder *forwarder,
                           struct consumer *consumer)
{
    int status = -signals_interruption();
    struct error *error = status ? NULL : launch_create(options->command, &status, &running);
    if (!running) {
        message_error(error);
        consumer_deinit(consumer);
        return status;
    }
    forwarder_introduce(forwarder, launch_pid(running));
    enum status ours = consumer->series ? series_run(consumer->series, launch_pid(running))
                                        : sample(options, running, consumer->outputs);
    consumer_deinit(consumer);
    status = await_command(running);
    launch_destroy(running);
    running = NULL;
    return !status && (ours == STATUS_THRESHOLD || ours == STATUS_HANG) ? (int)ours : status;
}

int mode_launch(const struct options *options)
{
    /* First, so that the witness holds no output open. */
    struct forwarder forwarder;
    forwarder_init(&forwarder);
    struct consumer consumer;
    int status = message_error(consumer_init(&consumer, options));
    if (!status) {
        prepare_origins(options);
        signals_catch(&forwarder);
        status = launch_and_wait(options, &forwarder, &consumer);
        signals_forget_forwarder();
    }
    forwarder_deinit(&forwarder);
    return status;
}

void mode_out_of_memory(void)
{
    fputs("stackshot: out of memory; raise its limit, or take fewer shots or targets\n", stderr);
    /* One of the sampler's threads may be holding a target, and only exiting lets go of that. */
    if (!running || syscall(SYS_gettid) != getpid())
        _exit(STATUS_FAILED);
    signals_abandon_sampler();
    int status = await_command(running);
    if (status < 0)
        signals_die(-status);
    _exit(status);
}
