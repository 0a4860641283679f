/* The locks and functions of one side of a comparison. */
#pragma once

#include "aggregate/views/diff/subject.h"

/* The `kind` of a function's subject. */
#define KIND_SELF "self"
#define KIND_TOTAL "total"

/* A zeroed one is empty. */
struct subjects {
    struct table locks, selves, totals;
    struct table names;                /* of locks */
    VECTOR(struct subject_list) lists; /* by stack id */
    VECTOR(struct subject *) waits;    /* the latest lock, by thread slot */
};

void subjects_add_shot(struct subjects *subjects, const struct observed_shot *shot);
void subjects_deinit(struct subjects *subjects);
