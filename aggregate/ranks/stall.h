/* Since when each rank has stood still, from runs that come in any order. */
#pragma once

#include "aggregate/ranks/rank_sample.h"
#include "base/sink.h"

/* Shots in a row that found a rank in the same wait. */
struct stall {
    int64_t since_ns, last_ns; /* Unix time */
    double sampled_s;
    uint64_t places;
    uint32_t callers;  /* 0 if never known */
    uint32_t shots;    /* 0 if the latest showed progress */
    uint32_t doubts;   /* shots that showed some work, or had no telling stack */
    uint64_t wakes;    /* of its main thread */
    bool moved;        /* it was seen elsewhere just before */
    bool ended;        /* the process ended after the last shot */
    const char *doing; /* "asleep", "stopped" and so on; NULL for a wait in MPI */
    struct place place;
    const struct stack *stack; /* held */
};

/* A zeroed one is empty. */
struct stalls {
    VECTOR(struct stall_history) histories; /* by the process's id */
    VECTOR(uint32_t) ids;                   /* plus 1, by its slot in the current run */
    uint64_t run;
};

void stalls_deinit(struct stalls *stalls);
void stalls_add(struct stalls *stalls, const struct rank_sample *rank_sample,
                const struct observed_shot *shot);
void stalls_accept(struct stalls *stalls, const struct event *event);

/* The stall that the rank was last seen in, joined with those of earlier runs that it continues. */
struct stall stalls_latest(struct stalls *stalls, const struct known_process *process);
