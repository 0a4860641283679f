/*
 * Finds deadlocks: threads that wait, without a timeout, for each other's locks or for the lock of
 * a thread that has exited.
 *
 * The threads of a shot are not all read at one instant, so one shot can show a cycle that never
 * was. It counts once its threads have not run through three shots: the middle one's owners were
 * then read while all of them slept. It stops counting if they run on. In a core file or a dump,
 * all of a process was read at one instant.
 */
#pragma once

#include "aggregate/views/locks/holders.h"
#include "aggregate/views/locks/label.h"

struct deadlock_step {
    int32_t tid, pid;
    char *thread, *lock; /* their names */
    struct place place;
};

struct deadlock {
    VECTOR(struct deadlock_step) steps; /* each waits for the next, and the last for the first */
    bool abandoned;                     /* or else the one step waits for an owner that exited */
    int32_t exited_tid;                 /* that owner, or 0 */
    const char *host;
    int32_t rank;    /* of its first thread: in containers, ranks can have the same ids */
    uint32_t behind; /* further threads that wait for these */
    bool confirmed;
    bool suspected; /* it was in every shot of its run, but those were too few */

    uint64_t first_shot, last_shot;
    int64_t first_ns, last_ns;
};

/* A zeroed one is ready. */
struct cycles {
    struct holders holders;
    struct table ongoing; /* struct deadlock, by its waits: those of the latest shots */
    struct table found;   /* struct deadlock, by its threads: those that lasted to their end */
    VECTOR(struct wait_edge) edges; /* by thread slot */
    VECTOR(uint32_t) waiting;       /* the slots with an edge in this shot */
    struct table abandoned;    /* within a shot: the first edge of each lock whose owner exited */
    uint64_t first_shot, shot; /* of the run */
};

void cycles_deinit(struct cycles *cycles);
void cycles_event(struct cycles *cycles, const struct event *event);
void cycles_shot(struct cycles *cycles, const struct observed_shot *shot);
/* Whether the thread in this slot was in a deadlock in the latest shot, or waited behind one. */
bool cycles_block(const struct cycles *cycles, uint32_t slot);

typedef VECTOR(const struct deadlock *) deadlock_list;

/* Adds the confirmed and the suspected, those of a run that has not ended too. */
void cycles_list(const struct cycles *cycles, deadlock_list *list);
