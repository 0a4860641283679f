#include "sampler/probes/probes.h"

#include <assert.h>
#include <string.h>

static const struct probe *const probes[PROBE_COUNT] = {
    [PROBE_DESCRIPTORS] = &descriptors_probe, [PROBE_CALLERS] = &callers_probe,
    [PROBE_PHASES] = &phases_probe,           [PROBE_LOCKS] = &locks_probe,
    [PROBE_PYTHON] = &python_probe,
};

/* Runs the statement that follows for each probe that has the hook. */
#define FOR_EACH_WITH(hook, id)                            \
    for (enum probe_id id = 0; (id) < PROBE_COUNT; (id)++) \
        if (probes[id]->hook)

void probe_request(const struct probed_program *program, enum probe_id id, const void *data,
                   size_t size)
{
    struct request request = {REQUEST_PROBE, program->id, .probe.id = id};
    assert(size <= sizeof request.probe.data);
    memcpy(request.probe.data, data, size);
    VECTOR_PUSH(program->run->requests, request);
}

void probe_request_read(const struct probed_program *program, pid_t tid)
{
    VECTOR_PUSH(program->run->requests,
                (struct request){.type = REQUEST_READ_AGAIN, program->id, tid});
}

void probes_init_process(struct probe_states *states)
{
    FOR_EACH_WITH (capture_state_size, id)
        states->of[id] = xcalloc(1, probes[id]->capture_state_size);
}

void probes_deinit_process(struct probe_states *states)
{
    FOR_EACH_WITH (capture_deinit, id)
        probes[id]->capture_deinit(states->of[id]);
    FOR_EACH_WITH (capture_state_size, id)
        free(states->of[id]);
}

void probes_copy(const struct probe_states *states, const struct target_reader *target,
                 struct raw_sample *draft)
{
    FOR_EACH_WITH (copy, id)
        probes[id]->copy(states->of[id], target, draft);
}

void probes_read_process(const struct probe_states *states, uint32_t process,
                         const struct target_reader *target, record_list *records)
{
    FOR_EACH_WITH (read_process, id)
        probes[id]->read_process(
            states->of[id], target,
            &(struct probe_output){records, {RECORD_PROBE, process, .probe = id}});
}

void probes_note_sample(const struct probe_states *states, const struct raw_sample *raw)
{
    FOR_EACH_WITH (note_sample, id)
        probes[id]->note_sample(states->of[id], raw);
}

void probes_note_exit(const struct probe_states *states, pid_t tid)
{
    FOR_EACH_WITH (note_exit, id)
        probes[id]->note_exit(states->of[id], tid);
}

void probes_take_request(const struct probe_states *states, const struct request *request)
{
    probes[request->probe.id]->take_request(states->of[request->probe.id], request->probe.data);
}

void probes_init_run(struct probe_states *shared, struct probe_run *run)
{
    FOR_EACH_WITH (run_create, id)
        shared->of[id] = probes[id]->run_create(run);
}

void probes_deinit_run(struct probe_states *shared)
{
    FOR_EACH_WITH (run_destroy, id)
        if (shared->of[id])
            probes[id]->run_destroy(shared->of[id]);
}

void probes_init_program(struct probe_states *states, const struct probe_states *shared,
                         const struct probed_program *program, pid_t tid)
{
    FOR_EACH_WITH (program_create, id)
        states->of[id] = probes[id]->program_create(shared->of[id], program, tid);
}

void probes_deinit_program(struct probe_states *states)
{
    FOR_EACH_WITH (program_destroy, id)
        if (states->of[id])
            probes[id]->program_destroy(states->of[id]);
    *states = (struct probe_states){0};
}

void probes_prepare(const struct probe_states *states, pid_t tid)
{
    FOR_EACH_WITH (prepare, id)
        probes[id]->prepare(states->of[id], tid);
}

void probes_describe(const struct probe_states *states, const struct probed_sample *sample)
{
    FOR_EACH_WITH (describe, id)
        probes[id]->describe(states->of[id], sample);
}

void probes_take_record(const struct probe_states *states, const struct record *record)
{
    probes[record->probe]->take_record(states->of[record->probe], record_data(record),
                                       record->size);
}

void probes_end_thread(const struct probe_states *states, pid_t tid)
{
    FOR_EACH_WITH (end_thread, id)
        probes[id]->end_thread(states->of[id], tid);
}

void probes_end_batch(const struct probe_states *states)
{
    FOR_EACH_WITH (end_batch, id)
        probes[id]->end_batch(states->of[id]);
}
