/* One reason why the target is slow or stuck, as a detector gives it. */
#pragma once

#include "aggregate/views/view_table.h"

/* Causes are ranked by this first, and then by the time at stake. */
enum precedence {
    PRECEDENCE_FALLBACK, /* given only when no other names a place, as "it computes" is */
    PRECEDENCE_HARMLESS, /* true, but may lose no time, as threads that take turns on a CPU */
    PRECEDENCE_SYMPTOM,  /* the usual: where the time goes */
    PRECEDENCE_ROOT,     /* brings about symptoms, as a lack of CPUs does spinning and lock waits */
    PRECEDENCE_ALARM,    /* the target is stuck; formats print it among the alarms */
};

/* Losses that one cause may be the reason for, so that they need not be told again. */
enum symptom {
    SYMPTOM_BARRIER = 1 << 0,    /* threads spin at a barrier */
    SYMPTOM_IMBALANCE = 1 << 1,  /* some of a team are late */
    SYMPTOM_SERIAL = 1 << 2,     /* one thread works alone */
    SYMPTOM_TEAM_STALL = 1 << 3, /* a pool stands still while another thread works */
    SYMPTOM_RANKS_WAIT = 1 << 4, /* ranks wait for one another */
    SYMPTOM_LOCK_WAIT = 1 << 5,
    SYMPTOM_OWN_PACE = 1 << 6, /* threads sleep, and no other is seen to wait for them */
    SYMPTOM_BLOCKED_IO = 1 << 7,
    SYMPTOM_WAIT = 1 << 8, /* any wait that counts as idle */
    SYMPTOM_STANDSTILL = 1 << 9,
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
    unsigned symptoms, explains; /* enum symptom: it is left out if another explains what it is */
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
