/* Chooses the CPUs that get a lookout: those that the targets use, among those that we may. */
#pragma once

#include "sampler/crew/roster.h"
#include "sampler/crew/standoff.h"

struct manning {
    bool prompt;     /* lookouts get their CPUs at once; otherwise one more stands by elsewhere */
    unsigned doubts; /* shots for which that is not believed, because one came late */
    cpu_set_t allowed;
    unsigned cpu_count;
    size_t cpu_limit;    /* one more than the highest */
    unsigned *remaining; /* for each CPU, the shots until its lookout is no longer needed */
    struct standoff standoff;
};

void manning_init(struct manning *manning, bool prompt);
void manning_deinit(struct manning *manning);

/* `searched` is how many dormant threads the shot had to read. */
void manning_note_shot(struct manning *manning, const struct haul *haul, size_t searched);

/* Chooses at least one, and marks the targets that are covered. Returns true for a standoff. */
bool manning_choose(struct manning *manning, struct roster *roster, enum stop_mode stop,
                    cpu_set_t *manned);
