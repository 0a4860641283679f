/* The times at which one rank stood still, joined from runs that come in any order and overlap. */
#pragma once

#include "aggregate/views/view_table.h"

enum stall_state {
    STALL_FOR_RANKS, /* it waits for other ranks */
    STALL_FOR_GPU,
    STALL_FOR_LOCK,
    STALL_ASLEEP,
    STALL_SPINNING,
    STALL_UNINTERRUPTIBLE,
    STALL_STOPPED,
};

/* Why a rank may stand still for long in a healthy job. */
enum excuse {
    EXCUSE_IO = 1 << 0,
    EXCUSE_CHILD = 1 << 1,
    EXCUSE_OUTSIDE = 1 << 2, /* it waits on a pipe or a socket, for something not in the job */
    EXCUSE_START = 1 << 3,
    EXCUSE_POLLS = 1 << 4,   /* it wakes often, and may call its peers in between */
    EXCUSE_REPEATS = 1 << 5, /* it sleeps time and again at one place, with other variables */
    EXCUSE_KERNEL = 1 << 6,  /* the GPU that it waits for may be computing */
    EXCUSE_NCCL = 1 << 7,    /* that GPU also runs its collectives */
};

/* What a process has done since it began. */
struct work_totals {
    int64_t read_ns; /* Unix time; 0 if they are not known */
    uint64_t io_bytes;
    uint32_t children_ms; /* the CPU time of descendants that are not sampled; it wraps */
    uint32_t children;    /* how many those are, or CHILDREN_UNKNOWN */
};

#define CHILDREN_UNKNOWN UINT32_MAX

/* Shots in a row that found a rank in the same wait. Without shots, it stands for progress. */
struct stall {
    int64_t moved_ns;          /* the latest sign of progress before it, or 0 */
    int64_t since_ns, last_ns; /* all three are Unix times */
    uint64_t places;
    const struct place *place;
    const struct stack *stack; /* held by the list that it is in */
    struct work_totals totals; /* at some time within it */
    uint32_t callers;          /* 0 if never known */
    uint32_t shots;
    uint32_t doubts;    /* shots in which some other thread worked, or the stack told nothing */
    uint8_t state;      /* enum stall_state */
    uint8_t excuses;    /* enum excuse */
    uint8_t sleep_s;    /* the longest sleep that it was in, if that was short enough to wait out */
    bool uncounted : 1; /* it sleeps, and the kernel has not been asked how often it woke */
    bool times_out : 1; /* its wait is no plain sleep, but may end by itself as soon as one */
};

/* A zeroed one is empty. There is one for each of up to millions of ranks, so it has no spare room.
 */
struct stall_list {
    struct stall *items;
    uint32_t count;
};

void stall_list_deinit(struct stall_list *list);
/* Keeps the latest stall and the longest earlier ones. */
void stall_list_add(struct stall_list *list, const struct stall *stall);

/* Sorts and joins them, so that none overlaps the next. Returns how many are left. */
size_t stalls_join(struct stall *stalls, size_t count);

/* Whether a rank that is at these `places`, with these `callers`, is still in that stall's wait. */
bool stall_is_same_wait(const struct stall *stall, uint64_t places, uint32_t callers);
/* Whether it has only begun another sleep, or wait that times out, at the same place. */
bool stall_is_repeated(const struct stall *stall, uint64_t places, bool ends_by_itself);
/* Whether a rank with these excuses got something done between two readings. */
bool work_totals_differ(const struct work_totals *before, const struct work_totals *after,
                        unsigned excuses);
