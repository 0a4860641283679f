/* One reason why the target is slow or stuck, as a detector gives it. */
#pragma once

#include "aggregate/views/view_table.h"

/* Causes are ranked by this first, and then by the time at stake. */
enum precedence {
    PRECEDENCE_FALLBACK, /* given only when nothing else is found, as "it computes" is */
    PRECEDENCE_SYMPTOM,  /* the usual: where the time goes */
    PRECEDENCE_ROOT,     /* brings about symptoms, as a lack of CPUs does spinning and lock waits */
    PRECEDENCE_ALARM,    /* the target is stuck; formats print it among the alarms */
};

/* A piece of evidence, which JSON gives beside the cause's text. */
struct cause_fact {
    const char *key;
    struct cell value;
};

struct cause {
    const char *kind; /* see docs/reports.md */
    char *text;       /* a sentence or two, with the user's own line */
    char *next;       /* what to do or look at: a command, or a sentence */
    double stake;     /* 0 to 1: the share of the wall clock that it may be costing */
    enum precedence precedence;
    VECTOR(struct cause_fact) facts;
};

struct causes {
    struct cause *items;
    size_t count, capacity;
};

/* Takes over `text` and `next`. The result is a symptom, and lasts until the next is added. */
struct cause *causes_add(struct causes *causes, const char *kind, double stake, char *text,
                         char *next);
void causes_deinit(struct causes *causes);
void cause_deinit(struct cause *cause);

/* `key` must last. A text is copied; counts are not taken. */
void cause_add_fact(struct cause *cause, const char *key, struct cell value);
