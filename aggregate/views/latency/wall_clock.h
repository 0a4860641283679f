/*
 * Shares of the wall clock. Each shot's time is divided among the threads that work in it, as
 * `perf report --latency` does, so what one thread does while the others wait counts in full.
 */
#pragma once

#include "aggregate/analysis/observation.h"
#include "aggregate/views/place_votes.h"
#include "base/sink.h"

struct team_time {
    double wall_s;
    double working_s, waiting_s; /* thread time in the region, and at the barrier meanwhile */
    double cpus_s, idle_cpus_s;  /* likewise, of as many threads as there are CPUs */
};

/* An OpenMP region; or the work of a program whose threads meet at another barrier, at `place`. */
struct region {
    struct place place;
    bool openmp;
    struct team_time whole;
    double together_s;        /* its wall clock with several threads at work in it */
    uint32_t team;            /* the most threads that were seen */
    VECTOR(double) by_member; /* working time, by the thread's place in its team */
    struct place_votes late;  /* where threads worked while others waited */

    /* Set by wall_clock_finish: without the serial code within it. */
    struct team_time parallel;
    double imbalance, idle_cpus; /* the shares of the team, and of its CPUs, that wait */
    double spread; /* how far the mean member's work surely falls short of the busiest's */
};

#define PATH_FRAMES 8

/* A function with its nearest callers, since serial and parallel code may share their helpers. */
struct code_section {
    const struct frame *path[PATH_FRAMES]; /* of its first sample, from the site outwards */
    size_t depth;
    const char *program;
    struct region *region; /* or NULL */
    struct place_votes lines;
    double wall_s, working_s;
    uint64_t samples, together_samples; /* the latter beside another thread of its kind */
    double alone_s;         /* wall clock with nobody else at work, and no lock wanted */
    double alone_waiting_s; /* meanwhile, the team's time at a barrier */
    double alone_cpus_s;
    bool serial;         /* set by wall_clock_finish */
    struct crowd *crowd; /* of its site's function */
};

/* The parts of a function's time that agree with its leading place. */
struct place_times {
    double line_s, call_s, caller_s;
};

struct wall_function {
    double wall_s, working_s;
    double serial_s; /* also that of the helpers which it shares with parallel code */
    double within_s, serial_within_s;          /* in the paths of sections */
    double tail_s;                             /* alone, in code that also runs in parallel */
    struct place_vote leading, leading_serial; /* of its sections */
    struct place_times times, serial_times;    /* of those two */
};

/* A zeroed one is empty. */
struct wall_clock {
    double seconds;
    uint64_t shots;
    VECTOR(double) by_workers; /* the time in which so many threads worked */
    double parallel_s;         /* thread time of those that worked beside another of their kind */
    double openmp_s;           /* the part of that in OpenMP regions, and their teams' spinning */
    struct table sections, regions;

    /* Set by wall_clock_finish. */
    struct table functions;
    VECTOR(struct wall_function *) ranked;
    double serial_s, tail_s;

    VECTOR(struct working_thread) threads; /* by slot */
    VECTOR(struct team) teams;             /* by process slot */
    VECTOR(struct crowd) pool_crowds;      /* by the pool's id */
    VECTOR(uint8_t) openmp_frames;         /* by id: 2 if it is the runtime's, 1 if not */
    struct table crowds;                   /* by function */
};

void wall_clock_deinit(struct wall_clock *wall);
void wall_clock_shot(struct wall_clock *wall, const struct observed_shot *shot);
/* More shots may follow. */
void wall_clock_finish(struct wall_clock *wall);

/* The share of the wall clock in which no thread worked. */
double wall_clock_unworked(const struct wall_clock *wall);
/* That in which one thread did. */
double wall_clock_alone(const struct wall_clock *wall);
/* The mean number of threads at work, while any was. */
double wall_clock_mean_workers(const struct wall_clock *wall);
/* Whether threads were seen to share work, without which no code is called serial. */
bool wall_clock_is_parallel(const struct wall_clock *wall);

/*
 * Its leading place, to print beside its time, or its serial time, as a share of `whole_s`. It has
 * a call or a caller only if nearly all of that time does.
 */
struct place wall_function_place(const struct wall_function *function, double whole_s);
struct place wall_function_serial_place(const struct wall_function *function, double whole_s);
