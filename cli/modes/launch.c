#include "cli/files/paths.h"
#include "cli/launch/preload.h"
#include "cli/launch/startup.h"
#include "cli/modes/every.h"
#include "cli/modes/modes.h"
#include "cli/modes/run.h"
#include "cli/signals/signals.h"
#include "cli/terminal/message.h"
#include "sampler/proc/files.h"
#include "sampler/proc/rank.h"

#include <string.h>
#include <unistd.h>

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

static enum status sample(const struct options *options, const struct sampler_options *targets,
                          struct outputs *outputs)
{
    struct sampler *sampler;
    struct error *error = sampler_create(targets, &sampler);
    if (error) {
        message_error(error);
        message("%s runs on without being sampled", options->command[0]);
        return STATUS_FAILED;
    }
    enum status status = run_sampler(options, sampler, outputs, NULL);
    sampler_destroy(sampler);
    return status;
}

/* A job that has waited in a queue is worth more than its origins or counts, so it runs in any
 * case. */
static void prepare_libraries(const struct options *options, struct lock_segment *segment)
{
    if (options->sampler.origins)
        message_error(preload_origins());
    if (options->count_locks)
        message_error(preload_lock_counts(segment));
}

/* Of the inherited descriptors: stderr, and those that an output goes to. */
static void list_needed_descriptors(const struct options *options, const struct consumer *consumer,
                                    descriptor_list *needed)
{
    VECTOR_PUSH(needed, STDERR_FILENO);
    if (consumer->series ? series_uses_stdout(consumer->series)
                         : outputs_use_stdout(consumer->outputs))
        VECTOR_PUSH(needed, STDOUT_FILENO);
    /* Each snapshot opens its outputs anew. */
    VECTOR_FOR_EACH (path, &options->outputs.words) {
        int fd = consumer->series ? path_descriptor(*path) : -1;
        if (fd >= 0)
            VECTOR_PUSH(needed, fd);
    }
}

static enum status start_and_sample(const struct options *options, const struct launch *launch,
                                    const struct consumer *consumer,
                                    const struct lock_segment *segment)
{
    struct sampler_options targets = options->sampler;
    targets.lock_segment = segment->table ? segment : NULL;
    descriptor_list needed = {0};
    list_needed_descriptors(options, consumer, &needed);
    enum status status =
        message_error(launch_start(launch, &needed, &targets.capture, &targets.launched));
    VECTOR_DEINIT(&needed);
    if (!status) {
        signals_follow_launcher(launch->control);
        status = consumer->series ? series_run(consumer->series, &targets)
                                  : sample(options, &targets, consumer->outputs);
    }
    if (signals_stdout_closed())
        message("sampling ended when %s closed stdout, where the report goes; -o FILE avoids that",
                options->command[0]);
    capture_process_destroy(targets.capture);
    return status;
}

static bool is_in_batch_job(void)
{
    for (char **variable = environ; *variable; variable++)
        if (rank_find_job(&(block){*variable, strlen(*variable) + 1, 0}))
            return true;
    return false;
}

/* A job that has waited in a queue is worth more than its profile. */
static int run_if_in_job(const struct options *options)
{
    if (!is_in_batch_job())
        return STATUS_FAILED;
    struct launch launch;
    message("%s runs without being sampled", options->command[0]);
    launch_init(&launch, options->command);
    launch_execute(&launch, -1);
}

int mode_launch(const struct options *options)
{
    struct launch launch;
    int status;
    if (message_error(proc_check_mount())) /* which the launcher needs too */
        return run_if_in_job(options);
    if (launch_fork(&launch, options->command, &status))
        return status;

    struct consumer consumer;
    status = message_error(consumer_init(&consumer, options));
    if (status) {
        launch_refuse(&launch, status);
        return status;
    }
    /* The launcher then runs the command itself. */
    if (consumer.outputs && outputs_have_failed(consumer.outputs)) {
        consumer_deinit(&consumer);
        return STATUS_FAILED;
    }
    struct lock_segment segment = {0};
    prepare_libraries(options, &segment);
    status = start_and_sample(options, &launch, &consumer, &segment);
    lock_segment_deinit(&segment);
    consumer_deinit(&consumer);
    return status;
}
