/* Judges whether a world makes progress. docs/hangs.md gives the evidence that each answer takes.
 */
#pragma once

#include "aggregate/analysis/world.h"
#include "aggregate/ranks/rank_set.h"
#include "aggregate/ranks/stall_watch.h"

#define NEVER INT64_MAX

/* Ranks that stand still in the same way. */
struct rank_class {
    struct rank_set ranks;
    const struct known_process *first;
    struct stall stall; /* of the first */
};

/* What keeps a standstill from being a hang. Only the last two pass with time. */
enum obstacle {
    OBSTACLE_NONE,
    OBSTACLE_UNSAMPLED,
    OBSTACLE_MIXED_LAUNCHES,
    OBSTACLE_SUSPENDED,
    OBSTACLE_NOBODY_WAITS,
    OBSTACLE_FEW_SHOTS,
    OBSTACLE_TOO_SHORT,
};

/* Why it must last longer than usual, if no excuse says so. */
enum weakness {
    WEAKNESS_NONE,
    WEAKNESS_BLIND, /* nothing tells one call from the next */
    WEAKNESS_ONE_COLLECTIVE,
    WEAKNESS_SLEEP,
    WEAKNESS_TIMEOUT,
};

/* A time in which every rank that lived and was sampled stood still. */
struct standstill {
    int64_t since_ns, until_ns; /* Unix times; they cross if the ranks were seen only in turn */
    bool onset_seen;
    size_t waiting; /* for other ranks */
    struct table by_place;
    VECTOR(struct rank_class *) classes; /* odd ones first */
    struct rank_set dead, unsampled;

    enum obstacle obstacle;
    int64_t needed_ns;                /* for a hang, or NEVER */
    const struct rank_class *slowest; /* whose excuse or weakness makes it that long, or NULL */
    unsigned excuse;                  /* one enum excuse, or 0 */
    enum weakness weakness;
};

enum progress_state {
    PROGRESS_UNKNOWN,
    PROGRESS_MADE,
    PROGRESS_WAS_HUNG,
    PROGRESS_HUNG,
};

struct progress {
    enum progress_state state;
    struct rank_set moving; /* when they were last seen */
    bool ended;             /* every rank has */
    struct standstill now;  /* of the ranks that are not moving */
    struct standstill past; /* the longest hang that is over, in PROGRESS_WAS_HUNG */
};

void progress_init(struct progress *progress, const struct stall_watch *watch,
                   const struct world *world);
void progress_deinit(struct progress *progress);
