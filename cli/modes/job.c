/* --job from the login node: gathers a recording from each node, and reports on them together. */
#include "aggregate/recording/recording.h"
#include "base/text.h"
#include "cli/files/last_run.h"
#include "cli/files/prune.h"
#include "cli/modes/finish.h"
#include "cli/modes/modes.h"
#include "cli/signals/signals.h"
#include "cli/slurm/remote_samplers.h"
#include "cli/terminal/message.h"

#include <string.h>
#include <unistd.h>

#define NODES_NAMED 20

struct merger {
    struct sink sink;
    struct outputs *outputs;
    struct last_run_writer *last_run;
    char *warning; /* goes into the first run, so that a recording keeps it */
    uint64_t shots;
};

static struct error *distribute(struct sink *sink, const struct event *event)
{
    struct merger *merger = CONTAINER_OF(sink, struct merger, sink);
    struct sink *outputs = outputs_sink(merger->outputs);
    merger->shots += event->type == EVENT_SHOT;
    last_run_write(merger->last_run, event);
    TRY(outputs->accept(outputs, event));
    if (event->type != EVENT_RUN_BEGIN || !merger->warning)
        return NULL;
    AUTO_FREE char *warning = merger->warning;
    merger->warning = NULL;
    return SINK_SEND(sink, EVENT_WARNING, warning, warning);
}

/* Names the nodes that failed for that reason, or for any if it is NULL. */
static char *name_nodes(const struct remote_samplers *samplers, const char *failure, size_t *count)
{
    char *names = NULL;
    *count = 0;
    for (size_t i = 0; i < samplers->count; i++) {
        const struct remote_node *node = &samplers->nodes[i];
        if (node->failure && (!failure || strcmp(node->failure, failure) == 0) &&
            ++*count <= NODES_NAMED)
            text_append(&names, ", ", node->name);
    }
    if (*count > NODES_NAMED) {
        AUTO_FREE char *rest = xasprintf("%zu more", *count - NODES_NAMED);
        text_append(&names, " and ", rest);
    }
    return names;
}

static void tell_of_failures(const struct remote_samplers *samplers)
{
    struct table told = {0};
    for (size_t i = 0; i < samplers->count; i++) {
        const char *failure = samplers->nodes[i].failure;
        bool new = false;
        if (failure)
            table_get(&told, failure, strlen(failure), 0, &new);
        size_t count;
        AUTO_FREE char *names = new ? name_nodes(samplers, failure, &count) : NULL;
        if (names)
            message("%s: %s", names, failure);
    }
    table_deinit(&told);
    if (samplers->cut_short)
        message("stopped early: the recordings had filled 1 GiB; for long runs, see --every");
}

static char *warn_of_gaps(const struct remote_samplers *samplers)
{
    size_t count;
    AUTO_FREE char *names = name_nodes(samplers, NULL, &count);
    if (!names)
        return NULL;
    AUTO_FREE char *text = xasprintf("%zu of the job's %zu nodes gave no recording, or only a part "
                                     "of one: %s",
                                     count, samplers->count, names);
    return text_clean(text);
}

static struct error *merge(const struct remote_samplers *samplers, struct merger *merger)
{
    for (size_t i = 0; i < samplers->count; i++) {
        const struct remote_node *node = &samplers->nodes[i];
        if (!node->recording.count)
            continue;
        AUTO_FREE char *label = xasprintf("the recording from %s", node->name);
        struct error *error = recording_read_after(node->recording.items, node->recording.count, -1,
                                                   label, &merger->sink);
        if (error && error->code != ERROR_FORMAT)
            return error;
        message_error(error);
    }
    return NULL;
}

static enum status without_shots(const struct remote_samplers *samplers)
{
    for (size_t i = 0; i < samplers->count; i++)
        if (!samplers->nodes[i].no_task)
            return message_error(error_create(ERROR_FAILED, "no node of the job was sampled"));
    return STATUS_NO_TARGET;
}

static enum status report_on(const struct options *options, const struct remote_samplers *samplers,
                             struct outputs *outputs)
{
    tell_of_failures(samplers);
    struct merger merger = {.sink.accept = distribute,
                            .outputs = outputs,
                            .last_run = last_run_writer_create(outputs_recording(outputs)),
                            .warning = warn_of_gaps(samplers)};
    enum status status = message_error(merge(samplers, &merger));
    if (!status)
        status = merger.shots ? finish_run(options, outputs) : without_shots(samplers);
    last_run_finish(merger.last_run, merger.shots ? outputs_recording(outputs) : NULL);
    last_run_writer_destroy(merger.last_run);
    free(merger.warning);
    if (merger.shots)
        prune_outputs(options);
    return status;
}

static enum status sample(const struct options *options, const struct allocation *allocation,
                          struct outputs *outputs)
{
    size_t count = allocation->nodes.words.count;
    if (!options->quiet && isatty(STDERR_FILENO))
        message("sampling job %s on %zu node%s", allocation->id, count, count == 1 ? "" : "s");
    struct remote_samplers samplers;
    enum status status = message_error(remote_samplers_run(&samplers, allocation, options));
    if (!status)
        status = report_on(options, &samplers, outputs);
    remote_samplers_deinit(&samplers);
    return status;
}

int mode_job(const struct options *options)
{
    struct outputs *outputs;
    struct error *error = outputs_create(options, &(struct inputs){0}, &outputs);
    if (error)
        return message_error(error);
    signals_catch();
    struct allocation allocation;
    error = allocation_init(&allocation, options->job);
    enum status status =
        error ? finish_refused(options, error) : sample(options, &allocation, outputs);
    allocation_deinit(&allocation);
    outputs_destroy(outputs);
    return status;
}
