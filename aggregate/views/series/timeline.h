/* The categories over time, in bounded memory: stretches are joined as they grow too many. */
#pragma once

#include "aggregate/analysis/analysis.h"

struct category_sums {
    struct ratio_whole wholes[BASES];
    struct ratio_part parts[BASES][CATEGORY_COUNT];
};

struct stretch {
    int64_t begin_ns, end_ns; /* since 1970 */
    uint64_t shots, snapshots;
    uint64_t samples[CATEGORY_COUNT];
    double seconds;
    struct category_sums by_shot, by_snapshot;
};

typedef VECTOR(struct stretch) stretch_list;

/* A zeroed one is empty. It keeps both forms, since only the end tells which one suits. */
struct timeline {
    struct table slices; /* stretches by their time over the width */
    unsigned doublings;  /* of that width */
    stretch_list snapshots;
    struct stretch latest; /* snapshot */
    uint64_t latest_number;
    unsigned joinings; /* an item of `snapshots` holds 2 to the power of this many */
};

void timeline_deinit(struct timeline *timeline);
void timeline_add(struct timeline *timeline, const struct observed_shot *shot);
/* In the order of time: snapshots if there are several, and slices of a long run or a few. */
void timeline_list(const struct timeline *timeline, const struct analysis *analysis,
                   stretch_list *list);

void stretch_join(struct stretch *into, const struct stretch *from);
/* A category's time in it, and the time that this is a share of. */
double stretch_part(const struct stretch *stretch, enum category category);
double stretch_whole(const struct stretch *stretch, const struct analysis *analysis,
                     enum category category);
struct estimate stretch_estimate(const struct stretch *stretch, const struct analysis *analysis,
                                 enum category category, double confidence);
