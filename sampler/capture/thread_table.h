/* The processes of a run, and which of their threads the next shot reads. */
#pragma once

#include "sampler/capture/descendants.h"
#include "sampler/capture/thread.h"
#include "sampler/messages/records.h"

typedef VECTOR(struct sampled_process *) process_list;

struct thread_table {
    process_list processes;
    process_list born; /* found in this shot */
    struct table by_id;
    uint32_t last_id;
    struct family family;
    size_t thread_count;
    bool has_shot;
    bool run_ended;                              /* with a process that was to end it */
    size_t surveyed_processes, surveyed_threads; /* the latter of the next process */
};

void thread_table_init(struct thread_table *table, const struct run_request *run);
void thread_table_deinit(struct thread_table *table);

/* In a shot, for one worker: adds to `born` the descendants that it does not know yet. */
void thread_table_find_born(struct thread_table *table);
/* The same: adds the threads that it does not know yet to `new`. */
void process_list_threads(struct sampled_process *process);
/* The same: has the probes read what they want of the whole process. */
void process_run_probes(struct sampled_process *process, record_list *records);

/* The rest are for between shots. Those that take `records` add what has ended to them. */

/* Takes the requests that are about processes and threads, and empties the list. */
void thread_table_apply(struct thread_table *table, request_list *requests, record_list *records);

/*
 * The first read of a thread costs the most, so it is not left to a shot, which holds CPUs. Adds
 * the blocked threads' samples to `records`, up to a limit, and returns whether there are more.
 * With `all_active`, none becomes dormant for it.
 */
bool thread_table_survey(struct thread_table *table, bool all_active, record_list *records);

/* Learns from a sample of the shot that is being closed, and adds it to `records`. */
void thread_table_take_sample(struct open_sample sample, record_list *records);
/* After those: sorts the threads into active and dormant. */
void thread_table_settle(struct thread_table *table, int64_t instant_ns, record_list *records);
