/* Notices which program a process runs, and saves from /proc what it takes to name a young one. */
#pragma once

#include "sampler/messages/program.h"
#include "sampler/messages/records.h"

#include <stdatomic.h>

struct sampled_process;

struct program_state {
    _Atomic uint64_t id; /* as in struct proc_stat */
    uint64_t code_kib;   /* that it had mapped when its files were saved */
    _Atomic int64_t young_until_ns;
    atomic_bool checked;           /* in this shot */
    struct program_record *unsent; /* or NULL */
};

/* The files of one that is not `young` are left for the main process to read. */
void program_init(struct sampled_process *process, const struct proc_stat *stat, bool young);
void program_deinit(struct program_state *state);

/* For any worker that has a sample of the process, at best while its thread stands still. */
void program_check(struct sampled_process *process, const struct raw_sample *raw);
/* Between shots, and before its samples: adds a RECORD_PROGRAM if there is news. */
void program_send(struct sampled_process *process, record_list *records);
/* After its samples. */
void program_end_shot(struct program_state *state);
