#include "sampler/pipeline/follower.h"

#include "base/clock.h"
#include "base/text.h"
#include "sampler/descriptors/describer.h"
#include "sampler/phases/anchors.h"
#include "sampler/pipeline/callers.h"
#include "sampler/pipeline/facts.h"
#include "sampler/pipeline/meter.h"
#include "sampler/proc/access.h"
#include "sampler/proc/identity.h"
#include "sampler/target/live.h"

#include <errno.h>
#include <string.h>
#include <sys/queue.h>

/* How often one thread may be read again, or interrupted, for the sake of a whole stack. */
#define SECOND_LOOKS 16
#define INTERRUPTS_WHILE_BLOCKED 2

struct followed_thread {
    LIST_ENTRY(followed_thread) link;
    struct task *task;
    struct live_thread *live;
    char name[PROC_NAME_SIZE];
    struct meter meter;
    bool has_run; /* since its meter was read */
    unsigned second_looks, interrupts;
};

struct followed_process {
    LIST_ENTRY(followed_process) link;
    LIST_HEAD(, followed_thread) threads;
    struct target *target;
    struct live_process *live;
    const struct process *identity;
    uint64_t program, previous_program;
    struct space *space;
    unsigned batch;
    struct call_sites call_sites;
    struct lock_tracker *locks;
    struct anchors anchors;
    struct process_files files;
    struct meter meter;
    bool refusal_explained;
};

struct follower {
    struct image_cache *images;
    struct relay *relay;
    enum stop_mode stop;
    struct unwinder *unwinder;
    struct walk walk;
    struct fact_store store;
    struct lock_store lock_store;
    reading_list readings;
    struct describer *describer;
    LIST_HEAD(, followed_process) processes;
    unsigned batch;
    bool perf_refusal_explained;
};

struct follower *follower_create(struct image_cache *images, struct relay *relay,
                                 enum stop_mode stop)
{
    struct follower *follower = NEW(struct follower);
    follower->images = images;
    follower->relay = relay;
    follower->stop = stop;
    follower->unwinder = unwinder_create();
    follower->describer = describer_create(follower->unwinder);
    return follower;
}

void follower_want_origins(struct follower *follower)
{
    describer_want_origins(follower->describer);
}

void follower_destroy(struct follower *follower)
{
    if (!follower)
        return;
    describer_destroy(follower->describer);
    unwinder_destroy(follower->unwinder);
    fact_store_deinit(&follower->store);
    lock_store_deinit(&follower->lock_store);
    VECTOR_DEINIT(&follower->readings);
    free(follower);
}

static void post_usage(struct follower *follower, struct followed_process *process,
                       struct followed_thread *thread)
{
    struct message message = {MESSAGE_USAGE, process->live, .thread = thread ? thread->live : NULL};
    if (meter_take(thread ? &thread->meter : &process->meter, &message.usage))
        relay_post(follower->relay, &message);
}

static void end_thread(struct follower *follower, struct followed_thread *thread)
{
    post_usage(follower, thread->task->target->followed, thread);
    relay_post(follower->relay, &(struct message){MESSAGE_THREAD_END, .thread = thread->live});
    lock_tracker_end_thread(thread->task->target->followed->locks, thread->task->tid);
    thread->task->followed = NULL;
    LIST_REMOVE(thread, link);
    free(thread);
}

static void end_program(struct follower *follower, struct followed_process *process)
{
    for (struct followed_thread *thread = LIST_FIRST(&process->threads), *next; thread;
         thread = next) {
        next = LIST_NEXT(thread, link);
        end_thread(follower, thread);
    }
    post_usage(follower, process, NULL);
    relay_post(follower->relay, &(struct message){MESSAGE_PROCESS_END, .process = process->live});
}

static void end_process(struct follower *follower, struct followed_process *process)
{
    end_program(follower, process);
    lock_tracker_destroy(process->locks);
    space_destroy(process->space);
    call_sites_deinit(&process->call_sites);
    process_files_deinit(&process->files);
    anchors_deinit(&process->anchors);
    LIST_REMOVE(process, link);
    free(process);
}

static bool is_same_program(const struct process *a, const struct process *b)
{
    return a->executable && b->executable && strcmp(a->executable, b->executable) == 0 &&
           strcmp(a->name, b->name) == 0 && a->rank == b->rank;
}

static void find_anchors(struct followed_process *process, pid_t tid)
{
    uint64_t generation;
    const struct maps *maps = space_maps(process->space, &generation);
    anchors_find(&process->anchors, tid, maps, generation, &process->target->phase);
}

/* `last_name` is for a process that has gone before it could be read. */
static void begin_program(struct follower *follower, struct followed_process *process, pid_t tid,
                          const char *last_name)
{
    pid_t pid = process->target->pid;
    space_destroy(process->space);
    call_sites_deinit(&process->call_sites);
    process_files_deinit(&process->files);
    process->space = space_create(follower->images, LIVE_TARGET(pid, tid));
    anchors_deinit(&process->anchors);
    find_anchors(process, tid);
    lock_tracker_destroy(process->locks);
    process->locks = lock_tracker_create(&follower->lock_store, process->target, process->space);
    process->target->untouchable = !identity_is_native(pid, tid);
    if (process->target->untouchable)
        relay_warn(follower->relay,
                   xasprintf("process %d runs a 32-bit program, so it has no stacks", pid));

    struct process *identity = identity_create(pid, tid);
    if (!identity->name[0]) {
        free((char *)identity->name);
        identity->name = text_clean(last_name);
    }
    if (process->live && is_same_program(identity, process->identity)) {
        identity_destroy(identity);
        return;
    }
    if (process->live)
        end_program(follower, process);
    identity->start_ticks = process->target->start_ticks;
    process->live = NEW(struct live_process);
    process->identity = process->live->process = identity;
}

void follower_add_target(struct follower *follower, struct target *target)
{
    struct followed_process *process = target->followed = NEW(struct followed_process);
    process->target = target;
    LIST_INSERT_HEAD(&follower->processes, process, link);
    pid_t tid = proc_live_thread(target->pid);
    struct proc_stat stat = {0};
    proc_read_stat(target->pid, tid ? tid : target->pid, &stat);
    process->program = stat.program;
    begin_program(follower, process, tid ? tid : target->pid, stat.name);
    meter_read(&process->meter, target->pid, 0);
    post_usage(follower, process, NULL);
}

void follower_begin_batch(struct follower *follower)
{
    follower->batch++;
    lock_store_begin_batch(&follower->lock_store);
    describer_begin_batch(follower->describer);
}

void follower_note_running(struct follower *follower, const struct task *task)
{
    describer_prime(follower->describer, &task->target->followed->files, task);
}

static struct followed_process *follow_process(struct follower *follower,
                                               const struct capture *capture)
{
    struct followed_process *process = capture->task->target->followed;
    uint64_t program = capture->stat.program;
    if (program && program != process->program && program != process->previous_program) {
        process->previous_program = process->program;
        process->program = program;
        begin_program(follower, process, capture->task->tid, capture->stat.name);
    } else if (process->batch != follower->batch) {
        space_begin_batch(process->space, LIVE_TARGET(process->target->pid, capture->task->tid));
    }
    process->batch = follower->batch;
    return process;
}

static struct followed_thread *begin_thread(struct follower *follower,
                                            struct followed_process *process,
                                            const struct capture *capture)
{
    struct followed_thread *thread = capture->task->followed = NEW(struct followed_thread);
    thread->task = capture->task;
    LIST_INSERT_HEAD(&process->threads, thread, link);
    memcpy(thread->name, capture->stat.name, sizeof thread->name);
    thread->live = NEW(struct live_thread);
    thread->live->owner = process->live;
    thread->live->thread = (struct thread){
        .process = process->identity, .tid = capture->task->tid, .name = text_clean(thread->name)};
    /* The switch counts can only be had as they are now; the rest counts from the capture. */
    meter_read(&thread->meter, process->target->pid, capture->task->tid);
    thread->meter.latest.wall_ns = 0;
    thread->has_run = capture->state == STATE_RUNNING;
    meter_note_capture(&thread->meter, capture);
    post_usage(follower, process, thread);
    return thread;
}

static struct followed_thread *follow_thread(struct follower *follower,
                                             struct followed_process *process,
                                             const struct capture *capture)
{
    struct followed_thread *thread = capture->task->followed;
    if (!thread)
        return begin_thread(follower, process, capture);
    if (capture->stat.state && strcmp(thread->name, capture->stat.name) != 0) {
        memcpy(thread->name, capture->stat.name, sizeof thread->name);
        relay_post(follower->relay, &(struct message){MESSAGE_RENAME, .thread = thread->live,
                                                      .owned = text_clean(thread->name)});
    }
    meter_note_capture(&thread->meter, capture);
    thread->has_run = true;
    return thread;
}

static void explain_refusal(struct follower *follower, struct followed_process *process,
                            const struct capture *capture)
{
    int refusal = capture->refusal;
    if (follower->stop == STOP_NONE && refusal != ESRCH && !follower->perf_refusal_explained) {
        follower->perf_refusal_explained = true;
        relay_warn(follower->relay, access_explain_no_perf(refusal));
    }
    /* A thread that is exiting refuses too. */
    struct proc_stat stat;
    if (follower->stop != STOP_NONE && refusal == EPERM && !process->refusal_explained &&
        proc_read_stat(process->target->pid, capture->task->tid, &stat) &&
        !proc_has_exited(&stat)) {
        char *warning = access_explain_no_seize(process->target->pid, capture->task->tid);
        process->refusal_explained = warning;
        if (warning)
            relay_warn(follower->relay, warning);
    }
}

/* Returns whether another copy of the thread would get further, and asks for one if need be. */
static bool learn_from_walk(struct follower *follower, struct followed_thread *thread,
                            const struct capture *capture)
{
    struct task *task = capture->task;
    bool longer = copy_plan_learn(&task->plan, &follower->walk, &capture->copy) &&
                  !(capture->flags & SAMPLE_PERF);
    if (capture->state == STATE_RUNNING)
        return longer;
    if (follower->walk.end == STACK_ROOT)
        thread->second_looks = 0;
    bool needs_registers = follower->walk.end == STACK_UNKNOWN_REGISTER &&
                           follower->stop != STOP_NONE &&
                           thread->interrupts < INTERRUPTS_WHILE_BLOCKED;
    if (!needs_registers && (!longer || thread->second_looks++ >= SECOND_LOOKS))
        return false;
    thread->interrupts += needs_registers;
    task->wants_registers = needs_registers || (capture->flags & SAMPLE_INTERRUPTED);
    task->wants_look = true;
    task->target->wants_attention = true;
    return true;
}

bool follower_take_capture(struct follower *follower, const struct capture *capture)
{
    struct followed_process *process = follow_process(follower, capture);
    struct followed_thread *thread = follow_thread(follower, process, capture);
    if (capture->refusal)
        explain_refusal(follower, process, capture);
    struct message message = {MESSAGE_SAMPLE, .thread = thread->live};
    facts_derive(&follower->store, &process->call_sites, capture, &message.sample);
    describer_fill(follower->describer, &process->files, process->space, capture, &message.sample);
    /* perf has nothing to give until the thread's clock has ticked once. */
    bool improvable = follower->stop == STOP_NONE && !capture->refusal &&
                      (message.sample.flags & SAMPLE_MODE_UNKNOWN);
    if (capture->registers.known && !process->target->untouchable) {
        struct walk *walk = &follower->walk;
        unwinder_walk(follower->unwinder, process->space, &capture->registers, capture->copy.pieces,
                      capture->copy.count, walk);
        message.owned = xmemdup(walk->frames, walk->depth * sizeof *walk->frames);
        message.depth = walk->depth;
        message.stack_end = walk->end;
        if (process->identity->rank != NO_RANK)
            message.sample.callers = callers_digest(walk, &capture->copy,
                                                    capture->state != STATE_RUNNING &&
                                                        capture->task->tid == process->target->pid);
        find_anchors(process, capture->task->tid);
        improvable = learn_from_walk(follower, thread, capture);
        message.lock_site =
            lock_tracker_take_capture(process->locks, capture, walk, &message.sample);
    }
    relay_post(follower->relay, &message);
    return improvable;
}

static void post_readings(struct follower *follower, struct followed_process *process)
{
    VECTOR_FOR_EACH (reading, &follower->readings)
        relay_post(follower->relay,
                   &(struct message){MESSAGE_READING, process->live, .reading = *reading});
    follower->readings.count = 0;
}

static void take_glimpses(struct follower *follower, const struct haul *haul)
{
    for (const struct glimpses *glimpses = haul->glimpses; glimpses; glimpses = glimpses->next) {
        struct followed_process *process = glimpses->target->followed;
        lock_tracker_take_glimpses(process->locks, glimpses, &follower->readings);
        post_readings(follower, process);
    }
    if (haul->next)
        return;
    for (struct followed_process *process = LIST_FIRST(&follower->processes); process;
         process = LIST_NEXT(process, link)) {
        lock_tracker_recheck(process->locks, &follower->readings);
        post_readings(follower, process);
    }
}

bool follower_take_haul(struct follower *follower, const struct haul *haul)
{
    bool improvable = false;
    for (const struct capture *capture = haul->captures; capture; capture = capture->next)
        improvable |= follower_take_capture(follower, capture);
    take_glimpses(follower, haul);
    for (const struct named_phase *phase = haul->phases; phase; phase = phase->next)
        relay_post(follower->relay, &(struct message){MESSAGE_PHASE, phase->target->followed->live,
                                                      .owned = text_clean(phase->name)});
    VECTOR_FOR_EACH (task, &haul->ended_tasks) {
        if (!(*task)->followed)
            continue;
        meter_note_time(&(*task)->followed->meter, haul->shot.time_ns);
        end_thread(follower, (*task)->followed);
    }
    VECTOR_FOR_EACH (target, &haul->ended_targets) {
        /* A child that we have not waited for yet still has its totals. */
        if (proc_is_process((*target)->pid, (*target)->start_ticks))
            meter_read(&(*target)->followed->meter, (*target)->pid, 0);
        end_process(follower, (*target)->followed);
    }
    return improvable;
}

void follower_restart_usage(struct follower *follower)
{
    for (struct followed_process *process = LIST_FIRST(&follower->processes); process;
         process = LIST_NEXT(process, link)) {
        meter_read(&process->meter, process->target->pid, 0);
        process->meter.reported = process->meter.latest;
    }
}

static bool has_run(const struct followed_process *process)
{
    const struct followed_thread *thread = LIST_FIRST(&process->threads);
    while (thread && !thread->has_run)
        thread = LIST_NEXT(thread, link);
    return thread;
}

void follower_report_usage(struct follower *follower, bool all)
{
    int64_t now = clock_now();
    struct followed_process *process;
    /* These first: the threads can take so long that the totals would outgrow the run. */
    LIST_FOREACH(process, &follower->processes, link)
    {
        if (all || has_run(process)) {
            meter_read(&process->meter, process->target->pid, 0);
            post_usage(follower, process, NULL);
        }
    }
    LIST_FOREACH(process, &follower->processes, link)
    {
        struct followed_thread *thread;
        LIST_FOREACH(thread, &process->threads, link)
        {
            if (thread->has_run)
                meter_read(&thread->meter, process->target->pid, thread->task->tid);
            meter_note_time(&thread->meter, now);
            if (thread->has_run || all)
                post_usage(follower, process, thread);
            thread->has_run = false;
        }
    }
}

void follower_end_all(struct follower *follower)
{
    for (struct followed_process *process = LIST_FIRST(&follower->processes), *next; process;
         process = next) {
        next = LIST_NEXT(process, link);
        end_process(follower, process);
    }
}
