/*
 * Decides which processes of a parallel job are its ranks, and leaves out the rest: launchers,
 * wrappers and helpers, which would only dilute the shares. docs/hpc.md has the rules.
 */
#pragma once

#include "aggregate/analysis/catalog.h"
#include "aggregate/analysis/observation.h"
#include "aggregate/analysis/warnings.h"
#include "base/sink.h"

/* Processes of one name that were left out for one reason. */
struct left_out {
    const char *name, *role;
    uint64_t processes;
};

/* Set `catalog` and `classifier` in a zeroed one. */
struct roles {
    struct catalog *catalog;
    struct classifier *classifier;
    struct table left_out; /* of struct left_out */
    struct table noted;    /* the processes that it counts */
    bool kept_any;

    /* Of the current run. */
    const struct run *run;
    VECTOR(struct member) members; /* by slot */
    VECTOR(struct known_process *) numbered;
    bool changed;
    struct event event;
    struct shot shot;
    VECTOR(const struct sample *) kept;
    VECTOR(struct sample) copies;
};

void roles_deinit(struct roles *roles);

/* The event without what is left out, valid until the next call; NULL if nothing remains. */
const struct event *roles_filter(struct roles *roles, const struct event *event);
/* For a process of the latest shot. */
bool roles_is_rank(const struct roles *roles, const struct process *process);
/* For a process of the latest shot: the rank whose descendant it is, or NULL. */
const struct process *roles_owner(const struct roles *roles, const struct process *process);
/* For a process of the latest shot: keeps the rank of `known` true from now on. */
void roles_attach(struct roles *roles, const struct process *process, struct known_process *known);

/* "mpirun (launcher), 4 sh (wrapper)", or NULL. The caller frees it. */
char *roles_left_out_text(const struct roles *roles);
/* Returns whether it had to: when nothing was left. */
bool roles_warn(const struct roles *roles, struct warnings *warnings);
