#include "cli/slurm/remote_samplers.h"

#include "base/clock.h"
#include "base/table.h"
#include "base/text.h"
#include "cli/signals/signals.h"
#include "cli/slurm/wire.h"

#include <poll.h>
#include <string.h>

#define EXITED "Exited with exit code"
#define DEFAULT_TIMEOUT (60 * SECOND)
#define MEMBER_INTERVAL (3 * SECOND) /* a sampler at work sends something at least this often */
#define EXIT_TIMEOUT (2 * SECOND)    /* for srun to end once its tasks have */
#define PARTS 8
#define MOST_STEPS 64
#define MOST_BYTES (1 << 30)

/* One srun. */
struct step {
    struct command command;
    const struct component *component;
    VECTOR(struct remote_node *) nodes;
    char *error_line; /* srun's first */
    bool abandoned;   /* a node of it has been given up on */
};

struct collector {
    const struct allocation *allocation;
    const struct options *options;
    struct table by_name; /* pointers to the nodes */
    VECTOR(struct step *) steps;
    size_t steps_started, bytes;
    bool finishing;
};

static void finish_node(struct remote_node *node, char *failure)
{
    node->finished = true;
    node->failure = failure;
}

static struct error *start_step(struct collector *collector, const struct component *component,
                                struct remote_node *const *nodes, size_t count)
{
    struct step *step = NEW(struct step);
    step->component = component;
    AUTO_FREE char *names = NULL;
    for (size_t i = 0; i < count; i++) {
        VECTOR_PUSH(&step->nodes, nodes[i]);
        nodes[i]->last_output_ns = clock_now();
        nodes[i]->recording.count = 0;
        if (!component->whole || count < component->end - component->first)
            text_append(&names, ",", nodes[i]->name);
    }
    collector->steps_started++;
    VECTOR_PUSH(&collector->steps, step);
    struct command_line line = {0};
    allocation_command(collector->allocation, component, collector->options, names, count, &line);
    struct error *error = command_start((const char *const *)line.words.items, &step->command);
    command_line_deinit(&line);
    if (error)
        step->error_line = xstrdup(error->message);
    return error;
}

static void take_line(struct collector *collector, char *text)
{
    struct wire_line line;
    if (!wire_parse(text, &line))
        return;
    struct remote_node **found = table_find(&collector->by_name, line.node, strlen(line.node));
    struct remote_node *node = found ? *found : NULL;
    if (!node || node->finished)
        return;
    node->last_output_ns = clock_now();
    if (line.kind != WIRE_DATA) {
        node->no_task = line.kind == WIRE_NO_TASK;
        finish_node(node, line.kind == WIRE_DONE ? NULL : xstrdup(line.payload));
        return;
    }
    VECTOR_RESERVE(&node->recording, node->recording.count + line.size + 1);
    memcpy(node->recording.items + node->recording.count, line.payload, line.size);
    node->recording.count += line.size;
    collector->bytes += line.size;
}

/* srun's word that a task has exited can overtake the task's own, which gives the cause. */
static void note_error_line(struct step *step, const char *line)
{
    bool wanted = !step->error_line || (strstr(step->error_line, EXITED) && !strstr(line, EXITED));
    if (wanted && (strstr(line, "error") || strstr(line, "stackshot"))) {
        free(step->error_line);
        step->error_line = xstrdup(line);
    }
}

static void read_step(struct collector *collector, struct step *step, const struct pollfd *fds)
{
    if (fds[0].revents)
        command_pipe_read(&step->command.output);
    if (fds[1].revents)
        command_pipe_read(&step->command.errors);
    for (char *line; (line = command_pipe_line(&step->command.output)); free(line))
        take_line(collector, line);
    for (char *line; (line = command_pipe_line(&step->command.errors)); free(line))
        note_error_line(step, line);
}

static void poll_steps(struct collector *collector)
{
    size_t count = collector->steps.count;
    AUTO_FREE struct pollfd *fds = xcalloc(2 * count, sizeof *fds);
    for (size_t i = 0; i < count; i++) {
        fds[2 * i] = (struct pollfd){collector->steps.items[i]->command.output.fd, POLLIN, 0};
        fds[2 * i + 1] = (struct pollfd){collector->steps.items[i]->command.errors.fd, POLLIN, 0};
    }
    poll(fds, 2 * count, 100);
    for (size_t i = 0; i < count; i++)
        read_step(collector, collector->steps.items[i], &fds[2 * i]);
}

static void give_up_on_silent(const struct collector *collector, struct step *step)
{
    const struct options *options = collector->options;
    int64_t timeout_ns = options->wait_ns ? options->wait_ns : DEFAULT_TIMEOUT,
            now_ns = clock_now();
    int64_t pause_ns = MEMBER_INTERVAL + (int64_t)(2 * SECOND / options->sampler.rate);
    VECTOR_FOR_EACH (each, &step->nodes) {
        struct remote_node *node = *each;
        if (node->finished ||
            now_ns - node->last_output_ns < timeout_ns + (node->recording.count ? pause_ns : 0))
            continue;
        AUTO_FREE char *length = duration_text((double)timeout_ns / SECOND);
        finish_node(node, xasprintf("no answer within %s; --wait allows longer", length));
        step->abandoned = true;
    }
}

static char *explain(const struct collector *collector, const struct step *step)
{
    /* A task whose execve fails exits with the errno, and what it says can be lost. */
    if (step->error_line &&
        (strstr(step->error_line, "execve") || text_ends_with(step->error_line, EXITED " 2")))
        return xasprintf("cannot run %s there; put stackshot on a file system that the nodes share",
                         collector->allocation->program);
    return xstrdup(step->error_line ? step->error_line : "its sampler ended early");
}

/*
 * One node that cannot be reached makes srun give up the whole step. The nodes that were left
 * without a result are tried again in ever smaller groups, until the failing node is alone in one.
 */
static void retry_or_fail(struct collector *collector, struct step *step)
{
    size_t count = 0, total = step->nodes.count;
    VECTOR_FOR_EACH (node, &step->nodes)
        if (!(*node)->finished)
            step->nodes.items[count++] = *node;
    bool aborted = count == total || (step->error_line && strstr(step->error_line, "launch"));
    if (aborted && total > 1 && !collector->finishing &&
        collector->steps_started + PARTS <= MOST_STEPS) {
        size_t parts = count < PARTS ? count : PARTS;
        for (size_t i = 0; i < parts; i++) {
            size_t first = count * i / parts, end = count * (i + 1) / parts;
            error_destroy(
                start_step(collector, step->component, step->nodes.items + first, end - first));
        }
        return;
    }
    for (size_t i = 0; i < count; i++)
        finish_node(step->nodes.items[i], explain(collector, step));
}

static bool is_over(const struct step *step)
{
    if (step->command.output.fd < 0 && step->command.errors.fd < 0)
        return true;
    VECTOR_FOR_EACH (node, &step->nodes)
        if (!(*node)->finished)
            return false;
    return true;
}

static void end_step(struct step *step)
{
    if (step->abandoned)
        command_cancel(&step->command);
    command_end(&step->command, clock_now() + EXIT_TIMEOUT);
}

static void step_destroy(struct step *step)
{
    VECTOR_DEINIT(&step->nodes);
    free(step->error_line);
    free(step);
}

static void check_steps(struct collector *collector)
{
    collector->finishing |= signals_interruption() || collector->bytes > MOST_BYTES;
    for (size_t i = collector->steps.count; i-- > 0;) {
        struct step *step = collector->steps.items[i];
        /* The samplers finish when their input ends. */
        if (collector->finishing)
            command_close_input(&step->command);
        give_up_on_silent(collector, step);
        if (!is_over(step))
            continue;
        collector->steps.items[i] = collector->steps.items[--collector->steps.count];
        end_step(step);
        retry_or_fail(collector, step);
        step_destroy(step);
    }
}

struct error *remote_samplers_run(struct remote_samplers *samplers,
                                  const struct allocation *allocation,
                                  const struct options *options)
{
    size_t count = allocation->nodes.words.count;
    *samplers =
        (struct remote_samplers){.nodes = xcalloc(count, sizeof *samplers->nodes), .count = count};
    struct collector collector = {.allocation = allocation, .options = options};
    AUTO_FREE struct remote_node **all = xcalloc(count, sizeof *all);
    for (size_t i = 0; i < count; i++) {
        const char *name = samplers->nodes[i].name = allocation->nodes.words.items[i];
        all[i] = &samplers->nodes[i];
        memcpy(table_get(&collector.by_name, name, strlen(name), sizeof *all, NULL), &all[i],
               sizeof *all);
    }
    struct error *error = NULL;
    VECTOR_FOR_EACH (part, &allocation->components)
        if (!error)
            error = start_step(&collector, part, all + part->first, part->end - part->first);
    collector.finishing = error;
    while (collector.steps.count) {
        poll_steps(&collector);
        check_steps(&collector);
    }
    samplers->cut_short = collector.bytes > MOST_BYTES;
    VECTOR_DEINIT(&collector.steps);
    table_deinit(&collector.by_name);
    return error;
}

void remote_samplers_deinit(struct remote_samplers *samplers)
{
    for (size_t i = 0; i < samplers->count; i++) {
        VECTOR_DEINIT(&samplers->nodes[i].recording);
        free(samplers->nodes[i].failure);
    }
    free(samplers->nodes);
}
