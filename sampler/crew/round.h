/*
 * One shot, as the lookouts carry it out together.
 *
 * Each wakes on its own CPU at the same instant, and so takes that CPU from whatever ran there.
 * With the target frozen in this way they look at its threads from outside, then interrupt those
 * that were running, and only then give the CPUs back. No lookout counts on another: one that
 * comes late, or never, finds its work done. In a standoff, and under --stop none, one lookout
 * works alone from a CPU that the target does not need.
 */
#pragma once

#include "base/clock.h"
#include "sampler/crew/arrest.h"
#include "sampler/crew/roster.h"

#define LONGEST_SPIN (150 * MICROSECOND) /* for another lookout to finish a step */

enum presence {
    POST_UNMANNED,
    POST_EXPECTED,
    POST_LOOKING, /* its lookout is here, and has yet to choose whom to interrupt */
    POST_PAST,
};

/* A CPU's part in the round. */
struct post {
    _Alignas(64) _Atomic enum presence presence;
    atomic_size_t next_task; /* its share of `tasks` runs from here to `end_task` */
    size_t end_task;
    atomic_uint shunned; /* rounds for which nobody waits for its lookout, which never came */
};

/* A thread to be interrupted, preferably from its own CPU. */
struct warrant {
    _Atomic(struct capture *) capture; /* NULL before it is issued and once it is claimed */
    int cpu;
    bool can_wait;
};

struct round {
    enum stop_mode stop;
    bool prompt;       /* lookouts get their CPU at once */
    int64_t period_ns; /* of perf's clock */
    struct post *posts;
    size_t post_count; /* posts are numbered as CPUs are */
    int load;          /* /proc/loadavg, or -1 */

    struct roster *roster;
    struct haul *haul;
    int64_t instant_ns;
    int64_t slice_ns; /* that would suit its lookouts */
    size_t lookouts;  /* that are expected */
    bool standoff, watch_deferred;
    bool all_seen;   /* a lone one has seen every runnable thread of the machine */
    task_list tasks; /* the active ones, by CPU */
    VECTOR(struct warrant) warrants;
    atomic_size_t warrant_count;
    atomic_size_t unlooked, unaudited, next_audit, searching, uninterrupted, uncopied;
    atomic_int absent;
    atomic_size_t running, searched; /* tasks seen running, and dormant ones read */
    _Atomic int64_t observed_ns;     /* when the last thread had been read or copied */

    atomic_int pausers;
    _Atomic int64_t paused_ns;
    atomic_bool late;
};

/* What one lookout brings to each round. */
struct attendant {
    int cpu;
    uint8_t *scratch;
    struct arrest arrest;
    VECTOR(struct capture *) overflow;
    bool realtime, relaxed;
    int64_t slice_ns; /* what it has asked for, if that is its priority */
    int64_t cpu_ns;   /* its own, as of the end of its last round */
    size_t stops;     /* in this round */
};

static inline struct post *post_of(struct round *round, int cpu)
{
    return cpu >= 0 && (size_t)cpu < round->post_count ? &round->posts[cpu] : NULL;
}

/* Without giving up the CPU, on which the target would otherwise move on. */
static inline void spin_until_zero(const atomic_size_t *count)
{
    for (int64_t end = *count ? clock_now() + LONGEST_SPIN : 0; *count && clock_now() < end;)
        continue;
}

void round_init(struct round *round, enum stop_mode stop, bool prompt, size_t post_count);
void round_deinit(struct round *round);

/* Between shots: shares out the active tasks, given the CPUs that will have a lookout. */
void round_prepare(struct round *round, struct roster *roster, const cpu_set_t *manned,
                   bool standoff, int64_t instant_ns);

/* Returns when there is nothing left that this lookout could do. */
void round_attend(struct round *round, struct attendant *attendant);

/* Once every lookout has left. The caller owns the haul. */
struct haul *round_close(struct round *round);
