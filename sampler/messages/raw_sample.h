/*
 * One thread in one shot, as the capture process saw it: evidence, and no verdict.
 *
 * It is one block of plain data with ids and no pointers, so it can be copied, sent or saved as
 * bytes. Once its shot is closed nothing changes it. sampler/resolve/ says what it means.
 */
#pragma once

#include "sampler/proc/parse.h"
#include "sampler/unwind/unwind.h"

#define STACK_WINDOWS 15
#define RAW_SAMPLE_ROOM (1280 << 10) /* for `bytes`, in a draft */

enum stop_outcome {
    STOP_NOT_TRIED,
    STOP_AVOIDED,        /* an ignored signal could have cut another thread's call meanwhile */
    STOP_LEFT_TO_TRACER, /* its process is about to trace its own threads */
    STOP_REFUSED,
    STOP_NEVER_CAME,
    STOP_TAKEN,
    STOP_BY_JOB_CONTROL,
};

enum repair_outcome {
    REPAIR_NOT_NEEDED,
    REPAIR_RESTARTED,
    REPAIR_CONTINUED, /* by further calls, at each of which the thread stops again */
    REPAIR_IMPOSSIBLE,
};

struct stop_evidence {
    enum stop_outcome outcome;
    enum repair_outcome repair;
    bool remote;        /* no worker had taken its CPU */
    bool has_schedstat; /* read after the stop, or after the wait for it */
    struct proc_schedstat schedstat;
    int64_t cpu_taken_ns;   /* since when a worker had the CPU */
    int64_t worker_woke_ns; /* by when it certainly had */
    int64_t cpu_given_ns;   /* when it gave the CPU up again, or may have */
    int64_t stopped_ns;
    int64_t rival_preempted_ns; /* the latest at which another such thread had lost that CPU */
};

/* The `sched` file from just before an interrupt and from within the stop. */
struct wakeup_evidence {
    bool known;
    struct proc_sched before, after;
    uint64_t queued_ns; /* its wait for a CPU between the two */
    bool unpreempted;   /* its CPU was taken, and yet it has not lost one since an earlier shot */
};

/* By perf's PERF_RECORD_SWITCH records. */
enum switch_state {
    SWITCH_UNKNOWN, /* there is no log, or it does not reach back that far */
    SWITCH_ON_CPU,
    SWITCH_PREEMPTED,
    SWITCH_YIELDED, /* it lost its CPU so soon that a call of its own may be the cause */
    SWITCH_WAITING, /* asleep, or woken and still without a CPU */
};

struct switch_evidence {
    enum switch_state at_instant;
    bool switched_since; /* between the instant and the reading */
    bool by_our_stop;    /* the switch that gives `at_instant` may be our last interrupt */
};

enum perf_reading {
    PERF_NOT_TRIED,
    PERF_NOTHING,
    PERF_USER,
    PERF_KERNEL,
    PERF_KERNEL_UNSEEN, /* it was in the kernel, where an ordinary user gets no registers */
};

/* What the thread's registers and call point to, beside its stack. */
struct memory_evidence {
    bool has_call_code, has_fault_code, has_timeout;
    uint8_t call_code[ARCH_CALL_CODE_SIZE];   /* up to the PC */
    uint8_t fault_code[ARCH_FAULT_CODE_SIZE]; /* from the PC */
    uint64_t timeout[2];                      /* a timespec or a timeval */
};

struct raw_sample {
    uint32_t process; /* the id that its first RECORD_PROGRAM gave it */
    pid_t pid, tid;
    int64_t time_ns;

    enum thread_state listed_state; /* as procfs has it */
    struct proc_stat stat;          /* only its CPU, if it has no state */
    struct proc_schedstat schedstat;
    char wchan[48];
    bool unstarted;       /* it has yet to get its first CPU */
    bool blocked_lately;  /* in one of the last 32 shots */
    bool may_sleep;       /* for perf: it is no thread that only computes */
    bool call_unreadable; /* only its code could tell of a call, and a core's binary is missing */
    int refusal;          /* the errno value that ptrace or perf_event_open gave */
    struct stop_evidence stop;
    struct wakeup_evidence wakeup;
    struct switch_evidence switches;
    enum perf_reading perf;

    struct registers registers; /* none are known if it has no stack */
    struct system_call call;
    struct memory_evidence memory;

    /* `bytes` has the pieces of the stack, one after another, and then the attachments. */
    uint32_t piece_count, stack_size, size;
    struct {
        uint64_t address, size;
    } pieces[1 + STACK_WINDOWS];
    _Alignas(8) uint8_t bytes[];
};

/* What a probe has copied for a sample. */
enum attachment {
    ATTACHMENT_DESCRIPTOR, /* the link in /proc of the call's descriptor */
    ATTACHMENT_POLL_SET,
    ATTACHMENT_LOCK_WORD,
    ATTACHMENT_PYTHON,
};

/* A draft is a raw sample that is being made, with RAW_SAMPLE_ROOM bytes. The caller frees it. */
struct raw_sample *raw_sample_create_draft(void);
/* Takes from a draft its registers, its call and all that was copied by way of them. */
void raw_sample_forget_copy(struct raw_sample *draft);
/* After its stack has been copied. */
void raw_sample_attach(struct raw_sample *draft, enum attachment kind, const void *data,
                       size_t size);

static inline size_t raw_sample_size(const struct raw_sample *raw)
{
    return sizeof *raw + raw->size;
}

/* A copy of just that size, for the caller to free. */
struct raw_sample *raw_sample_duplicate(const struct raw_sample *raw);

/* NULL if it has none of that kind. */
const void *raw_sample_attachment(const struct raw_sample *raw, enum attachment kind);
/* NULL unless one piece of its stack has all `size` bytes. */
const uint8_t *raw_sample_stack_at(const struct raw_sample *raw, uint64_t address, size_t size);
void raw_sample_pieces(const struct raw_sample *raw, struct stack_piece pieces[1 + STACK_WINDOWS]);

/* Whether its stack is that of a thread that stood still by itself. */
bool raw_sample_is_blocked(const struct raw_sample *raw);
bool raw_sample_was_interrupted(const struct raw_sample *raw);
/* The number of its call, taken from the code where the call has returned or been resumed. */
long raw_sample_call_number(const struct raw_sample *raw);
