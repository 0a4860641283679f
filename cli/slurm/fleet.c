#include "cli/slurm/fleet.h"

#include "base/clock.h"
#include "base/table.h"
#include "base/text.h"
#include "cli/signals/signals.h"
#include "cli/slurm/wire.h"

#include <poll.h>
#include <string.h>

#define EXITED "Exited with exit code"
#define USUAL_PATIENCE (60 * SECOND)
#define MEMBER_INTERVAL (3 * SECOND) /* a sampler at work sends something at least this often */
#define FAREWELL (2 * SECOND)        /* for srun to end once its tasks have */
#define PARTS 8
#define MOST_STEPS 64
#define MOST_BYTES (1 << 30)

/* One srun. */
struct step {
    struct command command;
    VECTOR(struct fleet_node *) nodes;
    char *complaint; /* srun's first */
    bool abandoned;  /* a node of it has been given up on */
};

struct muster {
    const struct allocation *allocation;
    const struct options *options;
    struct table by_name; /* pointers to the nodes */
    VECTOR(struct step *) steps;
    size_t steps_started, bytes;
    bool finishing;
};

static void settle(struct fleet_node *node, char *failure)
{
    node->settled = true;
    node->failure = failure;
}

static struct error *start_step(struct muster *muster, struct fleet_node *const *nodes,
                                size_t count)
{
    struct step *step = NEW(struct step);
    AUTO_FREE char *names = NULL;
    for (size_t i = 0; i < count; i++) {
        VECTOR_PUSH(&step->nodes, nodes[i]);
        nodes[i]->heard_ns = clock_now();
        nodes[i]->recording.count = 0;
        if (muster->steps_started)
            text_append(&names, ",", nodes[i]->name);
    }
    muster->steps_started++;
    VECTOR_PUSH(&muster->steps, step);
    struct command_line line = {0};
    allocation_command(muster->allocation, muster->options, names, count, &line);
    struct error *error = command_start((const char *const *)line.words.items, &step->command);
    command_line_deinit(&line);
    if (error)
        step->complaint = xstrdup(error->message);
    return error;
}

static void take_line(struct muster *muster, char *text)
{
    struct wire_line line;
    if (!wire_parse(text, &line))
        return;
    struct fleet_node **found = table_find(&muster->by_name, line.node, strlen(line.node));
    struct fleet_node *node = found ? *found : NULL;
    if (!node || node->settled)
        return;
    node->heard_ns = clock_now();
    if (line.kind != WIRE_DATA) {
        node->no_task = line.kind == WIRE_NO_TASK;
        settle(node, line.kind == WIRE_DONE ? NULL : xstrdup(line.payload));
        return;
    }
    VECTOR_RESERVE(&node->recording, node->recording.count + line.size + 1);
    memcpy(node->recording.items + node->recording.count, line.payload, line.size);
    node->recording.count += line.size;
    muster->bytes += line.size;
}

/* srun's word that a task has exited can overtake the task's own, which gives the cause. */
static void note_complaint(struct step *step, const char *line)
{
    bool wanted = !step->complaint || (strstr(step->complaint, EXITED) && !strstr(line, EXITED));
    if (wanted && (strstr(line, "error") || strstr(line, "stackshot"))) {
        free(step->complaint);
        step->complaint = xstrdup(line);
    }
}

static void listen_to(struct muster *muster, struct step *step, const struct pollfd *fds)
{
    if (fds[0].revents)
        command_pipe_read(&step->command.output);
    if (fds[1].revents)
        command_pipe_read(&step->command.errors);
    for (char *line; (line = command_pipe_line(&step->command.output)); free(line))
        take_line(muster, line);
    for (char *line; (line = command_pipe_line(&step->command.errors)); free(line))
        note_complaint(step, line);
}

static void listen_to_all(struct muster *muster)
{
    size_t count = muster->steps.count;
    AUTO_FREE struct pollfd *fds = xcalloc(2 * count, sizeof *fds);
    for (size_t i = 0; i < count; i++) {
        fds[2 * i] = (struct pollfd){muster->steps.items[i]->command.output.fd, POLLIN, 0};
        fds[2 * i + 1] = (struct pollfd){muster->steps.items[i]->command.errors.fd, POLLIN, 0};
    }
    poll(fds, 2 * count, 100);
    for (size_t i = 0; i < count; i++)
        listen_to(muster, muster->steps.items[i], &fds[2 * i]);
}

static void give_up_on_silent(const struct muster *muster, struct step *step)
{
    const struct options *options = muster->options;
    int64_t patience_ns = options->wait_ns ? options->wait_ns : USUAL_PATIENCE,
            now_ns = clock_now();
    int64_t pause_ns = MEMBER_INTERVAL + (int64_t)(2 * SECOND / options->sampler.rate);
    VECTOR_FOR_EACH (each, &step->nodes) {
        struct fleet_node *node = *each;
        if (node->settled ||
            now_ns - node->heard_ns < patience_ns + (node->recording.count ? pause_ns : 0))
            continue;
        AUTO_FREE char *length = duration_text((double)patience_ns / SECOND);
        settle(node, xasprintf("no answer within %s; --wait allows longer", length));
        step->abandoned = true;
    }
}

static char *explain(const struct muster *muster, const struct step *step)
{
    /* A task whose execve fails exits with the errno, and what it says can be lost. */
    if (step->complaint &&
        (strstr(step->complaint, "execve") || text_ends_with(step->complaint, EXITED " 2")))
        return xasprintf("cannot run %s there; put stackshot on a file system that the nodes share",
                         muster->allocation->program);
    return xstrdup(step->complaint ? step->complaint : "its sampler ended early");
}

/*
 * One node that cannot be reached makes srun give up the whole step. The nodes that were left
 * without a result are tried again in ever smaller groups, until the culprit stands alone.
 */
static void retry_or_fail(struct muster *muster, struct step *step)
{
    size_t count = 0, total = step->nodes.count;
    VECTOR_FOR_EACH (node, &step->nodes)
        if (!(*node)->settled)
            step->nodes.items[count++] = *node;
    bool aborted = count == total || (step->complaint && strstr(step->complaint, "launch"));
    if (aborted && total > 1 && !muster->finishing && muster->steps_started + PARTS <= MOST_STEPS) {
        size_t parts = count < PARTS ? count : PARTS;
        for (size_t i = 0; i < parts; i++) {
            size_t first = count * i / parts, end = count * (i + 1) / parts;
            error_destroy(start_step(muster, step->nodes.items + first, end - first));
        }
        return;
    }
    for (size_t i = 0; i < count; i++)
        settle(step->nodes.items[i], explain(muster, step));
}

static bool is_over(const struct step *step)
{
    if (step->command.output.fd < 0 && step->command.errors.fd < 0)
        return true;
    VECTOR_FOR_EACH (node, &step->nodes)
        if (!(*node)->settled)
            return false;
    return true;
}

static void end_step(struct step *step)
{
    if (step->abandoned)
        command_cancel(&step->command);
    command_end(&step->command, clock_now() + FAREWELL);
}

static void step_destroy(struct step *step)
{
    VECTOR_DEINIT(&step->nodes);
    free(step->complaint);
    free(step);
}

static void tend_steps(struct muster *muster)
{
    muster->finishing |= signals_interruption() || muster->bytes > MOST_BYTES;
    for (size_t i = muster->steps.count; i-- > 0;) {
        struct step *step = muster->steps.items[i];
        /* The samplers finish when their input ends. */
        if (muster->finishing)
            command_close_input(&step->command);
        give_up_on_silent(muster, step);
        if (!is_over(step))
            continue;
        muster->steps.items[i] = muster->steps.items[--muster->steps.count];
        end_step(step);
        retry_or_fail(muster, step);
        step_destroy(step);
    }
}

struct error *fleet_gather(struct fleet *fleet, const struct allocation *allocation,
                           const struct options *options)
{
    size_t count = allocation->nodes.words.count;
    *fleet = (struct fleet){.nodes = xcalloc(count, sizeof *fleet->nodes), .count = count};
    struct muster muster = {.allocation = allocation, .options = options};
    AUTO_FREE struct fleet_node **all = xcalloc(count, sizeof *all);
    for (size_t i = 0; i < count; i++) {
        const char *name = fleet->nodes[i].name = allocation->nodes.words.items[i];
        all[i] = &fleet->nodes[i];
        memcpy(table_get(&muster.by_name, name, strlen(name), sizeof *all, NULL), &all[i],
               sizeof *all);
    }
    struct error *error = start_step(&muster, all, count);
    muster.finishing = error;
    while (muster.steps.count) {
        listen_to_all(&muster);
        tend_steps(&muster);
    }
    fleet->cut_short = muster.bytes > MOST_BYTES;
    VECTOR_DEINIT(&muster.steps);
    table_deinit(&muster.by_name);
    return error;
}

void fleet_deinit(struct fleet *fleet)
{
    for (size_t i = 0; i < fleet->count; i++) {
        VECTOR_DEINIT(&fleet->nodes[i].recording);
        free(fleet->nodes[i].failure);
    }
    free(fleet->nodes);
}
