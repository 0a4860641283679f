/* Keeps what resolve wants to know of earlier samples, and carries out its imputations. */
#pragma once

#include "base/table.h"
#include "sampler/messages/queue.h"
#include "sampler/resolve/resolve.h"

/* A zeroed one of either kind is empty. */
struct program_history {
    bool foreign;
    struct table call_sites; /* by PC */
};

struct kept_sample {
    struct message message;
    unsigned uses_left;
};

struct thread_history {
    struct kept_sample wait, work; /* the last times that it was seen to */
};

void program_history_deinit(struct program_history *history);
void thread_history_deinit(struct thread_history *history);

struct resolution history_resolve(struct program_history *program,
                                  const struct thread_history *thread,
                                  const struct raw_sample *raw);

/* `message` says what was read. Remembers that, and makes it say what held at the instant. */
void history_apply(struct thread_history *history, const struct resolution *resolution,
                   struct message *message);
