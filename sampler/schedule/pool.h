/*
 * The workers: a thread on each CPU that the targets use, which sleeps there until a shot is due.
 * They keep their own time, so that nothing slow further down can delay or bunch shots; the last
 * to leave a shot hands in its records and plans the next. All of this is for one other thread.
 */
#pragma once

#include "sampler/messages/channel.h"

/* It signals `control->news` when it has become idle, or records pile up. */
struct pool *pool_create(const struct run_request *run, struct shared_control *control);
/* Waits for the shot that is under way, but for no call that is still being repaired. */
void pool_destroy(struct pool *pool);
/* Waits so long at most for the threads of all pools to end, and returns whether they have. */
bool pool_await_threads(int64_t until_ns);

/* For a request about a process or a thread. */
void pool_queue_request(struct pool *pool, const struct request *request);
/* Has the queued requests take effect now, unless a shot is under way, which then sees to that. */
void pool_apply_requests(struct pool *pool);

/* These two only while it is idle. The first returns whether there is more to survey. */
bool pool_survey(struct pool *pool);
void pool_take_shots(struct pool *pool, const struct shots_request *shots);

/* While the main process is stopped, no shot is taken. */
void pool_set_paused(struct pool *pool, bool paused);
/* CPU time that the rest of stackshot spends on a shot. It counts if no CPU is free. */
void pool_charge(struct pool *pool, int64_t cpu_ns);

/* Whether it is idle, or has many records. It becomes idle once `control->finishing` is set. */
bool pool_has_news(struct pool *pool);
/* Replaces `records` with those since the last call. */
void pool_collect(struct pool *pool, struct capture_status *status, record_list *records);
