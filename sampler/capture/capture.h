/* The raw copy of one thread in one shot, and the haul of them that a shot brings in. */
#pragma once

#include "sampler/capture/lock_word.h"
#include "sampler/capture/task.h"
#include "sampler/capture/watched_set.h"

/* Of a running thread that was stopped in a call: see waking.h. */
enum waking {
    WAKING_UNKNOWN,
    WAKING_AT_WORK,
    WAKING_WOKEN,
};

struct capture {
    struct capture *next;
    struct task *task;
    int64_t time_ns;
    enum thread_state state;
    enum waking waking;
    unsigned flags;        /* enum sample_flag */
    int refusal;           /* the errno value that ptrace or perf_event_open gave */
    struct proc_stat stat; /* only its CPU, if it has no state */
    struct proc_schedstat schedstat;
    struct registers registers; /* none are known if it has no stack */
    struct system_call call;
    char *descriptor; /* the link in /proc of the call's descriptor */
    struct watched watched;
    char wchan[48];
    struct lock_word lock;
    struct stack_copy copy;
    uint8_t bytes[];
};

/* The phase of one process in one shot. */
struct named_phase {
    struct named_phase *next;
    struct target *target;
    char name[PHASE_TEXT]; /* raw; "" for none */
};

/* One shot's captures. Threads that have none are as they were in the shot before. */
struct haul {
    struct haul *next;
    struct shot shot; /* without samples, and its time is the monotonic clock's */
    _Atomic(struct capture *) captures;
    _Atomic(struct glimpses *) glimpses;
    struct named_phase *_Atomic phases;
    atomic_size_t size; /* in bytes */
    task_list ended_tasks;
    VECTOR(struct target *) ended_targets;
};

/* Starts `draft` as a capture of which nothing is known. */
void capture_begin(struct capture *draft, struct task *task);
/* Copies the stack, and whatever else the registers and the call point to. */
void capture_fill(struct capture *draft, uint8_t *scratch);
void capture_note_wchan(struct capture *draft);
/* Between shots: has its target watch the lock that it waits for, in place of the one before. */
void capture_pin_lock(const struct capture *capture);
/* Ends a draft that will not be kept. */
void capture_discard(struct capture *draft);
/* Ends a draft by moving it, with its stack, to an allocation of its own. */
struct capture *capture_keep(struct capture *draft);

/* Takes over a kept capture. Several threads may add at once. */
void haul_add(struct haul *haul, struct capture *capture);
/* Reads what the target watches. Several threads may do so at once, for different targets. */
void haul_read_watch(struct haul *haul, struct target *target);
/* Destroys its captures, and the tasks and targets that ended in it. */
void haul_destroy(struct haul *haul);
