/* --job from the login node: gathers a recording from each node, and reports on them together. */
#include "aggregate/recording/recording.h"
#include "base/text.h"
#include "cli/files/last_run.h"
#include "cli/files/prune.h"
#include "cli/modes/conclude.h"
#include "cli/modes/modes.h"
#include "cli/signals/signals.h"
#include "cli/slurm/fleet.h"
#include "cli/terminal/message.h"

#include <string.h>
#include <unistd.h>

#define NODES_NAMED 20

struct merger {
    struct sink sink;
    struct outputs *outputs;
    struct last_run_keeper *keeper;
    char *warning; /* goes into the first run, so that a recording keeps it */
    uint64_t shots;
};

static struct error *distribute(struct sink *sink, const struct event *event)
{
    struct merger *merger = CONTAINER_OF(sink, struct merger, sink);
    struct sink *outputs = outputs_sink(merger->outputs);
    merger->shots += event->type == EVENT_SHOT;
    last_run_keep(merger->keeper, event);
    TRY(outputs->accept(outputs, event));
    if (event->type != EVENT_RUN_BEGIN || !merger->warning)
        return NULL;
    AUTO_FREE char *warning = merger->warning;
    merger->warning = NULL;
    return SINK_SEND(sink, EVENT_WARNING, warning, warning);
}

/* Names the nodes that failed for that reason, or for any if it is NULL. */
static char *name_nodes(const struct fleet *fleet, const char *failure, size_t *count)
{
    char *names = NULL;
    *count = 0;
    for (size_t i = 0; i < fleet->count; i++) {
        const struct fleet_node *node = &fleet->nodes[i];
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

static void tell_of_failures(const struct fleet *fleet)
{
    struct table told = {0};
    for (size_t i = 0; i < fleet->count; i++) {
        const char *failure = fleet->nodes[i].failure;
        bool new = false;
        if (failure)
            table_get(&told, failure, strlen(failure), 0, &new);
        size_t count;
        AUTO_FREE char *names = new ? name_nodes(fleet, failure, &count) : NULL;
        if (names)
            message("%s: %s", names, failure);
    }
    table_deinit(&told);
    if (fleet->cut_short)
        message("stopped early: the recordings had filled 1 GiB; for long runs, see --every");
}

static char *warn_of_gaps(const struct fleet *fleet)
{
    size_t count;
    AUTO_FREE char *names = name_nodes(fleet, NULL, &count);
    if (!names)
        return NULL;
    AUTO_FREE char *text = xasprintf("%zu of the job's %zu nodes gave no recording, or only a part "
                                     "of one: %s",
                                     count, fleet->count, names);
    return text_clean(text);
}

static struct error *merge(const struct fleet *fleet, struct merger *merger)
{
    for (size_t i = 0; i < fleet->count; i++) {
        const struct fleet_node *node = &fleet->nodes[i];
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

static enum status without_shots(const struct fleet *fleet)
{
    for (size_t i = 0; i < fleet->count; i++)
        if (!fleet->nodes[i].no_task)
            return message_error(error_create(ERROR_FAILED, "no node of the job was sampled"));
    return STATUS_NO_TARGET;
}

static enum status report_on(const struct options *options, const struct fleet *fleet,
                             struct outputs *outputs)
{
    tell_of_failures(fleet);
    struct merger merger = {.sink.accept = distribute,
                            .outputs = outputs,
                            .keeper = last_run_keeper_create(outputs_recording(outputs)),
                            .warning = warn_of_gaps(fleet)};
    enum status status = message_error(merge(fleet, &merger));
    if (!status)
        status = merger.shots ? conclude(options, outputs) : without_shots(fleet);
    last_run_finish(merger.keeper, merger.shots ? outputs_recording(outputs) : NULL);
    last_run_keeper_destroy(merger.keeper);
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
    struct fleet fleet;
    enum status status = message_error(fleet_gather(&fleet, allocation, options));
    if (!status)
        status = report_on(options, &fleet, outputs);
    fleet_deinit(&fleet);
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
        error ? conclude_refused(options, error) : sample(options, &allocation, outputs);
    allocation_deinit(&allocation);
    outputs_destroy(outputs);
    return status;
}
