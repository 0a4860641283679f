/*
 * Applies the rules: finds a stack's site, and the rule that decides a sample. What it works out
 * is kept by the ids of frames and stacks, so all that it is given must come from one id space.
 */
#pragma once

#include "aggregate/rules/rules.h"

/* Where the program's own code is in a stack. */
struct site {
    const struct frame *frame;  /* its innermost own frame; lacking any, the innermost named one */
    const struct frame *caller; /* the next own frame with another name, or NULL */
    uint32_t index;             /* of `frame` in the stack */
    bool own;                   /* `frame` is the program's own */
    const char *mpi;            /* the MPI routine that it called, spelled as in C, or NULL */
    const struct frame *entry;  /* where its thread began; NULL if the stack does not show that */
};

struct verdict {
    const struct rule *rule;
    enum category category;
    const char *kind;        /* "" if it has none. Equal kinds are the same pointer */
    const struct site *site; /* NULL without a stack */
};

/* `rules` must outlive it. */
struct classifier *classifier_create(struct rules *rules);
void classifier_destroy(struct classifier *classifier);

/* Its site lasts as long as the sample's stack, and the rest as long as the classifier. */
struct verdict classifier_judge(struct classifier *classifier, const struct sample *sample);
