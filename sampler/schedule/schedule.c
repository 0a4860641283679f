#include "sampler/schedule/schedule.h"

#include "base/clock.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define COST_MEMORY 32 /* shots */
/*
 * How long a shot lasts depends on what the target is doing, and so would which instants it makes
 * us miss. With a period of this many times its root mean square, one instant in 32 is missed.
 */
#define PERIOD_IN_DURATIONS 4
/* On a machine so crowded that this is too short, an answer matters more. The report warns. */
#define LONGEST_FOR_DURATION (60 * MILLISECOND)

void schedule_init(struct schedule *schedule, double rate, double max_overhead, uint64_t seed)
{
    *schedule =
        (struct schedule){.asked_period_ns = llround(SECOND / rate), .max_overhead = max_overhead};
    memcpy(schedule->random, &seed, sizeof schedule->random);
}

static int64_t affordable_period(const struct schedule *schedule)
{
    double for_cost = schedule->cost_ns / schedule->max_overhead;
    double for_duration =
        fmin(PERIOD_IN_DURATIONS * sqrt(schedule->duration_square), LONGEST_FOR_DURATION);
    return llround(fmax(schedule->asked_period_ns, fmax(for_cost, for_duration)));
}

static void draw_next(struct schedule *schedule)
{
    schedule->next_part = erand48(schedule->random);
    schedule->next_period_ns = affordable_period(schedule);
    schedule->soonest_ns =
        schedule->period_end_ns + llround(schedule->next_part * schedule->next_period_ns);
}

void schedule_restart(struct schedule *schedule, int64_t instant_ns)
{
    /* A first shot pays for cold caches and copies of unknown depth. */
    schedule->cost_ns = schedule->duration_square = schedule->costed = 0;
    schedule->instant_ns = instant_ns;
    schedule->period_ns = affordable_period(schedule);
    schedule->period_end_ns = instant_ns + schedule->period_ns / 2;
    draw_next(schedule);
}

void schedule_charge(struct schedule *schedule, int64_t cost_ns, int64_t duration_ns)
{
    /* One shot that met a hiccup of the machine must not stall the run for fifty times as long. */
    double usual = fmax(schedule->cost_ns, schedule->asked_period_ns * schedule->max_overhead);
    double cost = schedule->costed ? fmin(cost_ns, 8 * usual) : cost_ns;
    schedule->costed += schedule->costed < COST_MEMORY;
    schedule->cost_ns += (cost - schedule->cost_ns) / schedule->costed;
    /* A shot that outlasts its period stands for the instants that it covers. */
    double duration = fmin(duration_ns, schedule->period_ns);
    schedule->duration_square += (duration * duration - schedule->duration_square) / COST_MEMORY;
}

uint32_t schedule_advance(struct schedule *schedule, int64_t now_ns)
{
    int64_t period = affordable_period(schedule);
    if (period < schedule->next_period_ns)
        period = schedule->next_period_ns;
    int64_t start = schedule->period_end_ns,
            missed = now_ns > start ? (now_ns - start) / period : 0;
    start += missed * period;
    int64_t instant = start + llround(schedule->next_part * period);
    if (instant <= now_ns) {
        missed++;
        start += period;
        instant = start + llround(erand48(schedule->random) * period);
    }
    schedule->instant_ns = instant;
    schedule->period_ns = period;
    schedule->period_end_ns = start + period;
    draw_next(schedule);
    return missed < UINT32_MAX ? (uint32_t)missed : UINT32_MAX;
}
