/* The facts that a rule can ask about, and one test of one fact. */
#pragma once

#include "aggregate/rules/futex_use.h"
#include "aggregate/rules/words.h"
#include "base/sample.h"
#include "base/vector.h"

/* How much of a sample a fact takes in. */
enum reach {
    REACH_SAMPLE,
    REACH_MPI,         /* the MPI routine that the stack is in */
    REACH_RUNTIME,     /* the runtimes that it has entered */
    REACH_ROUTINE,     /* and the routines by which it did */
    REACH_HELPER,      /* the library whose own thread it is */
    REACH_FRAME,       /* the one frame that a line such as `library` is asked about */
    REACH_LEAF,        /* the leaf, and what it was inlined into */
    REACH_CALL,        /* the frames beneath the site */
    REACH_SITE,        /* the site */
    REACH_NEAR,        /* from the leaf to a little above the site */
    REACH_LOCKING,     /* the calls that take or release a lock */
    REACH_WAITING,     /* those, and the frames beneath them */
    REACH_SCRIPT,      /* the innermost script frame */
    REACH_SCRIPT_CALL, /* the frames beneath that one */
    REACH_ENTRY,       /* the frame in which the thread began */
    REACH_OWN,         /* the frames of no library and no system package */
    REACH_ANYWHERE,    /* every frame */
};

/* Which words of a function's name a fact takes in. */
enum word_set {
    WORDS_FUNCTION = 1 << 0,
    WORDS_CLASS = 1 << 1,
    WORDS_FIRST = 1 << 2, /* of the function's */
    WORDS_LAST = 1 << 3,
};

struct keyword {
    const char *word;
    uint64_t value;
};

/* A fact is a name, which patterns match, or a number, which keywords and ranges match. */
struct fact {
    const char *name;
    enum reach reach;
    unsigned argument; /* for `number` */
    const char *(*of_frame)(const struct frame *frame);
    const char *(*of_sample)(const struct sample *sample);
    /* False if the sample has no such number. */
    bool (*number)(const struct sample *sample, unsigned argument, uint64_t *number);
    const struct keyword *keywords; /* ends with a NULL word */
    unsigned words;                 /* enum word_set, for a fact about the words of frames */
    bool spans_shots;               /* the number also tells how the sample's futex has been used */
    bool keywords_only;
    bool any_case; /* its names are all in lower case, so a rule's may be in any */
    bool bits;     /* the number is a set, and each keyword is one member */
    bool callee;   /* what a frame called counts as a frame beneath it */
};

struct choice {
    const char *pattern;
    uint64_t low, high;
};

/* Holds when any choice matches, or with `negated` when none does. */
struct condition {
    const struct fact *fact;
    bool negated;
    VECTOR(struct choice) choices;
    size_t index; /* among all the conditions on frames in one table of rules */
};

/* `of_one_frame` picks the facts of lines such as `library`. The error lists the facts. */
MUST_CHECK struct error *fact_by_name(const char *name, bool of_one_frame,
                                      const struct fact **fact);
/* `word` must outlive the condition. */
MUST_CHECK struct error *condition_add_choice(struct condition *condition, const char *word);

/* Whether any choice matches, before negation. NULL matches nothing. */
bool condition_matches_name(const struct condition *condition, const char *name);
bool condition_matches_words(const struct condition *condition, const struct name_words *name);
bool condition_holds_for_sample(const struct condition *condition, const struct sample *sample,
                                const struct futex_uses *futexes);
