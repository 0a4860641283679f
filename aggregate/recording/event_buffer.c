#include "aggregate/recording/event_buffer.h"

#include "base/stack_cache.h"

struct kept_event {
    struct event event; /* those that point to a definition need no more */
    union {
        struct shot shot;
        struct resources resources;
        struct usage usage;
        struct reading reading;
        struct lock_count lock_count;
        struct lock_misuse lock_misuse;
        struct run_end end;
    };
};

struct event_buffer {
    struct sink sink;
    size_t most_bytes;
    VECTOR(struct kept_event) events;
    VECTOR(struct sample) samples;
    VECTOR(uint32_t) listed; /* the samples of each shot in turn */
    VECTOR(uint32_t) latest; /* by thread slot: 1 + its sample, if the next repeat can share that */
    VECTOR(const struct sample *) in_shot;
};

static void keep_samples(struct event_buffer *buffer, const struct shot *shot)
{
    for (size_t i = 0; i < shot->count; i++) {
        const struct sample *sample = shot->samples[i];
        uint32_t *latest = VECTOR_AT(&buffer->latest, sample->thread->slot);
        if (sample->repeated && *latest) {
            VECTOR_PUSH(&buffer->listed, *latest - 1);
            continue;
        }
        stack_hold(sample->stack);
        VECTOR_PUSH(&buffer->listed, buffer->samples.count);
        VECTOR_PUSH(&buffer->samples, *sample);
        *latest = sample->repeated ? buffer->samples.count : 0;
    }
}

static struct error *keep(struct sink *sink, const struct event *event)
{
    struct event_buffer *buffer = CONTAINER_OF(sink, struct event_buffer, sink);
    struct kept_event *kept = VECTOR_AT(&buffer->events, buffer->events.count);
    kept->event = *event;
    switch (event->type) {
    case EVENT_SHOT:
        kept->shot = *event->shot;
        keep_samples(buffer, event->shot);
        break;
    case EVENT_RESOURCES:
        kept->resources = *event->resources;
        break;
    case EVENT_USAGE:
        kept->usage = *event->usage;
        break;
    case EVENT_READING:
        kept->reading = *event->reading;
        break;
    case EVENT_LOCK_COUNT:
        kept->lock_count = *event->lock_count;
        stack_hold(kept->lock_count.stack);
        break;
    case EVENT_LOCK_MISUSE:
        kept->lock_misuse = *event->lock_misuse;
        for (size_t i = 0; i < ARRAY_LENGTH(kept->lock_misuse.stacks); i++)
            stack_hold(kept->lock_misuse.stacks[i]);
        break;
    case EVENT_WARNING:
        kept->event.warning = xstrdup(event->warning);
        break;
    case EVENT_RUN_END:
        kept->end = *event->end;
        break;
    case EVENT_RUN_BEGIN:
    case EVENT_THREAD_END:
    case EVENT_PROCESS_END:
        break;
    }
    size_t bytes = buffer->events.count * sizeof *kept +
                   buffer->samples.count * sizeof(struct sample) +
                   buffer->listed.count * sizeof(uint32_t);
    return bytes > buffer->most_bytes ? error_create(ERROR_FORMAT, "too many events to keep")
                                      : NULL;
}

struct event_buffer *event_buffer_create(size_t most_bytes)
{
    struct event_buffer *buffer = NEW(struct event_buffer);
    buffer->sink.accept = keep;
    buffer->most_bytes = most_bytes;
    return buffer;
}

void event_buffer_clear(struct event_buffer *buffer)
{
    VECTOR_FOR_EACH (kept, &buffer->events)
        if (kept->event.type == EVENT_WARNING)
            free((char *)kept->event.warning);
    buffer->events.count = buffer->samples.count = buffer->listed.count = 0;
    VECTOR_DEINIT(&buffer->latest);
}

void event_buffer_destroy(struct event_buffer *buffer)
{
    event_buffer_clear(buffer);
    VECTOR_DEINIT(&buffer->events);
    VECTOR_DEINIT(&buffer->samples);
    VECTOR_DEINIT(&buffer->listed);
    VECTOR_DEINIT(&buffer->in_shot);
    free(buffer);
}

struct sink *event_buffer_sink(struct event_buffer *buffer)
{
    return &buffer->sink;
}

/* Returns the event with its pointers to the copies. `*listed` moves past a shot's samples. */
static struct event restore(struct event_buffer *buffer, struct kept_event *kept, size_t *listed)
{
    enum event_type type = kept->event.type;
    switch (type) {
    case EVENT_SHOT:
        kept->shot.samples = VECTOR_RESERVE(&buffer->in_shot, kept->shot.count);
        for (size_t i = 0; i < kept->shot.count; i++)
            buffer->in_shot.items[i] = &buffer->samples.items[buffer->listed.items[(*listed)++]];
        return (struct event){type, .shot = &kept->shot};
    case EVENT_RESOURCES:
        return (struct event){type, .resources = &kept->resources};
    case EVENT_USAGE:
        return (struct event){type, .usage = &kept->usage};
    case EVENT_READING:
        return (struct event){type, .reading = &kept->reading};
    case EVENT_LOCK_COUNT:
        return (struct event){type, .lock_count = &kept->lock_count};
    case EVENT_LOCK_MISUSE:
        return (struct event){type, .lock_misuse = &kept->lock_misuse};
    case EVENT_RUN_END:
        return (struct event){type, .end = &kept->end};
    default:
        return kept->event;
    }
}

struct error *event_buffer_send(struct event_buffer *buffer, struct sink *sink)
{
    struct error *error = NULL;
    size_t listed = 0;
    VECTOR_FOR_EACH (kept, &buffer->events) {
        struct event event = restore(buffer, kept, &listed);
        if (!error || event.type == EVENT_RUN_END)
            error = error_first(error, sink->accept(sink, &event));
        if (error && event.type == EVENT_RUN_END)
            break;
    }
    return error;
}
