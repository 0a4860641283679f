/* The walker's part in locks: finds where each lives, and verifies its owner. */
#pragma once

#include "sampler/capture/capture.h"
#include "sampler/locks/file_locks.h"
#include "sampler/locks/owners.h"

/* A lock's home before it has a name. What it points to lasts for the run. */
struct lock_site {
    bool found;
    enum home_kind kind;
    const struct image *image; /* of HOME_STATIC */
    const char *path, *object; /* of HOME_SHARED and HOME_FILE */
};

/* What the processes of a run share. Zeroed at first. */
struct lock_store {
    struct table strings;
    struct neighbours neighbours;
    struct file_locks file_locks;
    unsigned batch;
};

typedef VECTOR(struct reading) reading_list;

void lock_store_deinit(struct lock_store *store);
void lock_store_begin_batch(struct lock_store *store);

/* For one program in one process. `space` must outlive it. */
struct lock_tracker *lock_tracker_create(struct lock_store *store, struct target *target,
                                         struct space *space);
void lock_tracker_destroy(struct lock_tracker *tracker);

/* Fills `sample->lock` but for its home. `walk` is the capture's, and the other facts are known. */
struct lock_site lock_tracker_take_capture(struct lock_tracker *tracker,
                                           const struct capture *capture, const struct walk *walk,
                                           struct sample *sample);
void lock_tracker_end_thread(struct lock_tracker *tracker, pid_t tid);

/* These two add what has changed to `readings`, without its process. */
void lock_tracker_take_glimpses(struct lock_tracker *tracker, const struct glimpses *glimpses,
                                reading_list *readings);
/* Once in each batch, after its hauls: an owner can exit without a change in the lock. */
void lock_tracker_recheck(struct lock_tracker *tracker, reading_list *readings);
