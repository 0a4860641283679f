/* A thread's latest context switches, which perf logs as PERF_RECORD_SWITCH. */
#pragma once

#include "sampler/messages/raw_sample.h"

/* NULL where perf is denied, and before Linux 4.17. It keeps no descriptor. */
struct switch_log *switch_log_create(pid_t tid);
void switch_log_destroy(struct switch_log *log);

/*
 * Logs count as locked memory of the user, which the kernel also holds against a process's limit
 * when that uses io_uring or MSG_ZEROCOPY. Says whether one more would leave it nearly all of that.
 */
bool switch_log_is_affordable(pid_t pid);

/* At a recent time on the monotonic clock. `log` may be NULL. */
enum switch_state switch_log_state(const struct switch_log *log, int64_t time_ns);
/* The latest switch up to that time, or 0 if none is known. */
int64_t switch_log_latest(const struct switch_log *log, int64_t time_ns);
