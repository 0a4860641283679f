#include "aggregate/views/series/timeline.h"

#define MOST_SLICES 512
#define MOST_SNAPSHOTS 1024
#define NARROWEST_SLICE 20 /* as a power of 2, in nanoseconds */
/* So few snapshots, each so long, say more when they are sliced. */
#define FEW_SNAPSHOTS 4
#define LONG_SNAPSHOT_S 60

void timeline_deinit(struct timeline *timeline)
{
    table_deinit(&timeline->slices);
    VECTOR_DEINIT(&timeline->snapshots);
    detail_reader_deinit(&timeline->reader);
}

static void add_unit(struct category_sums *sums, const double *times)
{
    double all = 0, active = 0;
    for (enum category category = 0; category < CATEGORY_COUNT; category++) {
        all += times[category];
        active += category == CATEGORY_IDLE ? 0 : times[category];
    }
    ratio_whole_add(&sums->wholes[BASIS_ACTIVE], active);
    ratio_whole_add(&sums->wholes[BASIS_ALL], all);
    for (enum category category = 0; category < CATEGORY_COUNT; category++) {
        ratio_part_add(&sums->parts[BASIS_ACTIVE][category], times[category], active);
        ratio_part_add(&sums->parts[BASIS_ALL][category], times[category], all);
    }
}

static void join_sums(struct category_sums *into, const struct category_sums *from)
{
    for (enum basis basis = 0; basis < BASES; basis++) {
        ratio_whole_merge(&into->wholes[basis], &from->wholes[basis]);
        for (enum category category = 0; category < CATEGORY_COUNT; category++)
            ratio_part_merge(&into->parts[basis][category], &from->parts[basis][category]);
    }
}

void bucket_join(struct bucket *into, const struct bucket *from)
{
    if (!into->shots || from->begin_ns < into->begin_ns)
        into->begin_ns = from->begin_ns;
    if (from->end_ns > into->end_ns)
        into->end_ns = from->end_ns;
    into->shots += from->shots;
    into->snapshots += from->snapshots;
    into->seconds += from->seconds;
    for (enum category category = 0; category < CATEGORY_COUNT; category++)
        into->samples[category] += from->samples[category];
    join_sums(&into->by_shot, &from->by_shot);
    join_sums(&into->by_snapshot, &from->by_snapshot);
    details_join(&into->details, &from->details);
}

static void add_to_slice(struct timeline *timeline, const struct bucket *bucket)
{
    int64_t key = bucket->begin_ns >> (NARROWEST_SLICE + timeline->doublings);
    bucket_join(table_get(&timeline->slices, &key, sizeof key, sizeof *bucket, NULL), bucket);
}

static void widen_slices(struct timeline *timeline)
{
    struct table narrow = timeline->slices;
    timeline->slices = (struct table){0};
    timeline->doublings++;
    TABLE_FOR_EACH (struct bucket, slice, &narrow)
        add_to_slice(timeline, slice);
    table_deinit(&narrow);
}

static int compare_buckets(const void *left, const void *right)
{
    const struct bucket *a = left, *b = right;
    return (a->begin_ns > b->begin_ns) - (a->begin_ns < b->begin_ns);
}

static void join_pairs(bucket_list *list)
{
    VECTOR_SORT(list, compare_buckets);
    list->count /= 2;
    for (size_t i = 0; i < list->count; i++) {
        struct bucket pair = list->items[2 * i];
        bucket_join(&pair, &list->items[2 * i + 1]);
        list->items[i] = pair;
    }
}

static struct bucket as_snapshot(struct bucket bucket)
{
    double times[CATEGORY_COUNT];
    for (enum category category = 0; category < CATEGORY_COUNT; category++)
        times[category] = bucket_part(&bucket, category);
    add_unit(&bucket.by_snapshot, times);
    bucket.snapshots = 1;
    return bucket;
}

static void close_snapshot(struct timeline *timeline)
{
    bucket_list *list = &timeline->snapshots;
    struct bucket snapshot = as_snapshot(timeline->latest);
    timeline->latest = (struct bucket){0};
    if (list->count && list->items[list->count - 1].snapshots >> timeline->joinings == 0) {
        bucket_join(&list->items[list->count - 1], &snapshot);
        return;
    }
    if (list->count == MOST_SNAPSHOTS) {
        join_pairs(list);
        timeline->joinings++;
    }
    VECTOR_PUSH(list, snapshot);
}

static void end_round(struct timeline *timeline)
{
    struct details round = {0};
    int64_t key = timeline->reader.round_ns >> (NARROWEST_SLICE + timeline->doublings);
    struct bucket *slice = table_find(&timeline->slices, &key, sizeof key);
    detail_reader_end_round(&timeline->reader, &round);
    if (slice)
        details_join(&slice->details, &round);
    details_join(&timeline->latest.details, &round);
}

void timeline_accept(struct timeline *timeline, const struct event *event)
{
    if (event->type == EVENT_RUN_END)
        end_round(timeline);
    detail_reader_accept(&timeline->reader, event);
}

void timeline_add(struct timeline *timeline, const struct observed_shot *shot)
{
    if (!shot->count)
        return;
    const struct scope *scope = shot->observations[0]->scope;
    int64_t now_ns = shot_unix_ns(shot->run, shot->shot);
    struct bucket one = {now_ns, now_ns, .shots = 1, .seconds = scope->weight};
    for (size_t i = 0; i < shot->count; i++)
        one.samples[shot->observations[i]->verdict.category]++;
    double times[CATEGORY_COUNT];
    for (enum category category = 0; category < CATEGORY_COUNT; category++)
        times[category] = one.samples[category] * scope->weight;
    add_unit(&one.by_shot, times);
    bool round_is_full = detail_reader_add_shot(&timeline->reader, shot, &one.details);

    add_to_slice(timeline, &one);
    while (table_count(&timeline->slices) > MOST_SLICES)
        widen_slices(timeline);
    if (timeline->latest.shots && timeline->latest_number != scope->series->latest)
        close_snapshot(timeline);
    timeline->latest_number = scope->series->latest;
    bucket_join(&timeline->latest, &one);
    if (round_is_full)
        end_round(timeline);
}

void timeline_list(const struct timeline *timeline, const struct analysis *analysis,
                   bucket_list *list)
{
    uint64_t count = analysis->snapshots.series.count;
    bool few_long =
        count <= FEW_SNAPSHOTS && analysis->sampling.duration_s >= count * LONG_SNAPSHOT_S;
    if (count < 2 || few_long) {
        TABLE_FOR_EACH (struct bucket, slice, &timeline->slices)
            VECTOR_PUSH(list, *slice);
    } else if (timeline->latest.shots) {
        VECTOR_FOR_EACH (snapshot, &timeline->snapshots)
            VECTOR_PUSH(list, *snapshot);
        VECTOR_PUSH(list, as_snapshot(timeline->latest));
    }
    VECTOR_SORT(list, compare_buckets);
}

double bucket_part(const struct bucket *bucket, enum category category)
{
    return bucket->by_shot.parts[BASIS_ALL][category].sum;
}

double bucket_whole(const struct bucket *bucket, const struct analysis *analysis,
                    enum category category)
{
    return bucket->by_shot.wholes[analysis_basis(analysis, category)].sum;
}

struct estimate bucket_estimate(const struct bucket *bucket, const struct analysis *analysis,
                                enum category category, double confidence)
{
    enum basis basis = analysis_basis(analysis, category);
    const struct category_sums *shots = &bucket->by_shot, *snapshots = &bucket->by_snapshot;
    struct estimate estimate =
        ratio_estimate(&shots->parts[basis][category], &shots->wholes[basis], confidence);
    if (bucket->snapshots > 1)
        estimate_widen(&estimate, snapshot_estimate(&analysis->snapshots.series,
                                                    snapshots->parts[basis][category],
                                                    snapshots->wholes[basis], confidence));
    estimate.samples = bucket->samples[category];
    if (bucket->seconds > 0)
        estimate.threads =
            bucket_part(bucket, category) / bucket->seconds * analysis->snapshots.concurrency;
    return analysis_allow_for_bias(analysis, estimate, category, basis);
}
