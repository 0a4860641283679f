#include "aggregate/formats/html/ranges.h"

#include "base/clock.h"

#include <inttypes.h>
#include <math.h>

#define MOST_PARTS 20
#define FEWEST_PARTS 4 /* whatever they cost, up to RANGE_COST_LIMIT */
#define FEWEST_SHOTS 5 /* in a part */
#define COST_BUDGET 200000000
#define SIZE_BUDGET 6000000 /* bytes of JSON, which deflate to about a sixth */

static const struct table_extent range_extent = {
    .rows = 100, .rows_with_details = 20, .nested_rows = 20};

/* Where a cut is better than at an even spacing; the later, the better. */
enum landmark {
    LANDMARK_NONE,
    LANDMARK_SNAPSHOT,
    LANDMARK_TREND_ROW,
    LANDMARK_CHANGE,
};

struct cut {
    size_t shot; /* the first after it */
    char *time;  /* as --from takes it; NULL at the two ends */
};

struct cuts {
    struct cut items[MOST_PARTS + 1];
    size_t count;
};

static size_t count_ranges(size_t parts)
{
    return parts * (parts + 1) / 2 - 1;
}

static size_t count_parts(const struct document *document, size_t shots, struct id_table *ids)
{
    struct json_writer trial = {0};
    results_write(document, &range_extent, ids, &trial, NULL);
    size_t size = trial.text.count, parts = MOST_PARTS;
    json_writer_deinit(&trial);
    while (parts > FEWEST_PARTS && (count_ranges(parts) * document->ranges->cost > COST_BUDGET ||
                                    count_ranges(parts) * size > SIZE_BUDGET))
        parts--;
    return parts < shots / FEWEST_SHOTS ? parts : shots / FEWEST_SHOTS;
}

static void mark_trend(const struct document *document, const struct timed_shots *timed,
                       uint8_t *landmarks)
{
    const struct view_table *trend = document_table(document, "trend");
    for (size_t i = 1; trend && i < trend->rows.count; i++) {
        const struct row *row = trend->rows.items[i];
        double after_s = view_table_cell(trend, row, "after_s")->number -
                         view_table_cell(trend, trend->rows.items[0], "after_s")->number;
        int64_t begin_ns = window_add(document->data.history->first_sample_ns,
                                      (int64_t)(after_s * SECOND) - MICROSECOND);
        landmarks[timed_shots_from(timed, begin_ns)] =
            view_table_cell(trend, row, "changed")->flag ? LANDMARK_CHANGE : LANDMARK_TREND_ROW;
    }
}

/* The best landmark within half a part of the even place, and of those the nearest. */
static size_t place_cut(const uint8_t *landmarks, size_t shots, size_t parts, size_t index)
{
    size_t even = shots * index / parts, best = even;
    for (size_t shot = shots * (2 * index - 1) / (2 * parts);
         shot < shots * (2 * index + 1) / (2 * parts); shot++) {
        bool nearer = labs((long)(shot - even)) < labs((long)(best - even));
        if (landmarks[shot] > landmarks[best] || (landmarks[shot] == landmarks[best] && nearer))
            best = shot;
    }
    return best;
}

/* The roundest time that parts a shot from the one before it, or NULL if no option could. */
static char *time_before(const struct kept_shot *shot, const struct window *window)
{
    int64_t after_ns = shot->unix_ns - window->origin_ns;
    int64_t before_ns = shot[-1].unix_ns - window->origin_ns;
    int decimals = 0;
    for (int64_t step = SECOND; step >= MICROSECOND && before_ns >= 0; step /= 10, decimals++) {
        int64_t ns = after_ns / step * step;
        if (ns > before_ns)
            return xasprintf("%" PRId64 "%s%.*" PRId64 "s", ns / SECOND, decimals ? "." : "",
                             decimals, ns % SECOND / step);
    }
    return NULL;
}

static void choose_cuts(struct cuts *cuts, const struct document *document,
                        const struct timed_shots *timed, size_t parts)
{
    AUTO_FREE uint8_t *landmarks = xcalloc(timed->count + 1, sizeof *landmarks);
    for (size_t i = 1; i < timed->count; i++)
        if (timed->shots[i].snapshot != timed->shots[i - 1].snapshot)
            landmarks[i] = LANDMARK_SNAPSHOT;
    mark_trend(document, timed, landmarks);
    cuts->items[cuts->count++] = (struct cut){0};
    for (size_t i = 1; i < parts; i++) {
        size_t shot = place_cut(landmarks, timed->count, parts, i);
        char *time = time_before(&timed->shots[shot], &document->analysis->options.filter->window);
        if (time)
            cuts->items[cuts->count++] = (struct cut){shot, time};
    }
    cuts->items[cuts->count++] = (struct cut){.shot = timed->count};
}

struct range_writer {
    struct id_table *ids;
    struct json_writer *index, reports;
    VECTOR(struct time_range) ranges;
    VECTOR(size_t) ends; /* two indexes of cuts for each */
};

static void put_range(const struct document *document, size_t number, void *context)
{
    struct range_writer *writer = context;
    json_begin(writer->index, NULL, '[');
    json_put_integer(writer->index, NULL, (int64_t)writer->ends.items[2 * number]);
    json_put_integer(writer->index, NULL, (int64_t)writer->ends.items[2 * number + 1]);
    json_end(writer->index, ']');
    results_write(document, &range_extent, writer->ids, &writer->reports, NULL);
    json_end_line(&writer->reports);
}

static void put_cuts(struct json_writer *index, const struct cuts *cuts)
{
    json_begin(index, "cuts", '[');
    for (const struct cut *cut = cuts->items; cut < cuts->items + cuts->count; cut++) {
        json_begin(index, NULL, '{');
        json_put_integer(index, "shot", (int64_t)cut->shot);
        json_put_text(index, "time", cut->time);
        json_end(index, '}');
    }
    json_end(index, ']');
}

void ranges_write(const struct document *document, const struct timed_shots *timed,
                  struct id_table *ids, struct json_writer *index, FILE *reports)
{
    struct cuts cuts = {0};
    size_t parts = document->ranges ? count_parts(document, timed->count, ids) : 0;
    if (parts > 1)
        choose_cuts(&cuts, document, timed, parts);
    put_cuts(index, &cuts);

    struct range_writer writer = {.ids = ids, .index = index, .reports.out = reports};
    for (size_t from = 0; from < cuts.count; from++) {
        for (size_t to = from + 1; to < cuts.count - !from; to++) {
            VECTOR_PUSH(&writer.ranges,
                        (struct time_range){cuts.items[from].time, cuts.items[to].time});
            VECTOR_PUSH(&writer.ends, from);
            VECTOR_PUSH(&writer.ends, to);
        }
    }
    json_begin(index, "ranges", '[');
    if (document->ranges)
        document->ranges->visit(document->ranges, writer.ranges.items, writer.ranges.count,
                                put_range, &writer);
    json_end(index, ']');
    VECTOR_DEINIT(&writer.ranges);
    VECTOR_DEINIT(&writer.ends);
    for (size_t i = 0; i < cuts.count; i++)
        free(cuts.items[i].time);
}
