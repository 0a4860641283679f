/* When shots fall: one at a random instant in each period, which grows if they cost too much
 * or last too long. */
#pragma once

#include "base/sample.h"

struct schedule {
    int64_t asked_period_ns;
    double max_overhead;
    unsigned short random[3];
    double cost_ns;         /* of a recent shot to the target */
    double duration_square; /* the mean of a recent shot's, in square nanoseconds */
    unsigned costed;

    int64_t instant_ns, period_ns; /* of the shot that is due */
    int64_t period_end_ns;
    /* The shot after it falls at this part of its period, and so never before `soonest_ns`. */
    double next_part;
    int64_t next_period_ns, soonest_ns;
};

void schedule_init(struct schedule *schedule, double rate, double max_overhead, uint64_t seed);

/* Makes the next shot due at `instant_ns`, with periods and costs counting from there. */
void schedule_restart(struct schedule *schedule, int64_t instant_ns);

/* For a shot that has cost the target so much, and has lasted so long from its instant. */
void schedule_charge(struct schedule *schedule, int64_t cost_ns, int64_t duration_ns);

/* Moves on to the first instant after `now_ns`, and returns how many it had to pass over. */
uint32_t schedule_advance(struct schedule *schedule, int64_t now_ns);
