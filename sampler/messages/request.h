/*
 * All that flows back from the main process to the capture process. Requests are plain data, and
 * those about a process or a thread take effect between two shots.
 */
#pragma once

#include "base/vector.h"
#include "sampler/messages/raw_sample.h"

#define PROBE_REQUEST_SIZE 136

#define COPY_FIRST_SIZE (256 << 10) /* of a stack whose root is not known yet */
#define COPY_WINDOW_SIZE (32 << 10)
#define COPY_MARGIN 256 /* copied beyond what the last walk read */

/* How much of a thread's stack to copy. A zeroed plan is for a stack that is not known yet. */
struct copy_plan {
    uint64_t top;                    /* where the last walk stopped reading */
    uint64_t windows[STACK_WINDOWS]; /* addresses beyond huge frames, or on another stack */
    unsigned next_window;
};

enum request_type {
    REQUEST_BEGIN_RUN,
    REQUEST_SURVEY, /* before the first shot: read some more of the threads for the first time */
    REQUEST_SHOTS,
    REQUEST_END_RUN,
    REQUEST_WAIT, /* with the reply until there is news, or until that time */

    REQUEST_ADD_PROCESS, /* unless it has gone, or is sampled already */
    REQUEST_SET_FOREIGN, /* whether it runs a program whose registers we cannot read */
    REQUEST_PROBE,
    REQUEST_COPY_PLAN,
    REQUEST_READ_AGAIN, /* though the thread has not run */
    REQUEST_REGISTERS,  /* the same, and interrupt it if that is harmless */
};

struct run_request {
    enum stop_mode stop;
    double rate, max_overhead;
    bool children;
    pid_t main_pid;
    pid_t reaper; /* stackshot's own process that gets a launched command's orphans, or 0 */
};

struct shots_request {
    int64_t lead_ns; /* until the first; 0 to keep to the schedule */
    uint64_t count;
    int64_t until_ns;
};

struct request {
    enum request_type type;
    uint32_t process;
    pid_t tid;
    union {
        struct run_request run;
        struct shots_request shots;
        struct {
            int64_t until_ns;
            int64_t cpu_ns; /* that the main process has lately taken for a shot, or 0 */
        } wait;
        struct {
            pid_t pid;
            bool ends_run;
        } added;
        bool foreign;
        struct copy_plan plan;
        struct {
            unsigned id; /* enum probe_id */
            _Alignas(8) uint8_t data[PROBE_REQUEST_SIZE];
        } probe;
    };
};

typedef VECTOR(struct request) request_list;

/* The capture process answers each list of requests with this, and the records that it has. */
struct capture_status {
    bool idle;      /* it has taken the shots that were asked for, or can take no more */
    bool surveying; /* another REQUEST_SURVEY has more to read */
    bool targets_ended;
    enum priority priority;
    unsigned cpus;
    char failure[256], warning[256]; /* or "" */
};
