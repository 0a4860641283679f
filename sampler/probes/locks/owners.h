/* Verifies the thread id that a lock names as its owner, for the locks of one process. */
#pragma once

#include "base/table.h"
#include "sampler/probes/locks/lock_word.h"
#include "sampler/target/maps.h"

/* What is known of the processes that share locks, for all of a run's. Zeroed at first. */
struct neighbours {
    struct table names;
    struct table threads; /* our ids, by PID namespace and the id there */
    struct table sharers; /* which process has been seen to map which object */
    int64_t next_search_ns;
};

void neighbours_deinit(struct neighbours *neighbours);
/* The clean name of a live process, which lasts as long as `neighbours`; or NULL. */
const char *neighbours_name(struct neighbours *neighbours, pid_t pid);

/* Zeroed at first, but for the first two. */
struct owners {
    pid_t pid;
    struct neighbours *neighbours;
    bool surveyed, namespaced;
    struct table verdicts;  /* of this batch, by claimant */
    struct table inner_ids; /* of a namespaced process's threads, by our id for them */
    bool listed;            /* in this batch */
};

void owners_deinit(struct owners *owners);
/* What was verified before may have exited. */
void owners_begin_batch(struct owners *owners);

/* `shared` is the lock's mapping, if other processes can have it too. */
struct lock_state owners_verify(struct owners *owners, const struct lock_word *lock,
                                const struct target_reader *target, const struct mapping *shared);
