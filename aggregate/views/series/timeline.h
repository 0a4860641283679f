/* The categories over time, in bounded memory: buckets are joined as they grow too many. */
#pragma once

#include "aggregate/analysis/analysis.h"
#include "aggregate/views/series/details.h"

struct category_sums {
    struct ratio_whole wholes[BASES];
    struct ratio_part parts[BASES][CATEGORY_COUNT];
};

struct bucket {
    int64_t begin_ns, end_ns; /* since 1970 */
    uint64_t shots, snapshots;
    uint64_t samples[CATEGORY_COUNT];
    double seconds;
    struct category_sums by_shot, by_snapshot;
    struct details details;
};

typedef VECTOR(struct bucket) bucket_list;

/* A zeroed one is empty. It keeps both forms, since only the end tells which one suits. */
struct timeline {
    struct table slices; /* buckets by their time over the width */
    unsigned doublings;  /* of that width */
    bucket_list snapshots;
    struct bucket latest; /* snapshot */
    uint64_t latest_number;
    unsigned joinings; /* an item of `snapshots` holds 2 to the power of this many */
    struct detail_reader reader;
};

void timeline_deinit(struct timeline *timeline);
void timeline_add(struct timeline *timeline, const struct observed_shot *shot);
void timeline_accept(struct timeline *timeline, const struct event *event);
/* In the order of time: snapshots if there are several, and slices of a long run or a few. */
void timeline_list(const struct timeline *timeline, const struct analysis *analysis,
                   bucket_list *list);

void bucket_join(struct bucket *into, const struct bucket *from);
/* A category's time in it, and the time that this is a share of. */
double bucket_part(const struct bucket *bucket, enum category category);
double bucket_whole(const struct bucket *bucket, const struct analysis *analysis,
                    enum category category);
struct estimate bucket_estimate(const struct bucket *bucket, const struct analysis *analysis,
                                enum category category, double confidence);
