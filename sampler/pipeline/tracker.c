#include "sampler/pipeline/tracker.h"

#include "base/clock.h"
#include "base/text.h"
#include "sampler/pipeline/sample_builder.h"
#include "sampler/proc/files.h"
#include "sampler/proc/identity.h"
#include "sampler/resources/monitor.h"
#include "sampler/target/live.h"

#include <string.h>

/* By which a launched command may precede its first run. */
#define LAUNCH_LEAD (500 * MILLISECOND)

#define SAVED_BATCHES 10 /* for which the saved files of a program are kept */

struct tracker {
    struct image_cache *images;
    struct probe_run run;
    struct probe_states probes;
    struct sample_builder builder;
    struct table processes; /* by id */
    int64_t new_after_ns;   /* since boot: a process born later counts from its birth */
    struct resource_monitor *monitor;
};

static void post_resources(void *queue, void *live, const struct resources *resources)
{
    queue_post(queue, &(struct message){MESSAGE_RESOURCES, live,
                                        .owned = xmemdup(resources, sizeof *resources)});
}

struct tracker *tracker_create(const struct sampler_options *options, struct message_queue *queue,
                               request_list *requests)
{
    struct tracker *tracker = NEW(struct tracker);
    tracker->images = image_cache_create();
    tracker->run = (struct probe_run){requests, queue, unwinder_create(), options->origins, 1};
    tracker->builder.run = &tracker->run;
    tracker->builder.stop = options->stop;
    tracker->builder.log = options->log;
    probes_init_run(&tracker->probes, &tracker->run);
    tracker->new_after_ns = clock_read(CLOCK_BOOTTIME) - (options->launched ? LAUNCH_LEAD : 0);
    tracker->monitor = resource_monitor_create(
        &(struct monitor_options){options->counters, options->children, post_resources, queue});
    return tracker;
}

void tracker_destroy(struct tracker *tracker)
{
    if (!tracker)
        return;
    resource_monitor_destroy(tracker->monitor);
    probes_deinit_run(&tracker->probes);
    sample_builder_deinit(&tracker->builder);
    unwinder_destroy(tracker->run.unwinder);
    image_cache_destroy(tracker->images);
    free(tracker);
}

static void post(const struct tracked_process *process, const struct message *message)
{
    queue_post(process->program.run->queue, message);
}

static void post_usage(struct tracked_process *process, struct tracked_thread *thread)
{
    struct message message = {MESSAGE_USAGE, process->program.live, .thread = thread->live};
    if (meter_take(&thread->meter, &message.usage))
        post(process, &message);
}

static void end_thread(struct tracked_process *process, struct tracked_thread *thread)
{
    post_usage(process, thread);
    post(process, &(struct message){MESSAGE_THREAD_END, .thread = thread->live});
    probes_end_thread(&process->probes, thread->tid);
    thread_history_deinit(&thread->history);
    table_remove(&process->threads, thread);
}

static void post_end_of_program(struct tracked_process *process)
{
    TABLE_FOR_EACH (struct tracked_thread, thread, &process->threads)
        end_thread(process, thread);
    process->usage.sampled = false;
    post(process, &(struct message){MESSAGE_PROCESS_END, .process = process->program.live});
}

static void forget_program(struct tracked_process *process)
{
    probes_deinit_program(&process->probes);
    space_destroy(process->program.space);
}

static void end_process(struct tracker *tracker, struct tracked_process *process)
{
    resource_monitor_remove(tracker->monitor, process->program.pid, process->start_ticks);
    post_end_of_program(process);
    forget_program(process);
    free(process->record);
    table_remove(&tracker->processes, process);
}

static bool is_same_program(const struct process *a, const struct process *b)
{
    return a->executable && b->executable && strcmp(a->executable, b->executable) == 0 &&
           strcmp(a->name, b->name) == 0 && a->rank == b->rank;
}

static struct process *identity_of(const struct program_record *record, pid_t tid)
{
    if (record->has_files)
        return identity_create_from(
            record->pid, tid,
            &(struct identity_files){&record->stat, program_file(record, PROGRAM_EXE),
                                     program_file(record, PROGRAM_MAPS),
                                     program_block(record, PROGRAM_CMDLINE),
                                     program_block(record, PROGRAM_ENVIRON)});
    struct process *identity = identity_create(record->pid, tid);
    if (!identity->name[0]) {
        free((char *)identity->name);
        identity->name = text_clean(record->stat.name);
        identity->parent = record->stat.parent;
    }
    return identity;
}

static void identify(struct tracker *tracker, struct tracked_process *process,
                     const struct program_record *record, pid_t tid)
{
    struct probed_program *program = &process->program;
    struct process *identity = identity_of(record, tid);
    identity->flags |= record->under_mpi ? PROCESS_UNDER_MPI : 0;
    if (program->live && is_same_program(identity, program->identity)) {
        identity_destroy(identity);
        return;
    }
    if (program->live) {
        process_usage_post(&tracker->processes, process);
        post_end_of_program(process);
    }
    identity->start_ticks = process->start_ticks;
    program->live = NEW(struct live_process);
    program->identity = program->live->process = identity;
}

static struct target_reader reader_of(struct tracked_process *process, pid_t tid)
{
    pid_t pid = process->program.pid;
    return process->record ? target_saved(&process->saved, pid, tid) : target_live(pid, tid);
}

static void begin_program(struct tracker *tracker, struct tracked_process *process,
                          const struct program_record *record)
{
    struct probed_program *program = &process->program;
    pid_t tid = proc_live_thread(program->pid);
    tid = tid ? tid : program->pid;
    identify(tracker, process, record, tid);
    resource_monitor_add(tracker->monitor, program->pid, process->start_ticks, process->is_new,
                         program->live);
    forget_program(process);
    process->saved.read_ns = 0;
    struct target_reader target = reader_of(process, tid);
    program->space = space_create(tracker->images, &target);
    bool foreign = record->stat.narrow || !identity_is_native(program->pid, tid);
    if (foreign != process->foreign)
        VECTOR_PUSH(tracker->run.requests,
                    (struct request){REQUEST_SET_FOREIGN, program->id, .foreign = foreign});
    process->foreign = foreign;
    if (foreign)
        queue_warn(
            tracker->run.queue,
            xasprintf("process %d runs a 32-bit program, so it has no stacks", program->pid));
    probes_init_program(&process->probes, &tracker->probes, program, tid);
}

static void keep_files(struct tracked_process *process, const struct program_record *record)
{
    free(process->record);
    process->record = NULL;
    if (!record || !record->has_files)
        return;
    process->record = xmemdup(record, program_record_size(record));
    process->record_batch = process->program.run->batch;
    process->saved.maps = program_file(process->record, PROGRAM_MAPS);
    process->saved.status = program_file(process->record, PROGRAM_STATUS);
    process->saved.saved_ns = record->time_ns;
    process->saved.ancestor = record->root;
}

static void take_program(struct tracker *tracker, uint32_t id, const struct program_record *record)
{
    bool added;
    struct tracked_process *process =
        table_get(&tracker->processes, &id, sizeof id, sizeof *process, &added);
    if (added) {
        process->program = (struct probed_program){&tracker->run, id, .pid = record->pid,
                                                   .target = target_live(record->pid, record->pid)};
        process->start_ticks = record->stat.start_ticks;
        process->is_new = ticks_to_ns(process->start_ticks) > tracker->new_after_ns;
        process->usage.parent = record->stat.parent;
    }
    /* What was read of it without saved files may have come too late. */
    bool replaced = !process->record || record->stat.program != process->saved.id;
    process->saved.id = record->stat.program;
    keep_files(process, record);
    /* Its mappings may have grown within this batch. */
    process->batch = replaced ? tracker->run.batch : 0;
    if (replaced)
        begin_program(tracker, process, record);
    if (added)
        process_usage_begin(process, process->is_new);
}

void tracker_begin_batch(struct tracker *tracker)
{
    tracker->run.batch++;
}

void tracker_end_batch(struct tracker *tracker)
{
    TABLE_FOR_EACH (struct tracked_process, process, &tracker->processes)
        probes_end_batch(&process->probes);
    process_usage_refresh(&tracker->processes);
}

static void prepare_space(struct tracker *tracker, struct tracked_process *process, pid_t tid)
{
    if (process->batch == tracker->run.batch)
        return;
    process->batch = tracker->run.batch;
    if (process->batch - process->record_batch > SAVED_BATCHES)
        keep_files(process, NULL);
    struct target_reader target = reader_of(process, tid);
    space_begin_batch(process->program.space, &target);
}

static char *name_of(const struct tracked_process *process, const struct tracked_thread *thread)
{
    return identity_is_loader(thread->name) ? xstrdup(process->program.identity->name)
                                            : text_clean(thread->name);
}

static void begin_thread(struct tracked_process *process, struct tracked_thread *thread,
                         const struct raw_sample *raw)
{
    process->usage.sampled = true;
    thread->tid = raw->tid;
    memcpy(thread->name, raw->stat.name, sizeof thread->name);
    thread->live = NEW(struct live_thread);
    thread->live->owner = process->program.live;
    thread->live->thread = (struct thread){
        .process = process->program.identity, .tid = raw->tid, .name = name_of(process, thread)};
    /* The switch counts can only be had as they are now; the rest counts from the sample. */
    meter_read(&thread->meter, raw->pid, raw->tid);
    thread->meter.latest.wall_ns = 0;
    thread->has_run = !raw_sample_is_blocked(raw);
    meter_note_sample(&thread->meter, raw);
    post_usage(process, thread);
}

static void update_thread(struct tracked_process *process, struct tracked_thread *thread,
                          const struct raw_sample *raw)
{
    if (raw->stat.state && strcmp(thread->name, raw->stat.name) != 0) {
        memcpy(thread->name, raw->stat.name, sizeof thread->name);
        post(process, &(struct message){MESSAGE_RENAME, .thread = thread->live,
                                        .owned = name_of(process, thread)});
    }
    struct usage before = thread->meter.latest;
    meter_note_sample(&thread->meter, raw);
    process_usage_note_thread(&process->usage, &before, &thread->meter.latest);
    thread->has_run = true;
}

static bool take_sample(struct tracker *tracker, struct tracked_process *process,
                        const struct raw_sample *raw)
{
    prepare_space(tracker, process, raw->tid);
    bool added;
    struct tracked_thread *thread =
        table_get(&process->threads, &raw->tid, sizeof raw->tid, sizeof *thread, &added);
    (added ? begin_thread : update_thread)(process, thread, raw);
    return sample_builder_post(&tracker->builder, process, thread, raw);
}

static void take_thread_end(struct tracked_process *process, pid_t tid, int64_t time_ns)
{
    struct tracked_thread *thread = table_find(&process->threads, &tid, sizeof tid);
    if (!thread)
        return;
    meter_note_time(&thread->meter, time_ns);
    end_thread(process, thread);
}

bool tracker_take_record(struct tracker *tracker, const struct record *record)
{
    struct tracked_process *process =
        table_find(&tracker->processes, &record->process, sizeof record->process);
    switch (record->type) {
    case RECORD_PROGRAM:
        take_program(tracker, record->process, record_data(record));
        break;
    case RECORD_SAMPLE:
        return take_sample(tracker, process, record_data(record));
    case RECORD_FOUND_RUNNING:
        probes_prepare(&process->probes, record->tid);
        break;
    case RECORD_PROBE:
        probes_take_record(&process->probes, record);
        break;
    case RECORD_THREAD_END:
        take_thread_end(process, record->tid, *(const int64_t *)record_data(record));
        break;
    case RECORD_PROCESS_END:
        process_usage_close(&tracker->processes, process);
        end_process(tracker, process);
        break;
    case RECORD_SHOT:
        break;
    }
    return false;
}

void tracker_restart_usage(struct tracker *tracker)
{
    TABLE_FOR_EACH (struct tracked_process, process, &tracker->processes)
        process_usage_begin(process, false);
}

static bool has_run(const struct tracked_process *process)
{
    TABLE_FOR_EACH (const struct tracked_thread, thread, &process->threads)
        if (thread->has_run)
            return true;
    return false;
}

void tracker_report_usage(struct tracker *tracker, bool all)
{
    int64_t now = clock_now();
    /* These first: the threads can take so long that the totals would outgrow the run. */
    TABLE_FOR_EACH (struct tracked_process, process, &tracker->processes) {
        if (all || has_run(process)) {
            process_usage_read(process);
            process_usage_post(&tracker->processes, process);
        }
    }
    TABLE_FOR_EACH (struct tracked_process, process, &tracker->processes) {
        TABLE_FOR_EACH (struct tracked_thread, thread, &process->threads) {
            if (thread->has_run)
                meter_read(&thread->meter, process->program.pid, thread->tid);
            meter_note_time(&thread->meter, now);
            if (thread->has_run || all)
                post_usage(process, thread);
            thread->has_run = false;
        }
    }
}

void tracker_report_resources(struct tracker *tracker, int64_t origin_ns, bool all)
{
    resource_monitor_poll(tracker->monitor, origin_ns, all);
}

void tracker_end_all(struct tracker *tracker)
{
    TABLE_FOR_EACH (struct tracked_process, process, &tracker->processes)
        end_process(tracker, process);
}

struct image_cache *tracker_images(const struct tracker *tracker)
{
    return tracker->images;
}
