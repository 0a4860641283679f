/* Divides a timeline into rows, of which none spans a change of behaviour. */
#pragma once

#include "aggregate/views/series/measure.h"

#define SMALLEST_CHANGE 0.1
/* Of the intervals that must lie apart between two rows: there are many pairs to compare. */
#define CHANGE_CERTAINTY 0.999

/* Buckets, each flagged if behaviour changed as it began. */
struct course {
    const struct analysis *analysis;
    measure_list measures;
    bucket_list list;
    VECTOR(bool) changed;
};

void course_init(struct course *rows, const struct timeline *timeline,
                 const struct analysis *analysis);
void course_deinit(struct course *course);

struct bucket course_join(const struct course *course, size_t first, size_t end);
/* The next bucket that is flagged, or the number of buckets. */
size_t course_next_change(const struct course *course, size_t after);
/* Where a large change may be that the snapshots are too few to be sure of, or 0. */
size_t course_likely_change(const struct course *course);
