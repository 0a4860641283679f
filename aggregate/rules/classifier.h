/*
 * Applies the rules: finds a stack's site, and the rule that decides a sample. What it works out
 * is kept by the ids of frames and stacks, so all that it is given must come from one id space.
 */
#pragma once

#include "aggregate/rules/site.h"
#include "base/sink.h"

struct verdict {
    const struct rule *rule;
    enum category category;
    const char *kind;                    /* "" if it has none. Equal kinds are the same pointer */
    const struct site *site;             /* NULL without a stack */
    const struct lock_class *lock_class; /* of a lock wait, if its call tells; or NULL */
};

/* `rules` must outlive it. */
struct classifier *classifier_create(struct rules *rules);
void classifier_destroy(struct classifier *classifier);

/*
 * Gathers the evidence that spans shots. Give it every event, and a shot before its samples are
 * judged. Returns whether a sample that repeats an earlier one may now get another verdict.
 */
bool classifier_accept(struct classifier *classifier, const struct event *event);

/* Its site lasts as long as the sample's stack, and the rest as long as the classifier. */
struct verdict classifier_judge(struct classifier *classifier, const struct sample *sample);
/* The site of a stack that is known to be using a lock: above any wrappers of the lock call. */
struct site classifier_lock_site(struct classifier *classifier, const struct stack *stack);
/* The site that a verdict of that category has for the stack. */
const struct site *classifier_site(struct classifier *classifier, const struct stack *stack,
                                   enum category category);
/* The site that the stack would have without its first `start` frames. */
struct site classifier_site_from(struct classifier *classifier, const struct stack *stack,
                                 uint32_t start);
/* Whether the frame only runs a script. */
bool classifier_is_interpreter(struct classifier *classifier, const struct frame *frame);
