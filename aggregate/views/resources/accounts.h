/*
 * Each process's memory, I/O and counts, from its first reading to its last. The two may be of
 * different snapshots, read in any order, so the time between snapshots counts too.
 */
#pragma once

#include "aggregate/analysis/observation.h"
#include "base/sink.h"

struct memory_point {
    int64_t unix_ns; /* 0 if there is none */
    struct memory_use use;
};

struct io_point {
    int64_t unix_ns; /* likewise */
    uint64_t bytes[IO_KINDS];
};

struct descendants_point {
    int64_t unix_ns; /* likewise */
    struct descendants sums;
};

/* A process's latest reading within one slice of time. */
struct course_point {
    int64_t unix_ns;
    uint64_t resident, swap;
    double io[IO_KINDS]; /* totals */
};

struct account {
    const struct known_process *process;
    const char *cpus, *settings;
    int64_t read_ns; /* when it was last read, since 1970 */
    bool ended;
    struct memory_point first_memory, last_memory;
    uint64_t peak;
    struct io_point first_io, last_io;
    double children_io[IO_KINDS]; /* in those totals, and in accounts of their own too */
    bool reaped;                  /* so the I/O of children that were never read is in them */
    struct descendants_point first_descendants, last_descendants;
    double cpu_s;
    struct counters counters;
    VECTOR(struct course_point) course; /* in the order of time; empty unless it is printed */
};

struct live_account {
    const struct known_process *process;
    struct account *account;
    struct io_point last_io; /* within this run */
    uint64_t reaped_faults;
};

/* A zeroed one is empty. */
struct accounts {
    struct table all;                 /* of struct account */
    VECTOR(struct live_account) live; /* by slot */
    struct table parents;             /* by pid: what each has inherited from its children */
    bool any_ended;
    bool keeps_courses;
    const struct run *run;
    struct table *strings;
    int64_t first_ns, last_ns; /* of all readings, since 1970 */
    int64_t slice_ns;
};

void accounts_deinit(struct accounts *accounts);
void accounts_add_shot(struct accounts *accounts, const struct observed_shot *shot);
void accounts_accept(struct accounts *accounts, const struct event *event);

/* Without that of children that have accounts. */
double account_io(const struct account *account, enum io_kind kind);
/* Whether two readings of its memory lie apart; `bytes` may be negative. */
bool account_growth(const struct account *account, double *bytes, double *seconds);
/* The CPUs that its descendants kept busy without being sampled. */
double account_descendant_cpus(const struct account *account, double *seconds);
