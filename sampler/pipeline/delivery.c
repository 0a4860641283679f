#include "sampler/pipeline/delivery.h"

#include "base/limits.h"
#include "base/text.h"
#include "sampler/descriptors/store.h"
#include "sampler/locks/naming.h"
#include "sampler/proc/descriptor_limit.h"
#include "sampler/proc/identity.h"

#include <string.h>

struct slots {
    VECTOR(uint32_t) free;
    uint32_t used;
};

struct delivery {
    struct run *run;
    struct symbolizer *symbolizer;
    struct sink *sink;
    bool begun, failed, ended;
    VECTOR(struct sample *) samples; /* of the live threads */
    struct slots thread_slots, process_slots;
    VECTOR(char *) early_warnings;
    struct lock_names lock_names;
    struct table phases;   /* their names */
    reading_list readings; /* they wait for the next shot, which gives their process a slot */
};

static uint32_t take_slot(struct slots *slots)
{
    return slots->free.count ? slots->free.items[--slots->free.count] : slots->used++;
}

static struct live_thread *thread_of(struct sample *sample)
{
    return CONTAINER_OF(sample, struct live_thread, sample);
}

struct delivery *delivery_create(struct run *run, struct symbolizer *symbolizer, struct sink *sink)
{
    struct delivery *delivery = NEW(struct delivery);
    *delivery = (struct delivery){.run = run, .symbolizer = symbolizer, .sink = sink};
    return delivery;
}

void delivery_destroy(struct delivery *delivery)
{
    if (!delivery)
        return;
    VECTOR_DEINIT(&delivery->samples);
    VECTOR_DEINIT(&delivery->thread_slots.free);
    VECTOR_DEINIT(&delivery->process_slots.free);
    VECTOR_DEINIT(&delivery->early_warnings);
    VECTOR_DEINIT(&delivery->readings);
    table_deinit(&delivery->phases);
    lock_names_deinit(&delivery->lock_names);
    free(delivery);
}

static struct error *send(struct delivery *delivery, struct event event)
{
    if (delivery->ended || (delivery->failed && event.type != EVENT_RUN_END))
        return NULL;
    struct error *error = delivery->sink->accept(delivery->sink, &event);
    delivery->failed |= error != NULL;
    delivery->ended = event.type == EVENT_RUN_END;
    return error;
}

static struct error *warn(struct delivery *delivery, const char *text)
{
    char *clean = text_clean(text);
    if (!delivery->begun) {
        VECTOR_PUSH(&delivery->early_warnings, clean);
        return NULL;
    }
    struct error *error = send(delivery, (struct event){EVENT_WARNING, .warning = clean});
    free(clean);
    return error;
}

static struct error *begin(struct delivery *delivery, int64_t start_unix_ns)
{
    delivery->run->start_unix_ns = start_unix_ns;
    delivery->begun = true;
    struct error *error = send(delivery, (struct event){EVENT_RUN_BEGIN, .run = delivery->run});
    VECTOR_FOR_EACH (text, &delivery->early_warnings) {
        error = error_first(error, warn(delivery, *text));
        free(*text);
    }
    return error;
}

static struct error *name_sample(struct delivery *delivery, const struct message *message,
                                 struct sample *sample)
{
    sample->stack =
        symbolizer_stack(delivery->symbolizer, message->owned, message->depth, message->stack_end);
    lock_names_apply(&delivery->lock_names, delivery->symbolizer, &message->lock_site, sample);
    descriptor_store_name_origins(delivery->symbolizer, sample);
    for (char *text; (text = symbolizer_take_warning(delivery->symbolizer));) {
        AUTO_FREE char *owned = text;
        TRY(warn(delivery, owned));
    }
    return NULL;
}

static struct error *take_sample(struct delivery *delivery, const struct message *message)
{
    struct live_thread *live = message->thread;
    if (!live->index) {
        VECTOR_PUSH(&delivery->samples, &live->sample);
        live->index = delivery->samples.count;
    }
    live->sample = message->sample;
    live->sample.thread = &live->thread;
    if (message->depth && !delivery->failed)
        TRY(name_sample(delivery, message, &live->sample));
    stand_ins_apply(&live->stand_ins, &live->sample);
    return NULL;
}

static void show(struct delivery *delivery, struct live_thread *live)
{
    live->shown = true;
    live->thread.slot = take_slot(&delivery->thread_slots);
    if (!live->owner->shown)
        live->owner->process->slot = take_slot(&delivery->process_slots);
    live->owner->shown = true;
}

static struct error *send_readings(struct delivery *delivery)
{
    struct error *error = NULL;
    VECTOR_FOR_EACH (reading, &delivery->readings)
        if (reading->process)
            error = error_first(error,
                                send(delivery, (struct event){EVENT_READING, .reading = reading}));
    delivery->readings.count = 0;
    return error;
}

static void take_phase(struct delivery *delivery, struct live_process *live, const char *name)
{
    struct table *known = &delivery->phases;
    if (!*name)
        live->phase = NULL;
    else if (table_count(known) < LIMIT_PHASES || table_find(known, name, strlen(name)))
        live->phase = table_intern(known, name);
    else
        live->phase = OTHER_PHASES;
}

/* The phase changes for threads that have not run, too. */
static void apply_phases(struct delivery *delivery)
{
    VECTOR_FOR_EACH (sample, &delivery->samples) {
        const char *phase = thread_of(*sample)->owner->phase;
        (*sample)->repeated &= (*sample)->phase == phase;
        (*sample)->phase = phase;
    }
}

/* Keeps every stack that a later shot can still show. */
static void trim_stacks(struct delivery *delivery)
{
    VECTOR(const struct stack *) in_use = {0};
    VECTOR_FOR_EACH (sample, &delivery->samples) {
        VECTOR_PUSH(&in_use, (*sample)->stack);
        VECTOR_PUSH(&in_use, thread_of(*sample)->stand_ins.wait.sample.stack);
        VECTOR_PUSH(&in_use, thread_of(*sample)->stand_ins.work.sample.stack);
    }
    symbolizer_trim(delivery->symbolizer, in_use.items, in_use.count);
    VECTOR_DEINIT(&in_use);
}

static struct error *send_shot(struct delivery *delivery, struct shot *shot)
{
    if (!delivery->samples.count || delivery->failed)
        return NULL;
    delivery->failed = delivery->samples.count > LIMIT_THREADS;
    if (delivery->failed)
        return error_create(ERROR_FAILED,
                            "the targets have %zu threads, and the limit is %d; sample fewer "
                            "processes at a time",
                            delivery->samples.count, LIMIT_THREADS);
    VECTOR_FOR_EACH (sample, &delivery->samples)
        if (!(*sample)->repeated && !thread_of(*sample)->shown)
            show(delivery, thread_of(*sample));
    if (table_count(&delivery->phases))
        apply_phases(delivery);
    TRY(send_readings(delivery));
    shot->count = delivery->samples.count;
    shot->samples = (const struct sample *const *)delivery->samples.items;
    struct error *error = send(delivery, (struct event){EVENT_SHOT, .shot = shot});
    VECTOR_FOR_EACH (sample, &delivery->samples)
        (*sample)->repeated = true;
    if (symbolizer_is_full(delivery->symbolizer))
        trim_stacks(delivery);
    return error;
}

static struct error *send_usage(struct delivery *delivery, struct message *message)
{
    if (!message->process->shown || (message->thread && !message->thread->shown))
        return NULL;
    message->usage.process = message->process->process;
    message->usage.thread = message->thread ? &message->thread->thread : NULL;
    return send(delivery, (struct event){EVENT_USAGE, .usage = &message->usage});
}

static struct error *end_thread(struct delivery *delivery, struct live_thread *live)
{
    struct error *error = NULL;
    if (live->index) {
        struct sample *last = delivery->samples.items[--delivery->samples.count];
        delivery->samples.items[live->index - 1] = last;
        thread_of(last)->index = live->index;
    }
    if (live->shown) {
        error = send(delivery, (struct event){EVENT_THREAD_END, .thread = &live->thread});
        VECTOR_PUSH(&delivery->thread_slots.free, live->thread.slot);
    }
    free((char *)live->thread.name);
    free(live);
    return error;
}

static struct error *end_process(struct delivery *delivery, struct live_process *live)
{
    struct error *error = NULL;
    if (live->shown) {
        error = send(delivery, (struct event){EVENT_PROCESS_END, .process = live->process});
        VECTOR_PUSH(&delivery->process_slots.free, live->process->slot);
    }
    VECTOR_FOR_EACH (reading, &delivery->readings)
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

struct error *delivery_handle(struct delivery *delivery, struct message *message)
{
    AUTO_FREE void *owned = message->owned;
    switch (message->type) {
    case MESSAGE_BEGIN:
        return begin(delivery, message->start_unix_ns);
    case MESSAGE_SAMPLE:
        return take_sample(delivery, message);
    case MESSAGE_RENAME:
        rename_thread(&message->thread->thread, owned);
        return NULL;
    case MESSAGE_SHOT:
        return send_shot(delivery, &message->shot);
    case MESSAGE_USAGE:
        return send_usage(delivery, message);
    case MESSAGE_READING:
        message->reading.process = message->process->process;
        VECTOR_PUSH(&delivery->readings, message->reading);
        return NULL;
    case MESSAGE_PHASE:
        take_phase(delivery, message->process, owned);
        return NULL;
    case MESSAGE_THREAD_END:
        return end_thread(delivery, message->thread);
    case MESSAGE_PROCESS_END:
        return end_process(delivery, message->process);
    case MESSAGE_WARNING:
        return warn(delivery, owned);
    case MESSAGE_END:
        owned = descriptor_limit_take_warning();
        if (owned)
            TRY(warn(delivery, owned));
        return send(delivery, (struct event){EVENT_RUN_END, .end = &message->end});
    case MESSAGE_LAST:
        break;
    }
    return NULL;
}
