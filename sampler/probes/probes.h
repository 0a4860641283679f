/* Calls one hook of every probe. probe.h says when each is due. */
#pragma once

#include "sampler/probes/probe.h"

/* What the probes keep for one process, one program or one run. */
struct probe_states {
    void *of[PROBE_COUNT];
};

/* In the capture process. */

void probes_init_process(struct probe_states *states);
void probes_deinit_process(struct probe_states *states);
void probes_copy(const struct probe_states *states, const struct target_reader *target,
                 struct raw_sample *draft);
void probes_read_process(const struct probe_states *states, uint32_t process,
                         const struct target_reader *target, record_list *records);
void probes_note_sample(const struct probe_states *states, const struct raw_sample *raw);
void probes_note_exit(const struct probe_states *states, pid_t tid);
void probes_take_request(const struct probe_states *states, const struct request *request);

/* On the unwinder thread. Each deinit takes zeroed states too. */

void probes_init_run(struct probe_states *shared, struct probe_run *run);
void probes_deinit_run(struct probe_states *shared);
void probes_init_program(struct probe_states *states, const struct probe_states *shared,
                         const struct probed_program *program, pid_t tid);
void probes_deinit_program(struct probe_states *states);
void probes_prepare(const struct probe_states *states, pid_t tid);
void probes_describe(const struct probe_states *states, const struct probed_sample *sample);
void probes_take_record(const struct probe_states *states, const struct record *record);
void probes_end_thread(const struct probe_states *states, pid_t tid);
void probes_end_batch(const struct probe_states *states);
