/* Between snapshots: waits, and notices when the targets have come or gone. */
#pragma once

#include "cli/options/options.h"

struct watched_process {
    pid_t pid;
    uint64_t start_ticks;
};

struct target_watch {
    struct sampler_options options; /* for the next snapshot: of the pids given, those that live */
    VECTOR(struct watched_process) given, found;
    VECTOR(pid_t) pids;
};

void target_watch_init(struct target_watch *watch, const struct sampler_options *options);
void target_watch_deinit(struct target_watch *watch);

/* Whether any target lives. Brings `options` up to date. */
bool target_watch_has_target(struct target_watch *watch);
/* Waits until one does. False if none came by then, or a signal asks to finish. */
bool target_watch_await(struct target_watch *watch, int64_t until_ns);
/* Waits until the youngest that was found is so old: a job's ranks do not start at once. */
void target_watch_await_age(const struct target_watch *watch, int64_t age_ns);
/*
 * Waits until that time. False as soon as a signal asks to finish or the targets have ended; those
 * sought by name or job must stay away for `grace_ns`.
 */
bool target_watch_sleep(struct target_watch *watch, int64_t until_ns, int64_t grace_ns);
