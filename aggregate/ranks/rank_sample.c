#include "aggregate/ranks/rank_sample.h"

#include "base/digest.h"
#include "base/text.h"

void rank_samples_deinit(struct rank_samples *rank_samples)
{
    VECTOR_DEINIT(&rank_samples->all);
    VECTOR_DEINIT(&rank_samples->positions);
}

static const char *routine_of(const struct observation *seen)
{
    return seen->verdict.site ? seen->verdict.site->mpi : NULL;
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
    /* Beneath an MPI routine, frames come and go. */
    if (site->mpi && !site->own)
        return (struct place){.call = site->mpi};
    return (struct place){site->mpi,
                          site->frame->function,
                          site->frame->file,
                          site->frame->line,
                          site->caller ? site->caller->function : NULL,
                          NULL};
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

static int lead_priority(const struct observation *seen)
{
    const struct thread *thread = seen->sample->thread;
    bool main = thread->tid == thread->process->pid;
    if (routine_of(seen))
        return main ? 4 : 3;
    if (observation_works(seen))
        return main ? 4 : 2;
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

static struct rank_sample *rank_sample_of(struct rank_samples *rank_samples,
                                          const struct observation *seen)
{
    size_t *position = VECTOR_AT(&rank_samples->positions, seen->sample->thread->process->slot);
    if (*position >= rank_samples->all.count ||
        rank_samples->all.items[*position].lead->process != seen->process) {
        *position = rank_samples->all.count;
        VECTOR_PUSH(&rank_samples->all, (struct rank_sample){.lead = seen});
    }
    return &rank_samples->all.items[*position];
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
        if (routine_of(seen))
            add_wait(rank_sample, seen);
    }
    VECTOR_FOR_EACH (rank_sample, &rank_samples->all) {
        rank_sample->mpi = routine_of(rank_sample->lead);
        rank_sample->waiting = rank_sample->mpi && !rank_sample->working;
        if (!rank_sample->mpi)
            add_wait(rank_sample, rank_sample->lead);
    }
}
