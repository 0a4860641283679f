#include "sampler/capture/thread_table.h"

#include "base/clock.h"
#include "sampler/target/live.h"

/* An active thread costs a read in every shot, and a dormant one a search when it wakes. */
#define UNCHANGED_UNTIL_DORMANT 12
#define ACTIVATED_AT_ONCE 128      /* dormant threads that one shot reads on request */
#define SURVEYED_AT_ONCE (1 << 20) /* bytes of records */
#define CHEAPLY_LISTED 16          /* threads */

static void thread_destroy(struct sampled_thread *thread)
{
    thread_files_deinit(&thread->files);
    perf_state_deinit(&thread->perf);
    table_remove(&thread->process->threads, thread);
}

static void process_destroy(struct thread_table *table, struct sampled_process *process)
{
    TABLE_FOR_EACH (struct sampled_thread, thread, &process->threads)
        thread_destroy(thread);
    VECTOR_DEINIT(&process->active);
    VECTOR_DEINIT(&process->dormant);
    VECTOR_DEINIT(&process->new);
    program_deinit(&process->program);
    family_remove(&table->family, process->pid);
    exposure_deinit(&process->exposure);
    probes_deinit_process(&process->probes);
    table_remove(&table->by_id, process);
}

void thread_table_init(struct thread_table *table, const struct run_request *run)
{
    *table = (struct thread_table){0};
    family_init(&table->family, run->children, run->main_pid, run->reaper);
}

void thread_table_deinit(struct thread_table *table)
{
    VECTOR_FOR_EACH (process, &table->processes)
        process_destroy(table, *process);
    VECTOR_DEINIT(&table->processes);
    VECTOR_DEINIT(&table->born);
    family_deinit(&table->family);
}

/* An exited leader stays listed, and lives again if another thread calls execve. */
static bool is_zombie_leader(const struct sampled_process *process, pid_t tid)
{
    struct proc_stat stat;
    return tid == process->pid && proc_read_stat(tid, tid, &stat) && proc_has_exited(&stat);
}

static bool knows_all_threads(const struct sampled_process *process)
{
    size_t count = table_count(&process->threads);
    pid_t tid = count > CHEAPLY_LISTED ? proc_youngest_thread(process->pid, count) : 0;
    return tid && table_find(&process->threads, &tid, sizeof tid);
}

void process_list_threads(struct sampled_process *process)
{
    if (knows_all_threads(process))
        return;
    pid_list tids = {0};
    bool exists = proc_list(process->pid, &tids), verified = false;
    for (size_t i = 0; exists && i < tids.count; i++) {
        pid_t tid = tids.items[i];
        if (table_find(&process->threads, &tid, sizeof tid) || is_zombie_leader(process, tid))
            continue;
        if (!verified)
            exists = verified = proc_is_process(process->pid, process->start_ticks);
        if (!exists)
            break;
        struct sampled_thread *thread =
            table_get(&process->threads, &tid, sizeof tid, sizeof *thread, NULL);
        *thread = (struct sampled_thread){process, tid, .read.cpu = -1};
        thread_files_init(&thread->files, process->pid, tid);
        VECTOR_PUSH(&process->new, thread);
    }
    VECTOR_DEINIT(&tids);
    process->gone = !exists;
}

void process_run_probes(struct sampled_process *process, record_list *records)
{
    probes_read_process(&process->probes, process->id, LIVE_TARGET(process->pid, process->reader),
                        records);
}

/* It must have been added to the family. */
static struct sampled_process *process_create(struct thread_table *table,
                                              const struct descendant *found, bool young)
{
    do
        table->last_id++;
    while (table_find(&table->by_id, &table->last_id, sizeof table->last_id));
    struct sampled_process *process =
        table_get(&table->by_id, &table->last_id, sizeof table->last_id, sizeof *process, NULL);
    const struct family_member *member = &found->member;
    *process = (struct sampled_process){table->last_id, member->pid, member->start_ticks,
                                        member->root, .reader = member->pid};
    process->gone = clock_getcpuclockid(process->pid, &process->clock_check.clock);
    cpu_mask_read(process->pid, &process->cpus);
    program_init(process, &found->stat, young);
    exposure_init(&process->exposure);
    probes_init_process(&process->probes);
    return process;
}

void thread_table_find_born(struct thread_table *table)
{
    descendant_list found = {0};
    family_find_new(&table->family, &found);
    VECTOR_FOR_EACH (one, &found)
        VECTOR_PUSH(&table->born, process_create(table, one, true));
    VECTOR_DEINIT(&found);
}

static struct sampled_process *add_process(struct thread_table *table, struct descendant *found,
                                           bool young, record_list *records)
{
    pid_t pid = found->member.pid, tid = proc_has_exited(&found->stat) ? proc_live_thread(pid) : 0;
    struct proc_stat stat;
    if (tid && proc_read_stat(pid, tid, &stat))
        found->stat.program = stat.program;
    struct sampled_process *process = process_create(table, found, young);
    VECTOR_PUSH(&table->processes, process);
    program_send(process, records);
    return process;
}

static void add_requested(struct thread_table *table, const struct request *request,
                          record_list *records)
{
    pid_t pid = request->added.pid;
    struct descendant found = {.member = {pid, .root = pid}};
    bool exists = proc_read_stat(pid, pid, &found.stat);
    found.member.start_ticks = found.stat.start_ticks;
    if (!exists)
        table->run_ended |= request->added.ends_run;
    else if (family_add(&table->family, found.member, request->added.ends_run))
        add_process(table, &found, false, records)->ends_run = request->added.ends_run;
}

static void add_other_descendants(struct thread_table *table, record_list *records)
{
    descendant_list found = {0};
    family_find_rest(&table->family, &found);
    VECTOR_FOR_EACH (one, &found)
        add_process(table, one, table->has_shot, records);
    VECTOR_DEINIT(&found);
}

static void apply_request(struct sampled_process *process, const struct request *request)
{
    struct sampled_thread *thread =
        table_find(&process->threads, &request->tid, sizeof request->tid);
    if (request->type == REQUEST_SET_FOREIGN) {
        process->foreign = request->foreign;
    } else if (request->type == REQUEST_PROBE) {
        probes_take_request(&process->probes, request);
    } else if (thread && request->type == REQUEST_COPY_PLAN) {
        thread->plan = request->plan;
    } else if (thread) {
        read_request(&thread->read, request->type == REQUEST_REGISTERS);
        process->has_wanted_dormant |= thread->clock.dormant;
    }
}

/* Moves to the active list those that have run or ended, and up to `*room` that are wanted. */
static void activate(struct sampled_process *process, size_t *room)
{
    size_t kept = 0;
    process->has_wanted_dormant = false;
    VECTOR_FOR_EACH (slot, &process->dormant) {
        struct sampled_thread *thread = *slot;
        bool wanted = thread->read.wanted && *room;
        *room -= wanted;
        if (wanted || thread->read.sampled || thread->read.gone || process->gone) {
            clock_check_note_active(thread);
            VECTOR_PUSH(&process->active, thread);
        } else {
            process->has_wanted_dormant |= thread->read.wanted;
            process->dormant.items[kept++] = thread;
        }
    }
    process->dormant.count = kept;
}

void thread_table_apply(struct thread_table *table, request_list *requests, record_list *records)
{
    VECTOR_FOR_EACH (request, requests) {
        struct sampled_process *process =
            table_find(&table->by_id, &request->process, sizeof request->process);
        if (request->type == REQUEST_ADD_PROCESS)
            add_requested(table, request, records);
        else if (process)
            apply_request(process, request);
    }
    requests->count = 0;
    add_other_descendants(table, records);
    size_t room = ACTIVATED_AT_ONCE;
    VECTOR_FOR_EACH (process, &table->processes)
        if ((*process)->has_wanted_dormant)
            activate(*process, &room);
}

static void end_thread(struct sampled_thread *thread, int64_t time_ns, record_list *records)
{
    struct sampled_process *process = thread->process;
    records_add(records, (struct record){RECORD_THREAD_END, process->id, .tid = thread->tid},
                &time_ns, sizeof time_ns);
    clock_check_note_ended(thread);
    exposure_note_exit(thread);
    probes_note_exit(&process->probes, thread->tid);
    thread_destroy(thread);
}

static void make_dormant(struct sampled_thread *thread)
{
    read_note_dormant(&thread->read);
    thread_files_rest(&thread->files);
    perf_state_rest(&thread->perf);
    clock_check_note_dormant(thread);
    VECTOR_PUSH(&thread->process->dormant, thread);
}

static void settle_process(struct sampled_process *process, int64_t time_ns, record_list *records)
{
    VECTOR_FOR_EACH (thread, &process->new)
        VECTOR_PUSH(&process->active, *thread);
    process->new.count = 0;
    size_t kept = 0;
    VECTOR_FOR_EACH (slot, &process->active) {
        struct sampled_thread *thread = *slot;
        if (thread->read.cpu >= 0)
            cpu_mask_add(&process->cpus, thread->read.cpu);
        if (thread->read.gone || process->gone)
            end_thread(thread, time_ns, records);
        else if (thread->read.unchanged >= UNCHANGED_UNTIL_DORMANT && !thread->read.wanted)
            make_dormant(thread);
        else
            process->active.items[kept++] = thread;
    }
    process->active.count = kept;
    const struct sampled_thread *first = table_first(&process->threads);
    process->reader = first ? first->tid : process->pid;
    program_end_shot(&process->program);
    exposure_settle(process);
}

void thread_table_take_sample(struct open_sample sample, record_list *records)
{
    struct sampled_process *process = sample.thread->process;
    program_check(process, sample.raw);
    program_send(process, records);
    exposure_note_sample(sample.thread, sample.raw);
    probes_note_sample(&process->probes, sample.raw);
    records_add(records, (struct record){RECORD_SAMPLE, process->id, .tid = sample.raw->tid},
                sample.raw, raw_sample_size(sample.raw));
}

static void survey_thread(struct sampled_thread *thread, bool all_active, struct raw_sample *draft,
                          record_list *records)
{
    struct sampled_process *process = thread->process;
    enum read_result result = read_thread(thread, draft);
    if (result == READ_RUNNING) {
        exposure_note_unknown(thread);
        records_add(records, (struct record){RECORD_FOUND_RUNNING, process->id, .tid = thread->tid},
                    NULL, 0);
    } else if (result != READ_GONE) {
        thread_table_take_sample((struct open_sample){thread, draft}, records);
    }
    if (thread->read.blocked && !all_active)
        make_dormant(thread);
    else
        VECTOR_PUSH(&process->active, thread);
    if (thread->read.cpu >= 0)
        cpu_mask_add(&process->cpus, thread->read.cpu);
}

bool thread_table_survey(struct thread_table *table, bool all_active, record_list *records)
{
    AUTO_FREE struct raw_sample *draft = raw_sample_create_draft();
    for (; table->surveyed_processes < table->processes.count; table->surveyed_processes++) {
        struct sampled_process *process = table->processes.items[table->surveyed_processes];
        if (!table->surveyed_threads)
            process_list_threads(process);
        while (table->surveyed_threads < process->new.count) {
            survey_thread(process->new.items[table->surveyed_threads++], all_active, draft,
                          records);
            /* The first stack's names mean loading the C library's, which can go on meanwhile. */
            if (++table->thread_count == 1 || records_size(records) > SURVEYED_AT_ONCE)
                return true;
        }
        process->new.count = table->surveyed_threads = 0;
        settle_process(process, clock_now(), records);
    }
    return false;
}

void thread_table_settle(struct thread_table *table, int64_t instant_ns, record_list *records)
{
    size_t kept = 0;
    table->thread_count = 0;
    VECTOR_FOR_EACH (process, &table->born)
        VECTOR_PUSH(&table->processes, *process);
    table->born.count = 0;
    table->has_shot = true;
    VECTOR_FOR_EACH (slot, &table->processes) {
        struct sampled_process *process = *slot;
        program_send(process, records);
        if (clock_check_end(process) || process->gone)
            activate(process, &(size_t){0});
        settle_process(process, instant_ns, records);
        /* An execve can end every thread that we knew of. */
        if (!table_count(&process->threads) && !process->gone) {
            process_list_threads(process);
            settle_process(process, instant_ns, records);
        }
        table->thread_count += table_count(&process->threads);
        if (table_count(&process->threads)) {
            table->processes.items[kept++] = process;
        } else {
            table->run_ended |= process->ends_run;
            records_add(records, (struct record){RECORD_PROCESS_END, .process = process->id}, NULL,
                        0);
            process_destroy(table, process);
        }
    }
    table->processes.count = kept;
}
