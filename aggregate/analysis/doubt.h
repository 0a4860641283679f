/* Samples whose category is a guess, and how far they could move a share. */
#pragma once

#include "aggregate/analysis/share.h"
#include "aggregate/rules/rules.h"

#define SAMPLE_DOUBTS \
    (SAMPLE_MODE_UNKNOWN | SAMPLE_CALL_UNSEEN | SAMPLE_WAIT_UNSEEN | SAMPLE_WORK_UNSEEN)

/* Thread time in seconds. A zeroed one has none. */
struct doubt {
    double booked[CATEGORY_COUNT];    /* to each category, on a guess */
    double elsewhere[CATEGORY_COUNT]; /* that may belong to each, and was booked to another */
};

void doubt_add(struct doubt *doubt, unsigned flags, enum category category, double seconds);

/* `whole` is the thread time of which `estimate` is a share. */
struct estimate doubt_widen(const struct doubt *doubt, struct estimate estimate,
                            enum category category, enum basis basis, double whole);
