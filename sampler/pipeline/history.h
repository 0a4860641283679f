/* Keeps what resolve wants to know of earlier samples, and carries out its imputations. */
#pragma once

#include "sampler/messages/queue.h"
#include "sampler/resolve/resolve.h"

#define CALL_PATHS 16

/*
 * A thread's way into a system call. The instruction alone would not do: musl and glibc from 2.41
 * on make every cancellable call through one, and one wrapper serves callers that wait and spin.
 */
struct call_path {
    uint64_t digest;
    int64_t used_ns;
    struct call_site site;
};

struct kept_sample {
    struct message message;
    unsigned uses_left;
};

/* A zeroed one is empty. */
struct thread_history {
    struct call_path paths[CALL_PATHS];
    struct kept_sample wait, work; /* the last times that it was seen to */
};

void thread_history_deinit(struct thread_history *history);

/* `walk` is NULL for a sample without a stack. */
struct resolution history_resolve(struct thread_history *history, const struct raw_sample *raw,
                                  const struct walk *walk);

/* `message` says what was read. Remembers that, and makes it say what held at the instant. */
void history_apply(struct thread_history *history, const struct resolution *resolution,
                   struct message *message);
