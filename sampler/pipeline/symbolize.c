#include "sampler/pipeline/symbolize.h"

#include "base/clock.h"
#include "base/limits.h"
#include "base/text.h"
#include "sampler/probes/descriptors/store.h"
#include "sampler/probes/locks/naming.h"
#include "sampler/proc/descriptor_limit.h"
#include "sampler/proc/identity.h"

#include <string.h>

struct slots {
    VECTOR(uint32_t) free;
    uint32_t used;
};

struct symbolize_stage {
    struct run *run;
    struct symbolizer *symbolizer;
    struct sink *sink;
    bool begun, failed, ended;
    VECTOR(struct sample *) samples; /* of the live threads */
    struct slots thread_slots, process_slots;
    VECTOR(char *) early_warnings;
    struct lock_names lock_names;
    struct table phases; /* their names */
    VECTOR(struct reading)
    readings; /* they wait for the next shot, which gives their process a slot */
};

static uint32_t take_slot(struct slots *slots)
{
    return slots->free.count ? slots->free.items[--slots->free.count] : slots->used++;
}

static struct live_thread *thread_of(struct sample *sample)
{
    return CONTAINER_OF(sample, struct live_thread, sample);
}

struct symbolize_stage *symbolize_create(struct run *run, struct symbolizer *symbolizer,
                                         struct sink *sink)
{
    struct symbolize_stage *stage = NEW(struct symbolize_stage);
    *stage = (struct symbolize_stage){.run = run, .symbolizer = symbolizer, .sink = sink};
    return stage;
}

void symbolize_destroy(struct symbolize_stage *stage)
{
    if (!stage)
        return;
    VECTOR_DEINIT(&stage->samples);
    VECTOR_DEINIT(&stage->thread_slots.free);
    VECTOR_DEINIT(&stage->process_slots.free);
    VECTOR_DEINIT(&stage->early_warnings);
    VECTOR_DEINIT(&stage->readings);
    table_deinit(&stage->phases);
    lock_names_deinit(&stage->lock_names);
    free(stage);
}

static struct error *send(struct symbolize_stage *stage, struct event event)
{
    if (stage->ended || (stage->failed && event.type != EVENT_RUN_END))
        return NULL;
    struct error *error = stage->sink->accept(stage->sink, &event);
    stage->failed |= error != NULL;
    stage->ended = event.type == EVENT_RUN_END;
    return error;
}

static struct error *warn(struct symbolize_stage *stage, const char *text)
{
    char *clean = text_clean(text);
    if (!stage->begun) {
        VECTOR_PUSH(&stage->early_warnings, clean);
        return NULL;
    }
    struct error *error = send(stage, (struct event){EVENT_WARNING, .warning = clean});
    free(clean);
    return error;
}

static struct error *begin(struct symbolize_stage *stage, int64_t start_unix_ns)
{
    stage->run->start_unix_ns = start_unix_ns;
    stage->run->boot_unix_ns = clock_read(CLOCK_REALTIME) - clock_read(CLOCK_BOOTTIME);
    stage->begun = true;
    struct error *error = send(stage, (struct event){EVENT_RUN_BEGIN, .run = stage->run});
    VECTOR_FOR_EACH (text, &stage->early_warnings) {
        error = error_first(error, warn(stage, *text));
        free(*text);
    }
    return error;
}

static struct error *name_sample(struct symbolize_stage *stage, const struct message *message,
                                 struct sample *sample)
{
    sample->stack =
        symbolizer_stack(stage->symbolizer, message->owned, message->depth, message->stack_end);
    lock_names_apply(&stage->lock_names, stage->symbolizer, &message->lock_site, sample);
    descriptor_store_name_origins(stage->symbolizer, sample);
    for (char *text; (text = symbolizer_take_warning(stage->symbolizer));) {
        AUTO_FREE char *owned = text;
        TRY(warn(stage, owned));
    }
    return NULL;
}

static struct error *take_sample(struct symbolize_stage *stage, const struct message *message)
{
    struct live_thread *live = message->thread;
    if (!live->index) {
        VECTOR_PUSH(&stage->samples, &live->sample);
        live->index = stage->samples.count;
    }
    live->sample = message->sample;
    live->sample.thread = &live->thread;
    return message->depth && !stage->failed ? name_sample(stage, message, &live->sample) : NULL;
}

static void show(struct symbolize_stage *stage, struct live_thread *live)
{
    live->shown = true;
    live->thread.slot = take_slot(&stage->thread_slots);
    if (!live->owner->shown)
        live->owner->process->slot = take_slot(&stage->process_slots);
    live->owner->shown = true;
}

static struct error *send_readings(struct symbolize_stage *stage)
{
    struct error *error = NULL;
    VECTOR_FOR_EACH (reading, &stage->readings)
        if (reading->process)
            error =
                error_first(error, send(stage, (struct event){EVENT_READING, .reading = reading}));
    stage->readings.count = 0;
    return error;
}

static void take_phase(struct symbolize_stage *stage, struct live_process *live, const char *name)
{
    struct table *known = &stage->phases;
    if (!*name)
        live->phase = NULL;
    else if (table_count(known) < LIMIT_PHASES || table_find(known, name, strlen(name)))
        live->phase = table_intern(known, name);
    else
        live->phase = OTHER_PHASES;
}

/* The phase changes for threads that have not run, too. */
static void apply_phases(struct symbolize_stage *stage)
{
    VECTOR_FOR_EACH (sample, &stage->samples) {
        const char *phase = thread_of(*sample)->owner->phase;
        (*sample)->repeated &= (*sample)->phase == phase;
        (*sample)->phase = phase;
    }
}

/* Keeps every stack that a later shot can still show. */
static void trim_stacks(struct symbolize_stage *stage)
{
    VECTOR(const struct stack *) in_use = {0};
    VECTOR_FOR_EACH (sample, &stage->samples)
        VECTOR_PUSH(&in_use, (*sample)->stack);
    symbolizer_trim(stage->symbolizer, in_use.items, in_use.count);
    VECTOR_DEINIT(&in_use);
}

static struct error *send_shot(struct symbolize_stage *stage, struct shot *shot)
{
    if (!stage->samples.count || stage->failed)
        return NULL;
    stage->failed = stage->samples.count > LIMIT_THREADS;
    if (stage->failed)
        return error_create(ERROR_FAILED,
                            "the targets have %zu threads, and the limit is %d; sample fewer "
                            "processes at a time",
                            stage->samples.count, LIMIT_THREADS);
    VECTOR_FOR_EACH (sample, &stage->samples)
        if (!(*sample)->repeated && !thread_of(*sample)->shown)
            show(stage, thread_of(*sample));
    if (table_count(&stage->phases))
        apply_phases(stage);
    TRY(send_readings(stage));
    shot->count = stage->samples.count;
    shot->samples = (const struct sample *const *)stage->samples.items;
    struct error *error = send(stage, (struct event){EVENT_SHOT, .shot = shot});
    VECTOR_FOR_EACH (sample, &stage->samples)
        (*sample)->repeated = true;
    if (symbolizer_is_full(stage->symbolizer))
        trim_stacks(stage);
    return error;
}

static struct error *send_usage(struct symbolize_stage *stage, struct message *message)
{
    if (!message->process->shown || (message->thread && !message->thread->shown))
        return NULL;
    message->usage.process = message->process->process;
    message->usage.thread = message->thread ? &message->thread->thread : NULL;
    return send(stage, (struct event){EVENT_USAGE, .usage = &message->usage});
}

static struct error *send_resources(struct symbolize_stage *stage, const struct live_process *live,
                                    struct resources *resources)
{
    resources->process = live->process;
    return live->shown ? send(stage, (struct event){EVENT_RESOURCES, .resources = resources})
                       : NULL;
}

static struct error *end_thread(struct symbolize_stage *stage, struct live_thread *live)
{
    struct error *error = NULL;
    if (live->index) {
        struct sample *last = stage->samples.items[--stage->samples.count];
        stage->samples.items[live->index - 1] = last;
        thread_of(last)->index = live->index;
    }
    if (live->shown) {
        error = send(stage, (struct event){EVENT_THREAD_END, .thread = &live->thread});
        VECTOR_PUSH(&stage->thread_slots.free, live->thread.slot);
    }
    free((char *)live->thread.name);
    free(live);
    return error;
}

static struct error *end_process(struct symbolize_stage *stage, struct live_process *live)
{
    struct error *error = NULL;
    if (live->shown) {
        error = send(stage, (struct event){EVENT_PROCESS_END, .process = live->process});
        VECTOR_PUSH(&stage->process_slots.free, live->process->slot);
    }
    VECTOR_FOR_EACH (reading, &stage->readings)
        if (reading->process == live->process)
            reading->process = NULL;
    identity_destroy(live->process);
    free(live);
    return error;
}

static void rename_thread(struct thread *thread, const char *name)
{
    free((char *)thread->name);
    thread->name = xstrdup(name);
    thread->renames++;
}

struct error *symbolize_take(struct symbolize_stage *stage, struct message *message)
{
    AUTO_FREE void *owned = message->owned;
    switch (message->type) {
    case MESSAGE_BEGIN:
        return begin(stage, message->start_unix_ns);
    case MESSAGE_SAMPLE:
        return take_sample(stage, message);
    case MESSAGE_RENAME:
        rename_thread(&message->thread->thread, owned);
        return NULL;
    case MESSAGE_SHOT:
        return send_shot(stage, &message->shot);
    case MESSAGE_RESOURCES:
        return send_resources(stage, message->process, owned);
    case MESSAGE_USAGE:
        return send_usage(stage, message);
    case MESSAGE_READING:
        message->reading.process = message->process->process;
        VECTOR_PUSH(&stage->readings, message->reading);
        return NULL;
    case MESSAGE_PHASE:
        take_phase(stage, message->process, owned);
        return NULL;
    case MESSAGE_THREAD_END:
        return end_thread(stage, message->thread);
    case MESSAGE_PROCESS_END:
        return end_process(stage, message->process);
    case MESSAGE_WARNING:
        return warn(stage, owned);
    case MESSAGE_END:
        owned = descriptor_limit_take_warning();
        if (owned)
            TRY(warn(stage, owned));
        return send(stage, (struct event){EVENT_RUN_END, .end = &message->end});
    case MESSAGE_LAST:
        break;
    }
    return NULL;
}
