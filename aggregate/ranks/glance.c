#include "aggregate/ranks/glance.h"

#include "base/digest.h"
#include "base/text.h"

void glances_deinit(struct glances *glances)
{
    VECTOR_DEINIT(&glances->all);
    VECTOR_DEINIT(&glances->positions);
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
    return (struct place){site->mpi, site->frame->function, site->frame->file, site->frame->line,
                          site->caller ? site->caller->function : NULL};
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

static int standing(const struct observation *seen)
{
    const struct thread *thread = seen->sample->thread;
    bool main = thread->tid == thread->process->pid;
    if (routine_of(seen))
        return main ? 4 : 3;
    if (observation_works(seen))
        return main ? 4 : 2;
    return main;
}

static void add_wait(struct glance *glance, const struct observation *seen)
{
    struct place place = observation_place(seen);
    /* A loop that spins in the program's own code covers several lines. */
    bool spins = !place.call && seen->verdict.site && !seen->verdict.site->index;
    uint64_t words[] = {(uintptr_t)place.call, (uintptr_t)place.function, spins ? 0 : place.line,
                        (uintptr_t)place.caller};
    bool known = seen->sample->callers && (glance->callers || !glance->places);
    glance->callers = known ? glance->callers + seen->sample->callers : 0;
    glance->places += digest_bytes(DIGEST_START, words, sizeof words);
}

static struct glance *glance_of(struct glances *glances, const struct observation *seen)
{
    size_t *position = VECTOR_AT(&glances->positions, seen->sample->thread->process->slot);
    if (*position >= glances->all.count ||
        glances->all.items[*position].lead->process != seen->process) {
        *position = glances->all.count;
        VECTOR_PUSH(&glances->all, (struct glance){.lead = seen});
    }
    return &glances->all.items[*position];
}

void glances_take(struct glances *glances, const struct observed_shot *shot)
{
    glances->all.count = 0;
    for (size_t i = 0; i < shot->count; i++) {
        const struct observation *seen = shot->observations[i];
        if (seen->process->rank == NO_RANK)
            continue;
        struct glance *glance = glance_of(glances, seen);
        if (standing(seen) > standing(glance->lead))
            glance->lead = seen;
        glance->working |= observation_works(seen);
        if (routine_of(seen))
            add_wait(glance, seen);
    }
    VECTOR_FOR_EACH (glance, &glances->all) {
        glance->mpi = routine_of(glance->lead);
        glance->waiting = glance->mpi && !glance->working;
        if (!glance->mpi)
            add_wait(glance, glance->lead);
    }
}
