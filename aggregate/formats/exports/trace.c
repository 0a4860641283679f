/* Chrome's trace events: on each thread, a slice for each call, for as long as it was seen. */
#include "aggregate/formats/format.h"
#include "aggregate/json/writer.h"
#include "aggregate/views/exports/tracks.h"
#include "base/clock.h"
#include "base/text.h"

#include <string.h>

#define BEYOND_PIDS (1 << 22) /* the kernel's PID_MAX_LIMIT */

struct tracer {
    struct json_writer writer;
    int64_t origin_ns;
    int64_t pid, tid;
};

static void open_event(struct tracer *tracer, const char *phase, const char *name)
{
    json_begin(&tracer->writer, NULL, '{');
    json_put_text(&tracer->writer, "ph", phase);
    json_put_text(&tracer->writer, "name", name);
    json_put_integer(&tracer->writer, "pid", tracer->pid);
    json_put_integer(&tracer->writer, "tid", tracer->tid);
}

static void put_name(struct tracer *tracer, const char *what, const char *name)
{
    open_event(tracer, "M", what);
    json_begin(&tracer->writer, "args", '{');
    json_put_text(&tracer->writer, "name", name);
    json_end(&tracer->writer, '}');
    json_end(&tracer->writer, '}');
}

static uint32_t depth_of(const struct track_span *span)
{
    return span->stack ? span->stack->depth : 0;
}

/* Levels count from the root. Beneath the leaf, at level depth_of, lies the verdict. */
static const struct frame *frame_at(const struct track_span *span, uint32_t level)
{
    return level < depth_of(span) ? span->stack->frames[depth_of(span) - 1 - level] : NULL;
}

static void put_edge(struct tracer *tracer, const char *phase, const struct track_span *span,
                     uint32_t level, int64_t time_ns)
{
    const struct frame *frame = frame_at(span, level);
    const char *category = category_name(span->category);
    AUTO_FREE char *verdict =
        frame ? NULL : xasprintf("[%s%s%s]", category, *span->kind ? "/" : "", span->kind);
    open_event(tracer, phase, frame ? frame->function : verdict);
    json_put_text(&tracer->writer, "cat", frame ? "call" : category);
    json_put_integer(&tracer->writer, "ts", (time_ns - tracer->origin_ns) / MICROSECOND);
    json_end(&tracer->writer, '}');
}

static uint32_t shared_levels(const struct track_span *a, const struct track_span *b)
{
    uint32_t level = 0;
    while (frame_at(a, level) && frame_at(b, level) &&
           frame_at(a, level)->function == frame_at(b, level)->function)
        level++;
    bool same = !frame_at(a, level) && !frame_at(b, level) && a->category == b->category &&
                a->kind == b->kind;
    return level + same;
}

static void end_slices(struct tracer *tracer, const struct track_span *span, uint32_t kept,
                       int64_t time_ns)
{
    for (uint32_t level = depth_of(span) + 1; level-- > kept;)
        put_edge(tracer, "E", span, level, time_ns);
}

static void put_track(struct tracer *tracer, const struct track *track)
{
    const struct track_span *open = NULL;
    VECTOR_FOR_EACH (span, &track->spans) {
        /* Viewers cannot order the edges of slices that have no length. */
        int64_t begin_ns = open && open->end_ns > span->begin_ns ? open->end_ns : span->begin_ns;
        if (span->end_ns - begin_ns < MICROSECOND)
            continue;
        uint32_t kept = open && open->end_ns == begin_ns ? shared_levels(open, span) : 0;
        if (open)
            end_slices(tracer, open, kept, open->end_ns);
        for (uint32_t level = kept; level <= depth_of(span); level++)
            put_edge(tracer, "B", span, level, begin_ns);
        open = span;
    }
    if (open)
        end_slices(tracer, open, 0, open->end_ns);
}

/* Processes on other hosts, or before and after an execve, can have the same pid. */
static void enter_process(struct tracer *tracer, struct table *owners,
                          const struct known_process *process)
{
    bool added;
    const struct known_process **owner =
        table_get(owners, &process->pid, sizeof process->pid, sizeof *owner, &added);
    if (added)
        *owner = process;
    tracer->pid =
        *owner == process && !process->group ? process->pid : BEYOND_PIDS + (int64_t)process->id;
    table_get(owners, &process, sizeof process, 0, &added);
    if (!added)
        return;
    AUTO_FREE char *name = process->rank == NO_RANK ? NULL : xasprintf("rank %d", process->rank);
    text_append(&name, " ", process->name);
    AUTO_FREE char *place =
        process->group ? xasprintf("(several on %s)", process->host ? process->host : "?")
                       : xasprintf("(%d on %s)", process->pid, process->host ? process->host : "?");
    text_append(&name, " ", place);
    put_name(tracer, "process_name", name);
}

static void write_trace(const struct document *document,
                        const struct format_style *style __attribute__((unused)), FILE *out)
{
    const struct tracks *tracks = document->data.tracks;
    struct tracer tracer = {{.out = out, .indented = true}, .origin_ns = INT64_MAX};
    TABLE_FOR_EACH (struct track, track, &tracks->all)
        if (track->spans.items[0].begin_ns < tracer.origin_ns)
            tracer.origin_ns = track->spans.items[0].begin_ns;
    struct table owners = {0};
    json_begin(&tracer.writer, NULL, '{');
    json_begin(&tracer.writer, "traceEvents", '[');
    TABLE_FOR_EACH (struct track, track, &tracks->all) {
        tracer.tid = track->tid;
        enter_process(&tracer, &owners, track->process);
        put_name(&tracer, "thread_name", track->name);
        put_track(&tracer, track);
    }
    json_end(&tracer.writer, ']');
    json_put_text(&tracer.writer, "displayTimeUnit", "ms");
    json_end(&tracer.writer, '}');
    json_end_line(&tracer.writer);
    table_deinit(&owners);
}

static struct error *check_trace(const struct document *document)
{
    const struct tracks *tracks = document->data.tracks;
    return tracks->overflowed
               ? error_create(ERROR_FAILED,
                              "a trace holds at most %d changes of stack; take a part with "
                              "--from and --to, --rank or --thread",
                              LIMIT_SPANS)
               : NULL;
}

const struct format trace_format = {
    .name = "trace",
    .suffix = ".trace.json",
    .needs = VIEW_LIST(&tracks_view),
    .timed = true,
    .check = check_trace,
    .write = write_trace,
};
