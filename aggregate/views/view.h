/*
 * A view gathers from classified shots, then gives its result as tables. To add one, write a file
 * that defines a `struct view`, and name it in the list in view.c.
 */
#pragma once

#include "aggregate/analysis/analysis.h"
#include "aggregate/views/view_table.h"

/* One sentence from a view, for the summary to quote. */
struct finding {
    char *text;
    enum category category; /* quoted when this category leads */
    bool alarm;             /* such as a deadlock: goes at the top of any report instead */
    bool tentative;         /* an alarm that is not certain, and so fails nothing */
    bool always;            /* quoted whichever category leads */
};

struct findings {
    struct finding *items;
    size_t count, capacity;
};

struct view_result {
    struct view_tables tables;
    struct findings *findings; /* of all the views so far; takes over the texts pushed to it */
    struct warnings *warnings; /* the report's */
    /* For a view that compares: the baseline, and the state that the same view gathered from it. */
    const struct analysis *baseline;
    const void *baseline_state;
};

struct view {
    const char *name;
    bool hidden;   /* serves a format, and is not for --show */
    bool timed;    /* needs the times of the shots, which dumps lack */
    bool finds;    /* offers findings, so it gathers for every report in text or JSON */
    bool alarms;   /* may raise one, so it gathers for every report whatever its format */
    bool compares; /* gathers only under --diff, and then from the baseline too */

    size_t state_size; /* the state starts zeroed */
    void (*shot)(void *state, const struct observed_shot *shot);
    void (*event)(void *state, const struct event *event); /* optional: every other event */
    /* Is called again if more runs arrive, so it leaves the sums as they are. Optional. */
    void (*finish)(void *state, const struct analysis *analysis, struct view_result *result);
    void (*deinit)(void *state);
};

/* In the order shown. They finish in reverse, so the summary has the others' findings. */
extern const struct view *const views[];
extern const size_t view_count;

/* NULL if there is none. */
const struct view *view_by_name(const char *name);

/* The sample's site, with the system call or MPI routine that it is in. */
struct place verdict_place(const struct verdict *verdict);
