/* Watches each run for a change of behaviour, across which a mean share describes neither side. */
#pragma once

#include "aggregate/analysis/share.h"
#include "aggregate/analysis/warnings.h"
#include "aggregate/rules/category.h"
#include "aggregate/stats/change.h"

/* A zeroed one is empty. */
struct changes {
    struct change_detector detectors[CATEGORY_COUNT]; /* for the current run */
    uint64_t runs, changed_runs;
    struct change largest;
    enum category category; /* whose change that is */
};

/* For every category, once each shot has been added to the share and its scope. */
void changes_add(struct changes *changes, enum category category, int64_t time_ns,
                 const struct share *share, const struct scope *scope, enum basis basis);
void changes_end_run(struct changes *changes);
/* `label` is that of its `category`. */
void changes_warn(const struct changes *changes, const char *label, struct warnings *warnings);
