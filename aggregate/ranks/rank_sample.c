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

/* As gloo's threads do. */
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
        return 2;
    if (routine_of(seen) || waits_for_gpu(seen))
        return main ? 5 : 4;
    if (observation_works(seen))
        return main ? 5 : 3;
    return main;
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

/* Nothing tells whose OpenMP team a thread is in, so any that works may do so for this rank. */
static const struct observation *find_teammate(const struct observed_shot *shot,
                                               const struct observation *rank)
{
    for (size_t i = 0; i < shot->count; i++) {
        const struct observation *seen = shot->observations[i];
        if (seen->process == rank->process && !seen->thread_rank && observation_works(seen))
            return seen;
    }
    return NULL;
}

static void add_thread_ranks(struct rank_samples *rank_samples, const struct observed_shot *shot)
{
    rank_samples->threads.count = 0;
    for (size_t i = 0; i < shot->count; i++)
        if (observation_is_thread_rank(shot->observations[i]))
            VECTOR_PUSH(&rank_samples->threads, *shot->observations[i]);
    VECTOR_FOR_EACH (seen, &rank_samples->threads) {
        struct rank_sample rank_sample = {seen, .working = observation_works(seen)};
        if (!routine_of(seen) && !rank_sample.working)
            rank_sample.child = find_teammate(shot, seen);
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

static bool has_script_site(const struct observation *seen)
{
    return seen->verdict.site && seen->verdict.site->frame->language != LANGUAGE_NATIVE;
}

/*
 * A library's thread may wait on behalf of the main one: for a future, or in a backward pass. The
 * routine is then that thread's, and the line the main one's. But that may be about other things.
 */
static void conclude(struct rank_sample *rank_sample)
{
    const struct observation *waiter = rank_sample->lead, *main = rank_sample->main;
    const char *routine = routine_of(waiter);
    rank_sample->on_gpu &= !routine && waits_for_gpu(waiter);
    routine = rank_sample->on_gpu ? waiter->verdict.site->gpu : routine;
    bool awaited = main && main->purpose >= PURPOSE_BARRIER && main->verdict.site &&
                   !main->verdict.site->loading;
    if (main && waits_for_caller(waiter)) {
        rank_sample->lead = main;
        routine = awaited ? routine : NULL;
    } else if (routine && awaited && has_script_site(main) && !has_script_site(waiter)) {
        rank_sample->lead = main;
    }
    rank_sample->routine = routine;
    rank_sample->waiting = routine && !rank_sample->working;
    if (!rank_sample->places || !routine_of(rank_sample->lead))
        add_wait(rank_sample, rank_sample->lead);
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
        if (seen->sample->thread->tid == seen->sample->thread->process->pid)
            rank_sample->main = seen;
        rank_sample->working |= observation_works(seen);
        rank_sample->on_gpu |=
            seen->verdict.category == CATEGORY_IDLE && !strcmp(seen->verdict.kind, "nccl");
        if (routine_of(seen) && !waits_for_caller(seen))
            add_wait(rank_sample, seen);
    }
    add_thread_ranks(rank_samples, shot);
    VECTOR_FOR_EACH (rank_sample, &rank_samples->all)
        conclude(rank_sample);
    add_children(rank_samples, shot);
}
