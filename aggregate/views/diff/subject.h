/* Things whose shares are compared, under keys that stay the same across runs and rebuilds. */
#pragma once

#include "aggregate/stats/difference.h"
#include "aggregate/views/view.h"

/* A value in a table, whose key is text. */
struct subject {
    struct share share;
    const char *name, *kind;   /* lasting */
    const struct frame *frame; /* that it is known by, if any */
    const struct stack *stack;
    uint64_t listed_for; /* of a function: the serial of the latest stack that had it */
    uint32_t height;     /* of a function: the fewest frames seen beneath it */
    bool own;            /* of a function: it is the program's, and no library's */
    enum category category;
};

NEVER_NULL struct subject *subject_get(struct table *subjects, const char *key);
/* A function's name; for a nameless one, its build id and offset. The caller frees it. */
char *subject_key(const struct frame *frame);

/* What is compared, and how. */
struct sides {
    const struct analysis *before, *after;
    enum basis basis;       /* one for both */
    double risk;            /* of a false alarm in any one table */
    struct table builds[2]; /* the build ids that each saw */
};

void sides_init(struct sides *sides, const struct analysis *before, const struct analysis *after);
void sides_deinit(struct sides *sides);
/* False for nameless code that the two runs do not have in the same build. */
bool sides_can_match(const struct sides *sides, const struct frame *frame);

enum certainty {
    CERTAINTY_NONE,
    CERTAINTY_LARGE,   /* large, and beyond noise if it were the only pair */
    CERTAINTY_WATCHED, /* large, and beyond noise in snapshots too few to speak for their gaps */
    CERTAINTY_BEYOND_NOISE,
};

struct pair {
    const struct subject *subject; /* the later one, if there are two */
    const struct share *shares[2];
    struct estimate before, after;
    struct difference difference;
    enum certainty certainty;
};

struct pairs {
    struct pair *items;
    size_t count, capacity;
};

/* Adds a pair for each key of either table. */
void pairs_match(struct pairs *pairs, const struct table *before, const struct table *after);
/* Gives them intervals that hold all at once, and puts the marked and the largest first. */
void pairs_judge(struct pairs *pairs, const struct sides *sides);
/* Of a category, allowing for the bias that was found in either run. */
struct pair pair_of_category(const struct sides *sides, enum category category);
