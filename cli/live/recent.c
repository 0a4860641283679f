#include "cli/live/recent.h"

#include <string.h>

#define PANES 3

/* One report, to which the run seems to have begun at `begin_ns`. */
struct pane {
    struct report *report;
    struct run run;
    int64_t begin_ns;
};

struct recent {
    struct report_options options;
    const struct format *format;
    int64_t stride_ns, now_ns;
    const struct run *run;     /* NULL before and after it */
    struct pane *panes[PANES]; /* the oldest first */
    size_t count;
    struct pane *frozen;
    struct table
        readings; /* the latest of each lock, without which a new report names old holders */
};

static void pane_destroy(struct pane *pane)
{
    if (pane)
        report_destroy(pane->report);
    free(pane);
}

static struct error *pane_accept(struct pane *pane, const struct event *event)
{
    struct event own = *event;
    struct shot shot;
    struct run_end end;
    if (event->type == EVENT_RUN_BEGIN) {
        pane->run = *event->run;
        pane->run.start_unix_ns += pane->begin_ns;
        own.run = &pane->run;
    } else if (event->type == EVENT_SHOT) {
        shot = *event->shot;
        shot.time_ns -= pane->begin_ns;
        own.shot = &shot;
    } else if (event->type == EVENT_RUN_END) {
        end = (struct run_end){event->end->reason, event->end->duration_ns - pane->begin_ns};
        own.end = &end;
    }
    struct sink *sink = report_sink(pane->report);
    return sink->accept(sink, &own);
}

static struct pane *take_oldest(struct recent *recent)
{
    struct pane *oldest = recent->panes[0];
    memmove(recent->panes, recent->panes + 1, --recent->count * sizeof *recent->panes);
    return oldest;
}

static struct error *add_pane(struct recent *recent)
{
    struct report *report;
    TRY(report_create(&recent->options, &recent->format, 1, &report));
    if (recent->count == PANES)
        pane_destroy(take_oldest(recent));
    struct pane *pane = recent->panes[recent->count++] = NEW(struct pane);
    *pane = (struct pane){.report = report, .begin_ns = recent->now_ns};
    if (recent->run)
        TRY(pane_accept(pane, &(struct event){EVENT_RUN_BEGIN, .run = recent->run}));
    TABLE_FOR_EACH (struct reading, reading, &recent->readings)
        TRY(pane_accept(pane, &(struct event){EVENT_READING, .reading = reading}));
    return NULL;
}

struct error *recent_create(const struct report_options *options, const struct format *format,
                            int64_t window_ns, struct recent **recent)
{
    *recent = NEW(struct recent);
    **recent = (struct recent){*options, format, .stride_ns = window_ns / PANES};
    (*recent)->options.baseline = NULL; /* only the whole run is compared */
    return add_pane(*recent);
}

void recent_destroy(struct recent *recent)
{
    if (!recent)
        return;
    while (recent->count)
        pane_destroy(take_oldest(recent));
    pane_destroy(recent->frozen);
    table_deinit(&recent->readings);
    free(recent);
}

static void keep_readings(struct recent *recent, const struct event *event)
{
    if (event->type == EVENT_READING) {
        uint64_t key[] = {(uintptr_t)event->reading->process, event->reading->address};
        struct reading *kept = table_get(&recent->readings, key, sizeof key, sizeof *kept, NULL);
        *kept = *event->reading;
        if (kept->lock.form == LOCK_OPAQUE)
            table_remove(&recent->readings, kept);
    } else if (event->type == EVENT_PROCESS_END) {
        TABLE_FOR_EACH (struct reading, kept, &recent->readings)
            if (kept->process == event->process)
                table_remove(&recent->readings, kept);
    }
}

struct error *recent_accept(struct recent *recent, const struct event *event)
{
    /* The kernel's counts reach back before a pane's first shot, and would not match it. */
    if (event->type == EVENT_USAGE)
        return NULL;
    if (event->type == EVENT_SHOT) {
        if (!recent->count ||
            recent->now_ns - recent->panes[recent->count - 1]->begin_ns >= recent->stride_ns)
            TRY(add_pane(recent));
        recent->now_ns = event->shot->time_ns;
    }
    if (event->type == EVENT_RUN_BEGIN || event->type == EVENT_RUN_END)
        recent->run = event->type == EVENT_RUN_BEGIN ? event->run : NULL;
    keep_readings(recent, event);
    for (size_t i = 0; i < recent->count; i++)
        TRY(pane_accept(recent->panes[i], event));
    return NULL;
}

struct report *recent_report(const struct recent *recent)
{
    return (recent->frozen ? recent->frozen : recent->panes[0])->report;
}

void recent_freeze(struct recent *recent, bool frozen)
{
    if (frozen && !recent->frozen && recent->run) {
        recent->frozen = take_oldest(recent);
        struct run_end end = {END_INTERRUPTED, recent->now_ns};
        error_destroy(pane_accept(recent->frozen, &(struct event){EVENT_RUN_END, .end = &end}));
        if (!recent->count)
            error_destroy(add_pane(recent)); /* the same options have made a report before */
    } else if (!frozen && recent->frozen &&
               (recent->run || report_shots(recent->panes[0]->report))) {
        pane_destroy(recent->frozen);
        recent->frozen = NULL;
    }
}
