#include "aggregate/views/calls/spinners.h"

#include "base/text.h"

#include <string.h>

#define POLLED_KEPT 20000

static unsigned runtime_of(const struct frame *frame)
{
    static const struct {
        const char *prefix; /* of a module or, for static programs, of a function */
        enum runtime runtime;
    } marks[] = {
        {"libopen-pal", RUNTIME_OPEN_MPI}, {"opal_", RUNTIME_OPEN_MPI},
        {"ompi_", RUNTIME_OPEN_MPI},       {"libgomp", RUNTIME_GNU_OPENMP},
        {"gomp_", RUNTIME_GNU_OPENMP},     {"libomp.", RUNTIME_LLVM_OPENMP},
        {"libiomp", RUNTIME_LLVM_OPENMP},  {"__kmp", RUNTIME_LLVM_OPENMP},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(marks); i++)
        if (text_starts_with(frame->function, marks[i].prefix) ||
            (frame->module && text_starts_with(frame->module->name, marks[i].prefix)))
            return marks[i].runtime;
    return 0;
}

static void study_stack(struct spinner *spinner, const struct observation *seen)
{
    const struct site *site = seen->verdict.site;
    if (!site)
        return;
    spinner->mpi = site->mpi;
    spinner->own = site->own;
    uint32_t end = site->own ? site->index : seen->stack->depth;
    for (uint32_t i = 0; i < end && !spinner->runtimes; i++)
        spinner->runtimes = runtime_of(seen->stack->frames[i]);
}

static void add_polled(struct spinners *spinners, struct spinner *spinner, struct catalog *catalog,
                       const struct known_process *process, const struct descriptor *descriptor)
{
    uintptr_t key[] = {process->id, (uintptr_t)descriptor->number,
                       (uintptr_t)table_intern(&catalog->strings, descriptor->name)};
    struct polled *polled = table_find(&spinner->polled, key, sizeof key);
    if (!polled && spinners->polled_count == POLLED_KEPT) {
        spinner->unlisted = true;
        return;
    }
    if (!polled) {
        polled = table_get(&spinner->polled, key, sizeof key, sizeof *polled, NULL);
        spinners->polled_count++;
    }
    /* A description made as the program shuts down knows less, and must not replace a better. */
    struct descriptor *kept = &polled->descriptor;
    bool poorer = (kept->peer_pid && !descriptor->peer_pid) ||
                  (kept->local && !descriptor->local) || (kept->origin && !descriptor->origin);
    if (!poorer)
        *kept = described_keep(catalog, descriptor);
    polled->process = process;
    polled->samples++;
}

static void add_sample(struct spinners *spinners, struct catalog *catalog,
                       const struct observation *seen)
{
    struct place place = calling_place(seen);
    struct spinner *spinner =
        TALLY_ADD(&spinners->places, struct spinner, seen, (uintptr_t)seen->verdict.kind,
                  (uintptr_t)place.call, (uintptr_t)place.function, (uintptr_t)place.file,
                  place.line, (uintptr_t)place.caller);
    spinner->kind = seen->verdict.kind;
    spinner->place = place;
    study_stack(spinner, seen);
    table_get(&spinner->processes, &seen->process, sizeof(void *), 0, NULL);
    if (spinner->mpi)
        *VECTOR_AT(&spinners->mpi_spin_s, seen->process->id) += seen->scope->weight;

    const struct sample *sample = seen->sample;
    const char *name = table_intern(&catalog->strings, sample->syscall);
    TALLY_ADD(&spinner->calls, struct polling_call, seen, (uintptr_t)name)->name = name;
    if (sample->descriptor)
        add_polled(spinners, spinner, catalog, seen->process, sample->descriptor);
    const struct watched_set *watch = sample->watch;
    for (uint32_t i = 0; watch && i < watch->count; i++)
        add_polled(spinners, spinner, catalog, seen->process, watch->descriptors[i]);
    if (watch && watch->total > spinner->most_watched)
        spinner->most_watched = watch->total;
}

void spinners_gather(struct spinners *spinners, const struct observed_shot *shot)
{
    for (size_t i = 0; i < shot->count; i++)
        if (shot->observations[i]->verdict.category == CATEGORY_SPIN)
            add_sample(spinners, shot->catalog, shot->observations[i]);
}

void spinners_deinit(struct spinners *spinners)
{
    TABLE_FOR_EACH (struct spinner, spinner, &spinners->places.entries) {
        tally_deinit(&spinner->calls);
        table_deinit(&spinner->processes);
        table_deinit(&spinner->polled);
    }
    tally_deinit(&spinners->places);
    VECTOR_DEINIT(&spinners->mpi_spin_s);
}
