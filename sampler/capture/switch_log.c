#include "sampler/capture/switch_log.h"

#include "base/clock.h"
#include "sampler/arch/arch.h"

#include <linux/perf_event.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#define SHORTEST_TURN (500 * MICROSECOND) /* less than any scheduler's default slice */

#define MOST_LOGS 1024
#define PARTS_OF_LIMIT 16 /* of which the logs may take one */

struct switch_record {
    struct perf_event_header header;
    int64_t time_ns;
};

#define RECORDS (arch_page_size() / sizeof(struct switch_record))
#define LOG_SIZE (2 * arch_page_size())

/* The mapping itself. In its second page, the kernel writes records backwards over the oldest. */
struct switch_log {
    struct perf_event_mmap_page page;
};

static atomic_size_t log_count;

/* Older kernels log a preemption as they do a sleep. */
static bool marks_preemptions(void)
{
    struct utsname system;
    if (uname(&system))
        return false;
    char *rest;
    long major = strtol(system.release, &rest, 10);
    return major > 4 || (major == 4 && *rest == '.' && strtol(rest + 1, NULL, 10) >= 17);
}

struct switch_log *switch_log_create(pid_t tid)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof attributes,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TIME,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        .context_switch = 1,
        .write_backward = 1,
        .watermark = 1,
        .wakeup_watermark = arch_page_size(),
    };
    if (!marks_preemptions())
        return NULL;
    int fd = (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0)
        return NULL;
    void *log = mmap(NULL, LOG_SIZE, PROT_READ, MAP_SHARED, fd, 0);
    close(fd);
    log_count += log != MAP_FAILED;
    return log == MAP_FAILED ? NULL : log;
}

void switch_log_destroy(struct switch_log *log)
{
    if (!log)
        return;
    munmap(log, LOG_SIZE);
    log_count--;
}

bool switch_log_is_affordable(pid_t pid)
{
    struct rlimit limit;
    return log_count < MOST_LOGS && prlimit(pid, RLIMIT_MEMLOCK, NULL, &limit) == 0 &&
           (log_count + 1) * LOG_SIZE <= limit.rlim_cur / PARTS_OF_LIMIT;
}

static uint64_t records_written(const struct switch_log *log)
{
    return -__atomic_load_n(&log->page.data_head, __ATOMIC_ACQUIRE) / sizeof(struct switch_record);
}

/* They are numbered from 1. False for one that has been overwritten, or is being. */
static bool read_record(const struct switch_log *log, uint64_t number, struct switch_record *record)
{
    *record = ((const struct switch_record *)log)[RECORDS + -number % RECORDS];
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    return number && records_written(log) - number < RECORDS - 1;
}

/* Returns the number of the latest record up to that time, or 0. */
static uint64_t find_record(const struct switch_log *log, int64_t time_ns,
                            struct switch_record *record)
{
    for (uint64_t number = log ? records_written(log) : 0;
         number && read_record(log, number, record); number--)
        if (record->time_ns <= time_ns)
            return number;
    return 0;
}

enum switch_state switch_log_state(const struct switch_log *log, int64_t time_ns)
{
    struct switch_record last, before;
    uint64_t number = find_record(log, time_ns, &last);
    if (!number)
        return SWITCH_UNKNOWN;
    if (!(last.header.misc & PERF_RECORD_MISC_SWITCH_OUT))
        return SWITCH_ON_CPU;
    if (!(last.header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT))
        return SWITCH_WAITING;
    return read_record(log, number - 1, &before) && last.time_ns - before.time_ns < SHORTEST_TURN
               ? SWITCH_YIELDED
               : SWITCH_PREEMPTED;
}

int64_t switch_log_latest(const struct switch_log *log, int64_t time_ns)
{
    struct switch_record record;
    return find_record(log, time_ns, &record) ? record.time_ns : 0;
}
