/*
 * The lookouts: a thread on each CPU that the targets use, which sleeps there until a shot is due.
 * They keep their own time, so that nothing slow further down can delay or bunch shots; the last
 * to leave a shot hands in its haul and plans the next.
 */
#pragma once

#include "sampler/capture/capture.h"
#include "sampler/crew/bell.h"

struct crew_options {
    enum stop_mode stop;
    double rate, max_overhead;
    struct bell *news; /* rung when the crew stands down, or hauls pile up */
};

struct crew *crew_create(const struct crew_options *options);
/* Waits for the lookouts to exit. Destroys the targets and hauls that it still has. */
void crew_destroy(struct crew *crew);

enum priority crew_priority(const struct crew *crew);
unsigned crew_cpu_count(const struct crew *crew);

/* Takes over a target, which joins the next shot. Threads that it does not know are found then. */
void crew_add_target(struct crew *crew, struct target *target);

/* Takes `shots` shots, none after `until_ns`, then stands down. Only while it is stood down. */
void crew_start(struct crew *crew, int64_t first_ns, uint64_t shots, int64_t until_ns);
/* As crew_start, but keeps to the schedule. */
void crew_continue(struct crew *crew, uint64_t shots, int64_t until_ns);
/* Stands down as soon as no shot is under way. Safe in a signal handler. */
void crew_dismiss(struct crew *crew);

struct crew_status {
    bool stood_down;
    bool targets_ended;
    struct error *failure; /* the caller's */
};

/* The hauls since the last call, oldest first, which the caller owns. */
struct haul *crew_collect(struct crew *crew, struct crew_status *status);

/* CPU time that the rest of stackshot has spent on `shots` shots. It counts if no CPU is free. */
void crew_charge(struct crew *crew, int64_t cpu_ns, size_t shots);

/* Waits until no shot is under way, and lets none begin. Both are safe in a signal handler. */
void crew_suspend(struct crew *crew);
void crew_resume(struct crew *crew);
