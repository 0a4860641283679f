#include "tests/unit/support/transcript.h"

#include "base/memory.h"

#include <inttypes.h>

static void put_text(FILE *out, const char *text)
{
    fputs(text ? "'" : "none", out);
    fputs(text ? text : "", out);
    fputs(" ", out);
}

static void put_numbers(FILE *out, const uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        fprintf(out, "%" PRId64 " ", (int64_t)numbers[i]);
}

#define NUMBERS(out, ...) \
    put_numbers(out, (uint64_t[]){__VA_ARGS__}, ARRAY_LENGTH(((uint64_t[]){__VA_ARGS__})))

static void put_process(FILE *out, const struct process *process)
{
    NUMBERS(out, process->pid, process->parent, process->start_ticks, process->rank);
    put_text(out, process->name);
    put_text(out, process->executable);
    put_text(out, process->job);
}

static void put_thread(FILE *out, const struct thread *thread)
{
    put_process(out, thread->process);
    NUMBERS(out, thread->tid);
    put_text(out, thread->name);
}

static void put_frame(FILE *out, const struct frame *frame)
{
    NUMBERS(out, frame->address, frame->line, frame->flags, frame->language);
    put_text(out, frame->function);
    put_text(out, frame->file);
    put_text(out, frame->callee);
    if (frame->module) {
        put_text(out, frame->module->path);
        put_text(out, frame->module->name);
        put_text(out, frame->module->build_id);
    }
}

static void put_lock_state(FILE *out, const struct lock_state *state)
{
    NUMBERS(out, state->form, state->word, state->owner, state->owner_pid, state->owner_exited);
    put_text(out, state->owner_name);
}

static void put_lock_use(FILE *out, const struct lock_use *use)
{
    NUMBERS(out, use->address, use->offset, use->turns);
    put_lock_state(out, &use->state);
    if (use->home) {
        NUMBERS(out, use->home->kind, use->home->variable);
        put_text(out, use->home->name);
        put_text(out, use->home->object);
    }
}

static void put_descriptor(FILE *out, const struct descriptor *descriptor)
{
    NUMBERS(out, descriptor->kind, descriptor->number, descriptor->listener, descriptor->peer_pid,
            descriptor->peer_rank, descriptor->peer_shared, descriptor->origin_gap);
    const char *texts[] = {descriptor->name, descriptor->protocol, descriptor->local,
                           descriptor->remote, descriptor->peer_name};
    for (size_t i = 0; i < ARRAY_LENGTH(texts); i++)
        put_text(out, texts[i]);
    for (uint32_t i = 0; descriptor->origin && i < descriptor->origin->depth; i++)
        put_frame(out, descriptor->origin->frames[i]);
}

static void put_sample(FILE *out, const struct sample *sample)
{
    fputs("\n  ", out);
    put_thread(out, sample->thread);
    NUMBERS(out, sample->state, sample->flags, sample->cpu, sample->timeout_ns);
    put_numbers(out, sample->arguments, SYSCALL_ARGUMENTS);
    put_text(out, sample->syscall);
    put_text(out, sample->wchan);
    put_lock_use(out, &sample->lock);
    if (sample->descriptor)
        put_descriptor(out, sample->descriptor);
    if (sample->watch) {
        NUMBERS(out, sample->watch->total);
        for (uint32_t i = 0; i < sample->watch->count; i++)
            put_descriptor(out, sample->watch->descriptors[i]);
    }
    if (sample->stack) {
        NUMBERS(out, sample->stack->end);
        for (uint32_t i = 0; i < sample->stack->depth; i++)
            put_frame(out, sample->stack->frames[i]);
    }
}

static void put_run(FILE *out, const struct run *run)
{
    const char *texts[] = {run->id,     run->host,         run->boot_id,
                           run->kernel, run->architecture, run->version};
    for (size_t i = 0; i < ARRAY_LENGTH(texts); i++)
        put_text(out, texts[i]);
    NUMBERS(out, run->start_unix_ns, run->stop, run->priority, run->cpus);
    fprintf(out, "%a", run->rate);
}

static void put_shot(struct transcript *transcript, const struct shot *shot)
{
    NUMBERS(transcript->stream, shot->time_ns, shot->weight_ns, shot->pause_ns, shot->late,
            shot->missed);
    for (size_t i = 0; i < shot->count; i++) {
        const struct sample *sample = shot->samples[i];
        put_sample(transcript->stream, sample);
        transcript->repeated += sample->repeated;
        if (sample->thread->slot > transcript->highest_slot)
            transcript->highest_slot = sample->thread->slot;
    }
}

static void put_resources(FILE *out, const struct resources *read)
{
    put_process(out, read->process);
    const char *texts[] = {read->cpus, read->settings, read->quota.cgroup, read->limit.cgroup,
                           read->descendants.busiest};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        put_text(out, texts[i]);
    NUMBERS(out, read->time_ns, read->flags, read->memory.resident, read->memory.peak,
            read->memory.swap, read->reaped_faults, read->quota.quota_ns, read->quota.period_ns,
            read->quota.periods, read->quota.throttled_periods, read->quota.throttled_ns,
            read->limit.bytes, read->limit.used, read->limit.hits, read->descendants.count,
            read->descendants.cpu_ns, read->counters.state, read->counters.offered,
            read->counters.counted_ns);
    for (enum io_kind kind = 0; kind < IO_KINDS; kind++)
        NUMBERS(out, read->io[kind]);
    for (enum counter counter = 0; counter < COUNTER_KINDS; counter++)
        NUMBERS(out, read->counters.counts[counter]);
}

static void put_usage(FILE *out, const struct usage *usage)
{
    put_process(out, usage->process);
    if (usage->thread)
        put_thread(out, usage->thread);
    NUMBERS(out, usage->wall_ns, usage->user_ns, usage->system_ns, usage->children_ns,
            usage->unseen_user_ns, usage->unseen_system_ns, usage->cpu_ns, usage->queued_ns,
            usage->voluntary_switches, usage->involuntary_switches, usage->migrations,
            usage->minor_faults, usage->major_faults);
}

static struct error *put_event(struct sink *sink, const struct event *event)
{
    struct transcript *transcript = CONTAINER_OF(sink, struct transcript, sink);
    FILE *out = transcript->stream;
    transcript->counts[event->type]++;
    NUMBERS(out, event->type);
    switch (event->type) {
    case EVENT_RUN_BEGIN:
        put_run(out, event->run);
        break;
    case EVENT_SHOT:
        put_shot(transcript, event->shot);
        break;
    case EVENT_RESOURCES:
        put_resources(out, event->resources);
        break;
    case EVENT_USAGE:
        put_usage(out, event->usage);
        break;
    case EVENT_READING:
        put_process(out, event->reading->process);
        NUMBERS(out, event->reading->address);
        put_lock_state(out, &event->reading->lock);
        break;
    case EVENT_THREAD_END:
        put_thread(out, event->thread);
        break;
    case EVENT_PROCESS_END:
        put_process(out, event->process);
        break;
    case EVENT_LOCK_COUNT:
        NUMBERS(out, event->lock_count->lock->address, event->lock_count->figures.acquisitions);
        break;
    case EVENT_LOCK_MISUSE:
        NUMBERS(out, event->lock_misuse->lock->address, event->lock_misuse->kind);
        break;
    case EVENT_WARNING:
        put_text(out, event->warning);
        break;
    case EVENT_RUN_END:
        NUMBERS(out, event->end->reason, event->end->duration_ns);
        transcript->reason = event->end->reason;
        break;
    }
    fputs("\n", out);
    fflush(out);
    if (event->type != EVENT_WARNING && event->type != EVENT_RUN_END)
        transcript->size_before_end = transcript->size;
    return NULL;
}

void transcript_init(struct transcript *transcript)
{
    *transcript = (struct transcript){.sink.accept = put_event};
    transcript->stream = open_memstream(&transcript->text, &transcript->size);
    if (!transcript->stream)
        memory_exhausted();
    fflush(transcript->stream);
}

void transcript_deinit(struct transcript *transcript)
{
    fclose(transcript->stream);
    free(transcript->text);
}
