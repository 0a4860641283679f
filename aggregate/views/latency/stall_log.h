/*
 * Finds the stretches in which work stopped: a pool that does much of the work stood in one kind
 * of wait for longer than chance explains, or a JVM paused to collect garbage.
 */
#pragma once

#include "aggregate/views/locks/holders.h"
#include "aggregate/views/place_votes.h"

struct work_stall {
    const struct thread_pool *pool; /* that stood still; NULL in a collection pause */
    enum purpose purpose;
    bool collection;
    bool ongoing;      /* when its run ended */
    int64_t begin_ns;  /* Unix time of its first shot */
    int64_t offset_ns; /* the same, within its run */
    double seconds;    /* that its shots stand for */
    uint64_t shots;
    double waiting_s;    /* thread time */
    struct place site;   /* where they waited */
    struct place behind; /* what the lock's holder, or the only other worker, did; or zeroed */
    bool holder;         /* which of those */
};

/* Shots in a row. */
struct stretch {
    struct work_stall stall;
    struct place_votes sites, behind;
    uint64_t holder_shots;
};

/* A zeroed one is empty. */
struct stall_log {
    VECTOR(struct work_stall) stalls; /* the longest first; set by stall_log_finish */
    double collection_s;              /* all collection pauses, however short */

    VECTOR(struct work_stall) candidates;
    VECTOR(struct pool_progress) pools;     /* by the pool's id */
    VECTOR(struct thread_progress) threads; /* by slot */
    VECTOR(uint32_t) in_shot;               /* the ids of its pools */
    struct stretch collection;
    struct holders holders;
    double working_s;
};

void stall_log_deinit(struct stall_log *log);
void stall_log_shot(struct stall_log *log, const struct observed_shot *shot);
void stall_log_event(struct stall_log *log, const struct event *event);
/* More shots may follow. */
void stall_log_finish(struct stall_log *log);
