/* Verifies the thread id that a lock names as its owner, for the locks of one process. */
#pragma once

#include "base/table.h"
#include "sampler/capture/lock_word.h"
#include "sampler/unwind/maps.h"

/* Zeroed at first, but for `pid`. */
struct owners {
    pid_t pid;
    bool surveyed, namespaced;
    struct table verdicts;  /* of this batch, by claimant */
    struct table inner_ids; /* of a namespaced process's threads, by our id for them */
    bool listed;            /* in this batch */
};

void owners_deinit(struct owners *owners);
/* What was verified before may have exited. */
void owners_begin_batch(struct owners *owners);

/*
 * `reader` is a live thread of the process. `shared` is the mapping that holds the lock, if other
 * processes can have it too. Names are kept in `strings`.
 */
struct lock_state owners_verify(struct owners *owners, const struct lock_word *lock, pid_t reader,
                                const struct mapping *shared, struct table *strings);

/* The clean name of a live process, kept in `strings`; or NULL. */
const char *owners_process_name(pid_t pid, struct table *strings);
