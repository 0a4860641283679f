/* Gives samples the phase that their process has named through contrib/stackshot_phase.h. */
#include "base/text.h"
#include "sampler/probes/phases/anchors.h"
#include "sampler/probes/probe.h"

#include <string.h>

static void take_request(void *state, const void *data)
{
    struct phase_reader *reader = state;
    memcpy(&reader->anchors, data, sizeof reader->anchors);
}

static void read_process(void *state, const struct target_reader *target,
                         const struct probe_output *output)
{
    char name[PHASE_TEXT];
    if (phase_read(state, target, name))
        probe_output_add(output, name, strlen(name) + 1);
}

struct program_phases {
    const struct probed_program *program;
    struct anchor_search search;
};

static void find_anchors(struct program_phases *phases, pid_t tid)
{
    const struct probed_program *program = phases->program;
    uint64_t generation;
    const struct maps *maps = space_maps(program->space, &generation);
    if (anchors_find(&phases->search, PROGRAM_TARGET(program, tid), maps, generation))
        probe_request(program, PROBE_PHASES, &phases->search.found, sizeof phases->search.found);
}

static void *program_create(void *shared, const struct probed_program *program, pid_t tid)
{
    (void)shared;
    struct program_phases *phases = NEW(struct program_phases);
    phases->program = program;
    find_anchors(phases, tid);
    return phases;
}

static void program_destroy(void *state)
{
    struct program_phases *phases = state;
    anchor_search_deinit(&phases->search);
    free(phases);
}

static void describe(void *state, const struct probed_sample *sample)
{
    if (sample->walk)
        find_anchors(state, sample->raw->tid);
}

static void take_record(void *state, const void *data, size_t size)
{
    (void)size;
    const struct probed_program *program = ((struct program_phases *)state)->program;
    queue_post(program->run->queue,
               &(struct message){MESSAGE_PHASE, program->live, .owned = text_clean(data)});
}

const struct probe phases_probe = {
    .capture_state_size = sizeof(struct phase_reader),
    .take_request = take_request,
    .read_process = read_process,
    .program_create = program_create,
    .program_destroy = program_destroy,
    .describe = describe,
    .take_record = take_record,
};
