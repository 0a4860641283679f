#include "sampler/core/core_shot.h"

#include "base/clock.h"
#include "sampler/capture/copy.h"
#include "sampler/core/registers.h"
#include "sampler/core/startup.h"

#include <string.h>

/* The probes learn from one thread what they need for another, such as where its stack lies. */
#define ROUNDS 2
#define MOST_COPIES (STACK_WINDOWS + 2) /* of one thread in one round */
#define MOST_GUARDS 4
#define SOME_TIME (3600 * SECOND) /* long after whatever the stages think they remember */

/* One core's process, with both halves of its probes. */
struct core_process {
    const struct core_target *core;
    struct tracked_process tracked;
    struct probe_states captured;
};

void core_shot_init(struct core_shot *shot, FILE *log, void (*drain)(struct core_shot *shot))
{
    *shot = (struct core_shot){
        .run = {.requests = &shot->requests,
                .queue = queue_create(),
                .unwinder = unwinder_create(),
                .batch = 1},
        .builder = {.run = &shot->run, .stop = STOP_ALL, .log = log},
        .images = image_cache_create(),
        .draft = raw_sample_create_draft(),
        .drain = drain,
    };
    probes_init_run(&shot->probes, &shot->run);
}

void core_shot_deinit(struct core_shot *shot)
{
    probes_deinit_run(&shot->probes);
    sample_builder_deinit(&shot->builder);
    unwinder_destroy(shot->run.unwinder);
    image_cache_destroy(shot->images);
    queue_destroy(shot->run.queue);
    VECTOR_DEINIT(&shot->requests);
    VECTOR_DEINIT(&shot->endings);
    free(shot->draft);
}

static void serve_requests(struct core_shot *shot, struct core_process *process)
{
    VECTOR_FOR_EACH (request, &shot->requests)
        if (request->type == REQUEST_PROBE)
            probes_take_request(&process->captured, request);
    shot->requests.count = 0;
}

/* The pointer of a stack that has overflowed lies below it, or in its guard. */
static void find_lost_stack(const struct core_file *core, uint64_t sp, struct copy_plan *plan)
{
    const struct core_segment *above = core_segment_from(core, sp);
    for (int guards = 0; above && !(above->flags & PF_W) && guards < MOST_GUARDS; guards++)
        above = core_segment_from(core, above->end);
    if (above && above->start > sp && !plan->next_window)
        plan->windows[plan->next_window++] = above->start;
}

/* Returns whether another copy would give more of the stack. */
static bool read_thread(struct core_shot *shot, struct core_process *process,
                        const struct core_thread *thread, struct tracked_thread *tracked)
{
    const struct core_file *file = &process->core->file;
    struct target_reader target = target_core(process->core, thread->tid);
    struct raw_sample *draft = shot->draft;
    *draft = (struct raw_sample){
        .pid = file->pid, .tid = thread->tid, .time_ns = SOME_TIME, .stat.cpu = -1};
    core_registers_describe(file, thread, &target, draft);
    find_lost_stack(file, draft->registers.value[REGISTER_SP], &tracked->stack.plan);
    copy_memory(&target, &tracked->stack.plan, draft);
    serve_requests(shot, process);
    probes_copy(&process->captured, &target, draft);
    probes_note_sample(&process->captured, draft);
    bool improvable = sample_builder_post(&shot->builder, &process->tracked, tracked, draft);
    missing_note_walk(&shot->missing, process->core, &shot->builder.walk);
    shot->drain(shot);
    return improvable;
}

/* A core has no names of threads. */
static struct tracked_thread *track_thread(struct core_shot *shot, struct tracked_process *process,
                                           pid_t tid)
{
    bool added;
    struct tracked_thread *thread =
        table_get(&process->threads, &tid, sizeof tid, sizeof *thread, &added);
    if (!added)
        return thread;
    const struct process *identity = process->program.identity;
    thread->tid = tid;
    thread->live = NEW(struct live_thread);
    thread->live->owner = process->program.live;
    thread->live->thread =
        (struct thread){.process = identity, .tid = tid, .name = xstrdup(identity->name)};
    VECTOR_PUSH(&shot->endings, (struct message){MESSAGE_THREAD_END, .thread = thread->live});
    return thread;
}

static void read_threads(struct core_shot *shot, struct core_process *process)
{
    shot->run.batch++;
    VECTOR_FOR_EACH (thread, &process->core->file.threads) {
        struct tracked_thread *tracked = track_thread(shot, &process->tracked, thread->tid);
        int copies = 1;
        while (read_thread(shot, process, thread, tracked) && copies < MOST_COPIES)
            copies++;
    }
}

static void read_process(struct core_shot *shot, struct core_process *process)
{
    record_list records = {0};
    serve_requests(shot, process);
    probes_read_process(&process->captured, 0, &process->tracked.program.target, &records);
    for (const struct record *record = NULL; (record = records_next(&records, record));)
        probes_take_record(&process->tracked.probes, record);
    VECTOR_DEINIT(&records);
    probes_end_batch(&process->tracked.probes);
}

void core_shot_add(struct core_shot *shot, const struct core_target *core)
{
    struct core_process process = {.core = core};
    struct probed_program *program = &process.tracked.program;
    struct process *identity = startup_identify(core);
    *program = (struct probed_program){.run = &shot->run,
                                       .pid = identity->pid,
                                       .target = target_core(core, core->file.threads.items->tid),
                                       .live = NEW(struct live_process),
                                       .identity = identity};
    identity->signal = core_registers_signal(&core->file, &program->target);
    program->live->process = identity;
    program->space = space_create(shot->images, &program->target);
    probes_init_process(&process.captured);
    probes_init_program(&process.tracked.probes, &shot->probes, program, program->target.tid);

    for (int round = 0; round < ROUNDS; round++)
        read_threads(shot, &process);
    read_process(shot, &process);

    shot->requests.count = 0;
    VECTOR_PUSH(&shot->endings, (struct message){MESSAGE_PROCESS_END, .process = program->live});
    TABLE_FOR_EACH (struct tracked_thread, thread, &process.tracked.threads)
        thread_history_deinit(&thread->history);
    table_deinit(&process.tracked.threads);
    probes_deinit_program(&process.tracked.probes);
    probes_deinit_process(&process.captured);
    space_destroy(program->space);
}
