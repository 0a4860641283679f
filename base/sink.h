/*
 * The stream of a run's events. The sampler and the recording reader feed one; the recording
 * writer and the report are each one. Nobody keeps all samples, so a run may last for weeks.
 */
#pragma once

#include "base/error.h"
#include "base/lock_counts.h"
#include "base/resources.h"
#include "base/sample.h"

enum event_type {
    EVENT_RUN_BEGIN, /* first in a run; runs follow one another and never overlap in a sink */
    EVENT_SHOT,
    EVENT_RESOURCES,
    EVENT_USAGE,
    EVENT_READING,
    EVENT_THREAD_END,  /* its slot is free again; not sent for those alive when the run ends */
    EVENT_PROCESS_END, /* after the ends of its threads; likewise */
    EVENT_LOCK_COUNT,
    EVENT_LOCK_MISUSE,
    EVENT_WARNING, /* something that the report's reader must know */
    EVENT_RUN_END, /* last in a run */
};

struct event {
    enum event_type type;
    union {
        const struct run *run; /* lasts until the run ends */
        const struct shot *shot;
        const struct resources *resources;
        const struct usage *usage;
        const struct reading *reading;
        const struct thread *thread;
        const struct process *process;
        const struct lock_count *lock_count;
        const struct lock_misuse *lock_misuse;
        const char *warning;
        const struct run_end *end;
    };
};

/* A run without one has nothing to report, and so replaces no earlier run. */
static inline bool event_is_measurement(const struct event *event)
{
    return (event->type == EVENT_SHOT && event->shot->count) || event->type == EVENT_LOCK_COUNT;
}

/* Embed it in the consumer. An error ends the run, whose EVENT_RUN_END is still sent. */
struct sink {
    struct error *(*accept)(struct sink *sink, const struct event *event);
};

#define SINK_SEND(sink, event_type, member, value) \
    (sink)->accept((sink), &(struct event){.type = (event_type), .member = (value)})
