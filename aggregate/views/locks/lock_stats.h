/* The sums for each lock and condition variable, in bounded memory. */
#pragma once

#include "aggregate/analysis/tally.h"
#include "aggregate/views/locks/holders.h"
#include "aggregate/views/locks/label.h"

/* One place where threads wait for a lock, or one thing that its holder did meanwhile. */
struct lock_detail {
    struct share share;
    bool rest; /* stands for all that came after there was no room for more */
    struct place place;
    bool waking; /* of a wait: the thread was releasing the lock to its waiters */

    enum holder_status status;
    enum category category;
    int32_t tid, pid; /* 0 unless always the same */
    const char *name; /* of a process other than the waiter's */
};

struct lock_entry {
    struct share share;
    char *name;
    bool named_well; /* by the best kind of home that it has had */
    const char *kind;
    unsigned kind_weight; /* of the evidence for that, in a class's row */
    enum home_kind home;
    bool located, condition; /* without an address it stands for all locks of its kind */
    bool variable;           /* the name is a variable's */
    uint64_t address;
    const struct known_process *process; /* NULL if threads of several use it */

    /* See lock_classes.h. */
    const struct lock_class *class; /* of the lock call in all its waits, or NULL */
    bool whole_class;               /* it stands for all the waits of that class */
    bool on_condition;              /* its address is that of a condition variable */
    double exact_s;                 /* of waits whose address is sure to have a row of its own */

    uint64_t shot, held_shot; /* the latest with a waiter, and with a reading */
    uint32_t waiters, peak;
    double waiting_s;
    int64_t longest_ns;
    struct ratio_whole watched;
    struct ratio_part held;
    uint64_t held_shots;
    struct tally waits, holds;
    bool evicted;
};

/* A zeroed one is empty. */
struct lock_stats {
    struct holders holders;
    struct tally locks;
    struct table aliases;               /* locks, by the process's slot and the address */
    VECTOR(struct recent_entry) recent; /* by thread slot */
    struct table strings;
    struct tally unclassified; /* see unclassified.h */
    size_t details;
    uint64_t forgotten; /* locks dropped to make room */
    double forgotten_s; /* their active thread time */
};

void lock_stats_deinit(struct lock_stats *stats);
void lock_stats_event(struct lock_stats *stats, const struct event *event);
void lock_stats_shot(struct lock_stats *stats, const struct observed_shot *shot);
