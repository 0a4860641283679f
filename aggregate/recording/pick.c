#include "aggregate/recording/pick.h"

#include "base/mpi.h"
#include "base/text.h"

#include <string.h>

#define NAMES_LISTED 10

static bool is_rank(const struct process *process)
{
    return process->rank != NO_RANK && !mpi_plumbing(process->name);
}

static bool names_job_better(const struct process *process, const struct process *other)
{
    if (is_rank(process) != is_rank(other))
        return is_rank(process);
    return process->start_ticks < other->start_ticks ||
           (process->start_ticks == other->start_ticks && process->pid < other->pid);
}

const char *job_program(const struct shot *shot)
{
    const struct process *best = NULL;
    for (size_t i = 0; i < shot->count; i++) {
        const struct process *process = shot->samples[i]->thread->process;
        if (!best || names_job_better(process, best))
            best = process;
    }
    return best ? best->name : NULL;
}

static bool is_picked(const struct pick *pick, const struct process *process)
{
    const char *name = job_name(process->job, pick->program);
    return name && strcmp(name, pick->job) == 0;
}

static void forget_warnings(struct pick *pick)
{
    VECTOR_FOR_EACH (warning, &pick->early_warnings)
        free(*warning);
    VECTOR_DEINIT(&pick->early_warnings);
}

static struct error *begin(struct pick *pick)
{
    pick->begun = true;
    pick->runs++;
    TRY(SINK_SEND(pick->next, EVENT_RUN_BEGIN, run, pick->run));
    VECTOR_FOR_EACH (warning, &pick->early_warnings)
        TRY(SINK_SEND(pick->next, EVENT_WARNING, warning, *warning));
    return NULL;
}

static struct error *pass_shot(struct pick *pick, struct shot shot)
{
    if (!pick->program || (!pick->begun && mpi_plumbing(pick->program) == PLUMBING_LAUNCHER))
        pick->program = table_intern(&pick->programs, job_program(&shot));
    pick->samples.count = 0;
    for (size_t i = 0; i < shot.count; i++) {
        const struct process *process = shot.samples[i]->thread->process;
        if (is_picked(pick, process))
            VECTOR_PUSH(&pick->samples, shot.samples[i]);
        else if (!pick->runs)
            table_intern(&pick->names, job_name(process->job, pick->program));
    }
    if (!pick->begun && pick->samples.count)
        TRY(begin(pick));
    shot.samples = pick->samples.items;
    shot.count = pick->samples.count;
    return pick->begun ? SINK_SEND(pick->next, EVENT_SHOT, shot, &shot) : NULL;
}

static bool concerns_job(const struct pick *pick, const struct event *event)
{
    switch (event->type) {
    case EVENT_RESOURCES:
        return is_picked(pick, event->resources->process);
    case EVENT_USAGE:
        return is_picked(pick, event->usage->process);
    case EVENT_READING:
        return is_picked(pick, event->reading->process);
    case EVENT_THREAD_END:
        return is_picked(pick, event->thread->process);
    case EVENT_PROCESS_END:
        return is_picked(pick, event->process);
    default:
        return true;
    }
}

static struct error *accept_event(struct sink *sink, const struct event *event)
{
    struct pick *pick = CONTAINER_OF(sink, struct pick, sink);
    if (event->type == EVENT_SHOT)
        return pass_shot(pick, *event->shot);
    if (event->type == EVENT_RUN_BEGIN) {
        pick->run = event->run;
        pick->program = NULL;
        pick->begun = false;
        forget_warnings(pick);
    }
    if (!pick->begun && event->type == EVENT_WARNING && pick->early_warnings.count < NAMES_LISTED)
        VECTOR_PUSH(&pick->early_warnings, xstrdup(event->warning));
    return pick->begun && concerns_job(pick, event) ? pick->next->accept(pick->next, event) : NULL;
}

void pick_init(struct pick *pick, const char *job, struct sink *next)
{
    *pick = (struct pick){.sink.accept = accept_event, .next = next, .job = job};
}

void pick_deinit(struct pick *pick)
{
    forget_warnings(pick);
    VECTOR_DEINIT(&pick->samples);
    table_deinit(&pick->names);
    table_deinit(&pick->programs);
}

struct error *pick_check(const struct pick *pick)
{
    if (pick->runs)
        return NULL;
    AUTO_FREE char *names = NULL;
    size_t count = 0;
    TABLE_FOR_EACH (void, name, &pick->names)
        if (count++ <= NAMES_LISTED)
            text_append(&names, ", ", count <= NAMES_LISTED ? table_key(name) : "...");
    return error_create(ERROR_NO_TARGET, "the recordings hold no job %s; they hold: %s", pick->job,
                        names ? names : "no sample");
}
