/*
 * A view gathers from classified shots, then gives its result as tables. To add one, write a file
 * that defines a `struct view`, and name it in list.h.
 */
#pragma once

#include "aggregate/analysis/analysis.h"
#include "aggregate/views/view_table.h"

/* One sentence from a view, for the verdict or the summary to quote. */
struct finding {
    char *text;
    enum category category; /* whose detector may quote it */
    bool alarm;             /* such as a deadlock: goes at the top of any report instead */
    bool tentative;         /* an alarm that is not certain, and so fails nothing */
    bool crash;             /* an alarm for a fatal signal, which is no hang */
    bool stuck;             /* it is about threads that are stuck on locks, in no known cycle */
    bool always;            /* the summary quotes it, whatever the verdict */
    bool leads;             /* text puts it with the alarms instead, whatever is shown */
};

struct findings {
    struct finding *items;
    size_t count, capacity;
};

/* For formats and detectors: results that no table can hold. Each is NULL unless its view gathered.
 */
struct view_data {
    const struct profile *profile;
    const struct tracks *tracks;
    const struct history *history;
    const struct resource_use *resources;
    const struct wait_stats *waits;
    const struct wall_clock *wall;
    const struct stall_log *stalls;
    const struct host_time *host_time;
};

/* What one view gives. It sees nothing of the others', so views may finish in any order. */
struct view_result {
    struct view_tables tables;
    struct findings findings; /* takes over the texts pushed to it */
    struct warnings warnings;
    struct view_data *data; /* a view sets its own member, if it has one */
    /* No format prints its tables, so it may leave out the rows that no detector reads. */
    bool unprinted;
    /* For a view that compares: the baseline, and the state that the same view gathered from it. */
    const struct analysis *baseline;
    const void *baseline_state;
};

struct view {
    const char *name;
    bool hidden;       /* serves a format, and is not for --show */
    bool timed;        /* needs the times of the shots, which dumps lack */
    bool finds;        /* offers findings, so it gathers for every report in text or JSON */
    bool alarms;       /* may raise one, so it gathers for every report whatever its format */
    bool compares;     /* gathers only under --diff, and then from the baseline too */
    bool keeps_stacks; /* past their shot, so it takes each observation's `retained` */

    /* Optional: false if it has nothing to tell of this run, so that the summary omits it. */
    bool (*applies)(const struct analysis *analysis);

    size_t state_size; /* the state starts zeroed */
    void (*shot)(void *state, const struct observed_shot *shot);
    void (*event)(void *state, const struct event *event); /* optional: every other event */
    /* Is called again if more runs arrive, so it leaves the sums as they are. Optional. */
    void (*finish)(void *state, const struct analysis *analysis, struct view_result *result);
    /* Optional: adds to its tables once every view has finished, given the findings of all. */
    void (*conclude)(const struct analysis *analysis, const struct findings *findings,
                     struct view_tables *tables);
    void (*deinit)(void *state);
};

/* The sample's site, with the system call or MPI routine that it is in. */
struct place verdict_place(const struct verdict *verdict);
/* The same, with a caller that tells more than a helper inlined from a header would. */
struct place working_place(const struct observation *seen);
