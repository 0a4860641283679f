/* Sums the counts of --count-locks by lock, by where locks were made, and by site beneath both. */
#pragma once

#include "aggregate/views/view.h"

/* Times are doubles, since sums of many recordings' may pass 2^63. */
struct count_sums {
    uint64_t acquisitions, contended, reacquisitions, failed_tries, owner_changes;
    uint64_t estimated_holds, waits, timeouts, signals, broadcasts, unheard;
    double holds; /* that have ended */
    double hold_s, longest_hold_s, wait_s, longest_wait_s;
    double busy_s; /* held at all: readers who overlap count once */
};

struct site_total {
    struct count_sums sums; /* first, as in the next */
    struct place place;
    bool reading;
};

struct lock_total {
    struct count_sums sums;
    const struct kept_lock *first; /* of the locks that it stands for */
    char *name;                    /* NULL unless those are all in one place in memory */
    struct place made;
    uint64_t locks;
    bool has_group; /* so there are more than `locks` */
    VECTOR(struct site_total *) sites;
};

typedef VECTOR(struct lock_total *) lock_total_list;

/* Its lists and their sites are in order: by time spent waiting, and then by calls. */
struct count_totals {
    lock_total_list by_lock, by_maker; /* the second has only places that made several */
    struct table totals, sites, members;
};

void count_totals_init(struct count_totals *totals, const struct lock_counts *counts);
void count_totals_deinit(struct count_totals *totals);

/* One line of the source, however it was reached; without lines, one function. */
struct site_key {
    const char *function, *file;
    uint64_t line;
};

struct site_key count_site_key(const struct site *site);

/* A place without a function if the site is unknown. */
struct place count_place(const struct site *site);
/* NULL for a group. The caller frees it. */
char *count_lock_name(const struct kept_lock *lock);
