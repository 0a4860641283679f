/*
 * Keeps what --count-locks found, past the end of its run, with each stack reduced to its site. The
 * counts come in no shot and are of all threads, so no filter applies to them.
 */
#pragma once

#include "aggregate/analysis/catalog.h"
#include "aggregate/rules/classifier.h"
#include "base/sink.h"

/* In these three the stacks are NULL, and a site has no frame if it is unknown. */
struct kept_lock {
    struct counted_lock facts;
    struct site made;
    const char *host;
    uint64_t run; /* its number */
};

struct kept_count {
    const struct kept_lock *lock;
    struct site site;
    bool reading;
    struct lock_figures figures;
};

struct kept_misuse {
    enum misuse_kind kind;
    const struct kept_lock *lock, *other;
    struct site sites[4];
    int32_t tids[2];
    uint64_t times;
};

/* Set the first two in a zeroed one. */
struct lock_counts {
    struct catalog *catalog;
    struct classifier *classifier;
    VECTOR(struct kept_count) counts;
    VECTOR(struct kept_misuse) misuses;
    struct table locks; /* by run and id */
    uint64_t run;
};

void lock_counts_deinit(struct lock_counts *counts);
/* Takes every event of `run`. */
void lock_counts_accept(struct lock_counts *counts, const struct run *run,
                        const struct event *event);
