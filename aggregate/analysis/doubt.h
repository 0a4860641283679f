/* Samples whose category is a guess, and how far they could move a share. */
#pragma once

#include "aggregate/rules/category.h"
#include "aggregate/stats/ratio.h"
#include "base/sample.h"

#define SAMPLE_DOUBTS (SAMPLE_MODE_UNKNOWN | SAMPLE_CALL_UNSEEN | SAMPLE_STATE_UNSEEN)

/* Thread time in seconds. A zeroed one has none. */
struct doubt {
    double assigned[CATEGORY_COUNT];  /* to each category, on a guess */
    double elsewhere[CATEGORY_COUNT]; /* that may belong to each, and was assigned to another */
    double untold[CATEGORY_COUNT];    /* of both those, the part with no earlier sample to go by */
};

/* For a sample with any of SAMPLE_DOUBTS. */
void doubt_add(struct doubt *doubt, unsigned flags, enum category category, double seconds);

/* `estimate` is a share of `whole` seconds, which are only the active ones if `of_active`. */
struct estimate doubt_widen(const struct doubt *doubt, struct estimate estimate,
                            enum category category, bool of_active, double whole);

/* The part of `whole` seconds that is not told apart from this category, if that is notable; or 0.
 */
double doubt_untold(const struct doubt *doubt, enum category category, double whole);
