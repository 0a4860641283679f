/* A share that the trend follows: a category, a function, or the ranks' waiting for one another. */
#pragma once

#include "aggregate/views/series/timeline.h"

struct measure {
    enum {
        MEASURE_CATEGORY,
        MEASURE_FUNCTION,
        MEASURE_RANKS,
    } kind;
    enum category category;
    const char *function;
};

typedef VECTOR(struct measure) measure_list;

/* The categories, the waiting if there are ranks, and the functions that vary the most. */
void measures_choose(const struct analysis *analysis, const bucket_list *buckets,
                     measure_list *measures);

/* Its time in the bucket, and the time that this is a share of. */
double measure_part(const struct measure *measure, const struct bucket *bucket);
double measure_whole(const struct measure *measure, const struct bucket *bucket,
                     const struct analysis *analysis);
/* For the seconds that were watched, and as if all threads moved in step. */
struct estimate measure_estimate(double part, double whole, double shots, double confidence);

/* The rank that the others waited for in most of the bucket, beyond chance; or NO_RANK. */
int32_t bucket_straggler(const struct bucket *bucket, const struct analysis *analysis);
/* Of all processes together, or 0 if it is not known. */
double bucket_resident(const struct bucket *bucket, const struct analysis *analysis);
