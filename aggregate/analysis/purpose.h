/*
 * What a thread that does not work is waiting for. The categories call most such threads idle, but
 * a wait for a reply holds work up, and a wait for a request does not.
 */
#pragma once

#include "aggregate/rules/classifier.h"

enum purpose {
    PURPOSE_NONE, /* it works */
    PURPOSE_LOCK,
    PURPOSE_SPIN, /* the rest of that category: a poll, other ranks, a GPU */
    PURPOSE_DISK,
    PURPOSE_REPLY,   /* on a connection that this side made */
    PURPOSE_INPUT,   /* from a pipe or a device */
    PURPOSE_OUTPUT,  /* until the other end has read */
    PURPOSE_REQUEST, /* from a client or a user; also any of many events */
    PURPOSE_SIGNAL,
    PURPOSE_CHILD,
    PURPOSE_SLEEP,
    PURPOSE_STOPPED,
    /* For other threads of the process. */
    PURPOSE_BARRIER,
    PURPOSE_JOIN,      /* for a thread's end, or a task's result */
    PURPOSE_WORK,      /* at an empty queue */
    PURPOSE_ROOM,      /* at a full queue */
    PURPOSE_RESOURCE,  /* for one of a few connections, buffers or the like */
    PURPOSE_CONDITION, /* nothing tells for what */
    PURPOSE_COUNT,
};

/* A zeroed one is empty. */
struct purposes {
    VECTOR(uint8_t) by_frame; /* what its function's name says, plus 1; by the frame's id */
    struct table listening;   /* the ports on which some thread was seen to listen */
};

void purposes_deinit(struct purposes *purposes);
/* The sample's stack must be the catalog's. */
enum purpose purposes_judge(struct purposes *purposes, const struct sample *sample,
                            const struct verdict *verdict);

/* As JSON spells it: "reply". */
const char *purpose_name(enum purpose purpose);
/* As it follows "wait for": "a reply". */
const char *purpose_label(enum purpose purpose);

/* Nothing is held up by a wait for what may never come. */
static inline bool purpose_is_spare_time(enum purpose purpose)
{
    return purpose == PURPOSE_REQUEST || purpose == PURPOSE_SIGNAL || purpose == PURPOSE_WORK;
}

/* A thread in a file's read or write is on its way, though it uses no CPU. */
static inline bool purpose_is_work(enum purpose purpose)
{
    return purpose == PURPOSE_NONE || purpose == PURPOSE_DISK;
}
