#include "aggregate/views/series/course.h"

#include <math.h>

#define ROWS 20
#define FEWEST_SHOTS 25 /* in a row that is a slice of a run */
#define MOST_CHANGES 10
#define HALVINGS 2
#define MANY_SNAPSHOTS 40 /* as the detector of changes needs */
#define FEWEST_ON_A_SIDE 2
#define STEP_RISK 0.01

struct bucket course_join(const struct course *course, size_t first, size_t end)
{
    struct bucket all = {0};
    for (size_t i = first; i < end; i++)
        bucket_join(&all, &course->list.items[i]);
    return all;
}

/* The detector works in batches, so it is off by up to one. This finds the bucket itself. */
static size_t pinpoint(const struct course *course, const struct measure *measure, size_t first,
                       size_t end, size_t near, double before, double after)
{
    size_t reach = 2 * (end - first) / CHANGE_BATCHES + 1, best = near;
    double gain = 0, most = -INFINITY, middle = (before + after) / 2;
    for (size_t i = near > first + reach ? near - reach : first + 1; i <= near + reach && i < end;
         i++) {
        if (gain > most) {
            most = gain;
            best = i;
        }
        const struct bucket *bucket = &course->list.items[i];
        gain += (before - after) * (measure_part(measure, bucket) -
                                    middle * measure_whole(measure, bucket, course->analysis));
    }
    return best;
}

/* Where the clearest change between `first` and `end` is, or 0. */
static size_t find_change(const struct course *course, size_t first, size_t end)
{
    size_t at = 0;
    double largest = 0;
    VECTOR_FOR_EACH (measure, &course->measures) {
        struct change_detector detector = {0};
        for (size_t i = first; i < end; i++)
            change_add(&detector, (int64_t)i, measure_part(measure, &course->list.items[i]),
                       measure_whole(measure, &course->list.items[i], course->analysis));
        struct change change;
        if (!change_find(&detector, &change) || fabs(change.after - change.before) <= largest)
            continue;
        largest = fabs(change.after - change.before);
        at = pinpoint(course, measure, first, end, (size_t)change.time_ns, change.before,
                      change.after);
    }
    return at;
}

/* To the detector a second change looks like noise, which hides the first; a part may hold one. */
static size_t search(const struct course *course, size_t first, size_t end, int depth)
{
    size_t at = find_change(course, first, end), quarter = (end - first) / 4;
    for (size_t i = 0; i < 3 && depth && !at; i++)
        at = search(course, first + i * quarter, end - (2 - i) * quarter, depth - 1);
    return at;
}

/* Sums over the buckets on one side of a step. */
struct side {
    struct ratio_part part;
    struct ratio_whole whole;
    double shots;
};

static void add_to_side(struct side *side, const struct course *course,
                        const struct measure *measure, size_t index)
{
    const struct bucket *bucket = &course->list.items[index];
    double whole = measure_whole(measure, bucket, course->analysis);
    ratio_part_add(&side->part, measure_part(measure, bucket), whole);
    ratio_whole_add(&side->whole, whole);
    side->shots += whole > 0 ? (double)bucket->shots / course->analysis->snapshots.concurrency : 0;
}

static struct estimate estimate_side(const struct side *side)
{
    return measure_estimate(side->part.sum, side->whole.sum, side->shots, CHANGE_CERTAINTY);
}

/* How plainly the sides differ, or 0. `level` is 0 to heed only the seconds that were watched. */
static double contrast(const struct side *before, const struct side *after, double level)
{
    struct difference difference = difference_between(estimate_side(before), estimate_side(after));
    if (level > 0)
        difference =
            difference_over_snapshots(difference, scatter_of(&before->part, &before->whole),
                                      scatter_of(&after->part, &after->whole), level);
    if (!difference.beyond_noise || fabs(difference.fraction) < SMALLEST_CHANGE ||
        before->whole.units < FEWEST_ON_A_SIDE || after->whole.units < FEWEST_ON_A_SIDE)
        return 0;
    return fabs(difference.fraction) / sqrt(1 / before->shots + 1 / after->shots);
}

/* For snapshots that are too few for the detector: compares those before each with the rest. */
static size_t find_step(const struct course *course, size_t first, size_t end, bool certain)
{
    size_t best = 0, count = end - first;
    double most = 0, level = certain ? difference_level(STEP_RISK, count) : 0;
    if (!count || !course->list.items[first].snapshots)
        return 0;
    AUTO_FREE struct side *later = xcalloc(count + 1, sizeof *later);
    VECTOR_FOR_EACH (measure, &course->measures) {
        struct side earlier = {0};
        for (size_t i = count; i-- > 0;) {
            later[i] = later[i + 1];
            add_to_side(&later[i], course, measure, first + i);
        }
        for (size_t i = 1; i < count; i++) {
            add_to_side(&earlier, course, measure, first + i - 1);
            double size = contrast(&earlier, &later[i], level);
            best = size > most ? first + i : best;
            most = fmax(size, most);
        }
    }
    return best;
}

size_t course_likely_change(const struct course *course)
{
    return course_join(course, 0, course->list.count).snapshots < MANY_SNAPSHOTS
               ? find_step(course, 0, course->list.count, false)
               : 0;
}

static void mark_changes(struct course *course, size_t first, size_t end, int *allowed)
{
    size_t at = *allowed ? search(course, first, end, HALVINGS) : 0;
    if (!at && *allowed && end - first < MANY_SNAPSHOTS)
        at = find_step(course, first, end, true);
    if (!at)
        return;
    --*allowed;
    course->changed.items[at] = true;
    mark_changes(course, first, at, allowed);
    mark_changes(course, at, end, allowed);
}

size_t course_next_change(const struct course *course, size_t after)
{
    while (++after < course->list.count && !course->changed.items[after])
        continue;
    return after;
}

static bool lie_apart(const struct analysis *analysis, const struct bucket *one,
                      const struct bucket *other)
{
    for (enum category category = 0; category < CATEGORY_COUNT; category++) {
        struct estimate a = bucket_estimate(one, analysis, category, CHANGE_CERTAINTY);
        struct estimate b = bucket_estimate(other, analysis, category, CHANGE_CERTAINTY);
        if (fabs(a.fraction - b.fraction) >= SMALLEST_CHANGE && (a.low > b.high || b.low > a.high))
            return true;
    }
    return false;
}

/* No row spans a change. Neighbours that plainly differ are one too, however few the buckets. */
static void make_rows(const struct course *fine, struct course *rows)
{
    size_t count = fine->list.count;
    struct bucket all = course_join(fine, 0, count);
    double wanted = all.snapshots ? ROWS : fmin(ROWS, (double)all.shots / FEWEST_SHOTS);
    for (size_t first = 0, end; first < count; first = end) {
        end = course_next_change(fine, first);
        size_t length = end - first;
        size_t parts = (size_t)fmin(fmax(round(wanted * length / count), 1), length);
        for (size_t i = 0; i < parts; i++) {
            struct bucket row =
                course_join(fine, first + length * i / parts, first + length * (i + 1) / parts);
            const struct bucket *previous = i ? &rows->list.items[rows->list.count - 1] : NULL;
            VECTOR_PUSH(&rows->changed,
                        previous ? lie_apart(fine->analysis, previous, &row) : first > 0);
            VECTOR_PUSH(&rows->list, row);
        }
    }
}

void course_init(struct course *rows, const struct timeline *timeline,
                 const struct analysis *analysis)
{
    struct course fine = {.analysis = analysis};
    *rows = fine;
    timeline_list(timeline, analysis, &fine.list);
    measures_choose(analysis, &fine.list, &fine.measures);
    VECTOR_AT(&fine.changed, fine.list.count);
    mark_changes(&fine, 0, fine.list.count, &(int){MOST_CHANGES});
    make_rows(&fine, rows);
    VECTOR_FOR_EACH (measure, &fine.measures)
        VECTOR_PUSH(&rows->measures, *measure);
    course_deinit(&fine);
}

void course_deinit(struct course *course)
{
    VECTOR_DEINIT(&course->measures);
    VECTOR_DEINIT(&course->list);
    VECTOR_DEINIT(&course->changed);
}
