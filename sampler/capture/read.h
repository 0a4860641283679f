/* Reads one thread from outside, through procfs, which it cannot notice. */
#pragma once

#include "sampler/messages/raw_sample.h"

struct sampled_thread;

struct read_state {
    struct proc_schedstat schedstat; /* as last read */
    int cpu;                         /* or -1 */
    bool gone;                       /* it has exited */
    bool blocked;                    /* its last sample stands until it runs */
    bool ran_realtime;               /* when it was last read */
    bool wanted, registers_wanted;   /* though it has not run */
    bool sampled;                    /* since it last became dormant */
    uint64_t reads;                  /* that have left a draft */
    unsigned unchanged;              /* reads in a row that found it had not run */
    unsigned changed;                /* reads in a row that found it had */
    uint32_t blocked_history;        /* a bit for each recent read, set if it was not running */
};

enum read_result {
    READ_UNCHANGED, /* its last sample stands */
    READ_GONE,
    READ_COMPLETE, /* the draft has all that an interrupt could add, or it cannot be read at all */
    READ_BLOCKED,  /* the draft lacks only the registers that the kernel does not show */
    READ_RUNNING,  /* the draft lacks a stack, which only an interrupt or perf can give */
};

/* The last three results leave a draft. */
enum read_result read_thread(struct sampled_thread *thread, struct raw_sample *draft);

/* Has the next read_thread read it in full. The wish for registers is for its caller to take. */
void read_request(struct read_state *state, bool with_registers);
bool read_take_registers_request(struct read_state *state);
/* Its last sample will not be shown as that of a blocked thread, and so cannot stand. */
void read_distrust_last(struct read_state *state);
void read_note_exit(struct read_state *state);
void read_note_dormant(struct read_state *state);

/* For a thread that would not stop. Leaves a draft if it is in a wait that no signal ends. */
bool read_stuck_thread(struct sampled_thread *thread, struct raw_sample *draft);
/* Whether a thread that was read while blocked has not run since. */
bool read_still_holds(struct sampled_thread *thread, const struct raw_sample *raw);
void read_wchan(struct raw_sample *raw);
