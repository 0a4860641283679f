/* A thread's latest context switches, which perf logs without stopping it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* NULL where perf is denied, and before Linux 4.17. It keeps no descriptor. */
struct switch_log *switch_log_create(pid_t tid);
void switch_log_destroy(struct switch_log *log);

/*
 * Logs count as locked memory of the user, which the kernel also holds against a process's limit
 * when that uses io_uring or MSG_ZEROCOPY. Says whether one more would leave it nearly all of that.
 */
bool switch_log_is_affordable(pid_t pid);

enum standing {
    STANDING_UNKNOWN, /* the log does not reach back that far */
    STANDING_ON_CPU,
    STANDING_PREEMPTED,
    STANDING_YIELDED, /* it lost its CPU so soon that a call of its own may be the cause */
    STANDING_WAITING, /* asleep, or woken and still without a CPU */
};

/* At a recent time on the monotonic clock. `log` may be NULL. */
enum standing switch_log_standing(const struct switch_log *log, int64_t time_ns);
/* The latest switch up to that time, or 0 if none is known. */
int64_t switch_log_latest(const struct switch_log *log, int64_t time_ns);
