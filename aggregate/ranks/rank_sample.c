#include "aggregate/ranks/rank_sample.h"

#include "base/digest.h"
#include "base/text.h"

#include <string.h>

void rank_samples_deinit(struct rank_samples *rank_samples)
{
    VECTOR_DEINIT(&rank_samples->all);
    VECTOR_DEINIT(&rank_samples->positions);
    VECTOR_DEINIT(&rank_samples->threads);
}

static const char *routine_of(const struct observation *seen)
{
    return seen->verdict.site ? seen->verdict.site->communication : NULL;
}

static bool waits_for_gpu(const struct observation *seen)
{
    return seen->verdict.site && seen->verdict.site->gpu &&
           category_awaited(seen->verdict.category, seen->verdict.kind) == AWAITED_GPU;
}

bool observation_works(const struct observation *seen)
{
    enum category category = seen->verdict.category;
    return seen->sample->state == STATE_RUNNING &&
           (category == CATEGORY_USER || category == CATEGORY_SYSCALL);
}

struct place observation_place(const struct observation *seen)
{
    const struct site *site = seen->verdict.site;
    if (!site)
        return (struct place){0};
    const char *call = site->communication ? site->communication : site->gpu;
    /* Beneath a routine, frames come and go. */
    if (call && !site->own)
        return (struct place){.call = call};
    return (struct place){call,
                          site->frame->function,
                          site->frame->file,
                          site->frame->line,
                          site->caller ? site->caller->function : NULL,
                          .program = NULL};
}

char *place_phrase(const struct place *place)
{
    char *text = xstrdup(place->call);
    if (place->function)
        text_append(&text, " from ", place->function);
    if (place->file && place->line) {
        AUTO_FREE char *source = xasprintf("(%s:%u)", text_base_name(place->file), place->line);
        text_append(&text, " ", source);
    }
    return text ? text : xstrdup("an unknown place");
}

/* As gloo's threads do. That caller may be about something else meanwhile. */
static bool waits_for_caller(const struct observation *seen)
{
    const struct thread *thread = seen->sample->thread;
    return routine_of(seen) && thread->tid != thread->process->pid && !seen->verdict.site->own &&
           !seen->verdict.site->mpi;
}

static int lead_priority(const struct observation *seen)
{
    const struct thread *thread = seen->sample->thread;
    bool main = thread->tid == thread->process->pid;
    if (waits_for_caller(seen))
        return 1;
    if (routine_of(seen) || waits_for_gpu(seen))
        return main ? 5 : 4;
    if (observation_works(seen))
        return main ? 5 : 3;
    return main ? 2 : 0;
}

static void add_wait(struct rank_sample *rank_sample, const struct observation *seen)
{
    struct place place = observation_place(seen);
    /* A loop that spins in the program's own code covers several lines. */
    bool spins = !place.call && seen->verdict.site && !seen->verdict.site->index;
    uint64_t words[] = {(uintptr_t)place.call, (uintptr_t)place.function, spins ? 0 : place.line,
                        (uintptr_t)place.caller};
    bool known = seen->sample->callers && (rank_sample->callers || !rank_sample->places);
    rank_sample->callers = known ? rank_sample->callers + seen->sample->callers : 0;
    rank_sample->places += digest_bytes(DIGEST_START, words, sizeof words);
}

static struct rank_sample *find_rank_sample(struct rank_samples *rank_samples,
                                            const struct process *process)
{
    size_t position = *VECTOR_AT(&rank_samples->positions, process->slot);
    if (position >= rank_samples->all.count)
        return NULL;
    struct rank_sample *found = &rank_samples->all.items[position];
    return found->lead->sample->thread->process->slot == process->slot ? found : NULL;
}

static struct rank_sample *rank_sample_of(struct rank_samples *rank_samples,
                                          const struct observation *seen)
{
    const struct process *process = seen->sample->thread->process;
    struct rank_sample *found = find_rank_sample(rank_samples, process);
    if (found)
        return found;
    rank_samples->positions.items[process->slot] = rank_samples->all.count;
    VECTOR_PUSH(&rank_samples->all, (struct rank_sample){.lead = seen});
    return &rank_samples->all.items[rank_samples->all.count - 1];
}

static void add_thread_ranks(struct rank_samples *rank_samples, const struct observed_shot *shot)
{
    rank_samples->threads.count = 0;
    for (size_t i = 0; i < shot->count; i++)
        if (observation_is_thread_rank(shot->observations[i]))
            VECTOR_PUSH(&rank_samples->threads, *shot->observations[i]);
    VECTOR_FOR_EACH (seen, &rank_samples->threads) {
        struct rank_sample rank_sample = {seen, .working = observation_works(seen)};
        seen->process = seen->thread_rank;
        if (routine_of(seen))
            add_wait(&rank_sample, seen);
        VECTOR_PUSH(&rank_samples->all, rank_sample);
    }
}

static void add_children(struct rank_samples *rank_samples, const struct observed_shot *shot)
{
    for (size_t i = 0; i < shot->count; i++) {
        const struct observation *seen = shot->observations[i];
        struct rank_sample *owner =
            seen->owner ? find_rank_sample(rank_samples, seen->owner) : NULL;
        if (owner &&
            (purpose_is_work(seen->purpose) || (seen->verdict.site && seen->verdict.site->loading)))
            owner->child = seen;
    }
}

void rank_samples_take(struct rank_samples *rank_samples, const struct observed_shot *shot)
{
    rank_samples->all.count = 0;
    for (size_t i = 0; i < shot->count; i++) {
        const struct observation *seen = shot->observations[i];
        if (seen->process->rank == NO_RANK)
            continue;
        struct rank_sample *rank_sample = rank_sample_of(rank_samples, seen);
        if (lead_priority(seen) > lead_priority(rank_sample->lead))
            rank_sample->lead = seen;
        rank_sample->working |= observation_works(seen);
        rank_sample->on_gpu |=
            seen->verdict.category == CATEGORY_IDLE && !strcmp(seen->verdict.kind, "nccl");
        if (routine_of(seen) && !waits_for_caller(seen))
            add_wait(rank_sample, seen);
    }
    add_thread_ranks(rank_samples, shot);
    VECTOR_FOR_EACH (rank_sample, &rank_samples->all) {
        const struct observation *lead = rank_sample->lead;
        rank_sample->routine = routine_of(lead);
        if (!rank_sample->places || !rank_sample->routine)
            add_wait(rank_sample, lead);
        rank_sample->on_gpu &= !rank_sample->routine && waits_for_gpu(lead);
        if (rank_sample->on_gpu)
            rank_sample->routine = lead->verdict.site->gpu;
        rank_sample->waiting = rank_sample->routine && !rank_sample->working;
    }
    add_children(rank_samples, shot);
}
