#include "aggregate/views/exports/tracks.h"

#include "base/text.h"

#include <string.h>

/* One instant in each period leaves under two between shots. A longer gap was not watched. */
#define PERIODS_BRIDGED 3

struct builder {
    struct tracks tracks;
    size_t span_count;
    int64_t reach_ns; /* a shot until then goes on from the previous one */
};

static struct track *find_track(struct tracks *tracks, const struct observation *seen)
{
    const struct thread *thread = seen->sample->thread;
    uintptr_t key[] = {(uintptr_t)seen->process, (uint32_t)thread->tid};
    struct track *track = table_get(&tracks->all, key, sizeof key, sizeof *track, NULL);
    track->process = seen->process;
    track->tid = thread->tid;
    if (text_compare(track->name, thread->name)) {
        free(track->name);
        track->name = xstrdup(thread->name);
    }
    return track;
}

static void deinit(void *state)
{
    struct builder *builder = state;
    struct tracks *tracks = &builder->tracks;
    TABLE_FOR_EACH (struct track, track, &tracks->all) {
        free(track->name);
        VECTOR_DEINIT(&track->spans);
    }
    table_deinit(&tracks->all);
}

/* A sample stands for the time until the next shot, or for one period if none follows soon. */
static void gather(void *state, const struct observed_shot *shot)
{
    struct builder *builder = state;
    struct tracks *tracks = &builder->tracks;
    int64_t now_ns = shot_unix_ns(shot->run, shot->shot), period_ns = shot->shot->weight_ns;
    for (size_t i = 0; i < shot->count && !tracks->overflowed; i++) {
        const struct observation *seen = shot->observations[i];
        struct track *track = find_track(tracks, seen);
        struct track_span next = {now_ns, now_ns + period_ns, seen->retained.stack,
                                  seen->verdict.kind, seen->verdict.category};
        bool follows =
            track->spans.count && track->shot + 1 == shot->number && now_ns <= builder->reach_ns;
        struct track_span *last = follows ? &track->spans.items[track->spans.count - 1] : NULL;
        track->shot = shot->number;
        if (last && last->stack == next.stack && last->kind == next.kind &&
            last->category == next.category) {
            last->end_ns = next.end_ns;
            continue;
        }
        if (last)
            last->end_ns = now_ns;
        VECTOR_PUSH(&track->spans, next);
        tracks->overflowed = ++builder->span_count > LIMIT_SPANS;
    }
    builder->reach_ns = now_ns + PERIODS_BRIDGED * period_ns;
    if (tracks->overflowed)
        deinit(builder);
}

static void take_event(void *state, const struct event *event)
{
    if (event->type == EVENT_RUN_BEGIN)
        ((struct builder *)state)->reach_ns = -1;
}

static int compare_spans(const void *left, const void *right)
{
    const struct track_span *a = left, *b = right;
    return (a->begin_ns > b->begin_ns) - (a->begin_ns < b->begin_ns);
}

static void finish(void *state, const struct analysis *analysis __attribute__((unused)),
                   struct view_result *result)
{
    struct builder *builder = state;
    TABLE_FOR_EACH (struct track, track, &builder->tracks.all)
        VECTOR_SORT(&track->spans, compare_spans);
    result->data->tracks = &builder->tracks;
}

const struct view tracks_view = {
    .name = "tracks",
    .hidden = true,
    .keeps_stacks = true,
    .state_size = sizeof(struct builder),
    .shot = gather,
    .event = take_event,
    .finish = finish,
    .deinit = deinit,
};
