#include "aggregate/views/series/measure.h"

#include "base/text.h"

#include <math.h>

#define FUNCTIONS_FOLLOWED 8
#define STRETCHES 16
#define FALSE_STRAGGLERS 0.01
#define LEAST_GAP 0.15

struct function_range {
    const char *name;
    double least, most;
    size_t stretches; /* that have it */
};

static int widest_first(const void *left, const void *right)
{
    const struct function_range *a = left, *b = right;
    int order = time_compare(a->most - a->least, b->most - b->least);
    return order ? order : text_compare(a->name, b->name);
}

static void add_ranges(struct table *ranges, const struct bucket *stretch, double whole)
{
    for (uint32_t i = 0; i < stretch->details.function_count; i++) {
        const struct function_time *time = &stretch->details.functions[i];
        struct function_range *range =
            table_get(ranges, &time->name, sizeof time->name, sizeof *range, NULL);
        double share = time->seconds / whole;
        *range = (struct function_range){time->name,
                                         range->stretches ? fmin(range->least, share) : share,
                                         fmax(range->most, share), range->stretches + 1};
    }
}

static void choose_functions(const struct analysis *analysis, const bucket_list *buckets,
                             measure_list *measures)
{
    struct table ranges = {0};
    size_t stretches = 0;
    for (size_t i = 0; i < STRETCHES; i++) {
        struct bucket stretch = {0};
        for (size_t j = buckets->count * i / STRETCHES; j < buckets->count * (i + 1) / STRETCHES;
             j++)
            bucket_join(&stretch, &buckets->items[j]);
        double whole = bucket_whole(&stretch, analysis, CATEGORY_USER);
        stretches += whole > 0;
        if (whole > 0)
            add_ranges(&ranges, &stretch, whole);
    }
    VECTOR(struct function_range) sorted = {0};
    TABLE_FOR_EACH (struct function_range, range, &ranges) {
        range->least = range->stretches < stretches ? 0 : range->least;
        VECTOR_PUSH(&sorted, *range);
    }
    VECTOR_SORT(&sorted, widest_first);
    for (size_t i = 0; i < sorted.count && i < FUNCTIONS_FOLLOWED; i++)
        VECTOR_PUSH(measures, (struct measure){MEASURE_FUNCTION, .function = sorted.items[i].name});
    VECTOR_DEINIT(&sorted);
    table_deinit(&ranges);
}

void measures_choose(const struct analysis *analysis, const bucket_list *buckets,
                     measure_list *measures)
{
    for (enum category category = 0; category < CATEGORY_COUNT; category++)
        VECTOR_PUSH(measures, (struct measure){MEASURE_CATEGORY, .category = category});
    bool waits = false;
    VECTOR_FOR_EACH (bucket, buckets)
        waits |= bucket->details.rank_wait_s > 0;
    if (waits)
        VECTOR_PUSH(measures, (struct measure){.kind = MEASURE_RANKS});
    choose_functions(analysis, buckets, measures);
}

double measure_part(const struct measure *measure, const struct bucket *bucket)
{
    if (measure->kind == MEASURE_FUNCTION)
        return details_function_s(&bucket->details, measure->function);
    return measure->kind == MEASURE_RANKS ? bucket->details.rank_wait_s
                                          : bucket_part(bucket, measure->category);
}

double measure_whole(const struct measure *measure, const struct bucket *bucket,
                     const struct analysis *analysis)
{
    if (measure->kind == MEASURE_RANKS)
        return bucket->details.rank_s;
    return bucket_whole(bucket, analysis,
                        measure->kind == MEASURE_FUNCTION ? CATEGORY_USER : measure->category);
}

struct estimate measure_estimate(double part, double whole, double shots, double confidence)
{
    if (!(whole > 0 && shots > 0))
        return (struct estimate){.high = 1};
    double hits = fmin(part / whole, 1) * shots;
    return ratio_estimate(&(struct ratio_part){hits, hits, hits},
                          &(struct ratio_whole){(uint64_t)shots, shots, shots}, confidence);
}

int32_t bucket_straggler(const struct bucket *bucket, const struct analysis *analysis)
{
    const struct details *details = &bucket->details;
    double watched_s = bucket->seconds / analysis->snapshots.concurrency;
    int32_t straggler = NO_RANK;
    double least = 1;
    for (uint32_t i = 0; i < details->rank_count; i++) {
        const struct rank_time *time = &details->ranks[i];
        double own = time->wait_s / time->seconds, others_s = details->rank_s - watched_s;
        if (time->seconds < watched_s / 2 || others_s < watched_s / 2 || own >= least)
            continue;
        double others = (details->rank_wait_s - own * watched_s) / others_s;
        double level = 1 - FALSE_STRAGGLERS * watched_s / details->rank_s;
        if (others - own >= LEAST_GAP &&
            measure_estimate(time->wait_s, time->seconds, time->shots, level).high < others) {
            least = own;
            straggler = time->rank;
        }
    }
    return straggler;
}

double bucket_resident(const struct bucket *bucket, const struct analysis *analysis)
{
    const struct details *details = &bucket->details;
    return details->resident_s > 0
               ? details->byte_seconds / details->resident_s * analysis->snapshots.concurrency
               : 0;
}
