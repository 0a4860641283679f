/* Between snapshots: waits, and notices when the targets have come or gone. */
#pragma once

#include "cli/options/options.h"

struct watched_process {
    pid_t pid;
    uint64_t start_ticks;
};

struct vigil {
    struct sampler_options wishes; /* for the next snapshot: of the pids given, those that live */
    VECTOR(struct watched_process) given, found;
    VECTOR(pid_t) pids;
};

void vigil_init(struct vigil *vigil, const struct sampler_options *wishes);
void vigil_deinit(struct vigil *vigil);

/* Whether any target lives. Brings `wishes` up to date. */
bool vigil_has_target(struct vigil *vigil);
/* Waits until one does. False if none came by then, or a signal asks to finish. */
bool vigil_await_target(struct vigil *vigil, int64_t until_ns);
/* Waits until the youngest that was found is so old: a job's ranks do not start at once. */
void vigil_let_settle(const struct vigil *vigil, int64_t age_ns);
/*
 * Waits until that time. False as soon as a signal asks to finish or the targets have ended; those
 * sought by name or job must stay away for `grace_ns`.
 */
bool vigil_sleep(struct vigil *vigil, int64_t until_ns, int64_t grace_ns);
