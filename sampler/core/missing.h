/* Tells the user what a core lacks: its end, or binaries. */
#pragma once

#include "sampler/core/core_target.h"
#include "sampler/messages/queue.h"
#include "sampler/unwind/unwind.h"

/* Gathers over the cores of a run, so that each binary is named once. Zeroed at first. */
struct missing {
    struct table binaries; /* by path and build id */
    size_t truncated;
    char *first_truncated;
};

void missing_note_core(struct missing *missing, const struct core_target *core, const char *path);
/* Marks the binaries that this stack runs through. */
void missing_note_walk(struct missing *missing, const struct core_target *core,
                       const struct walk *walk);
/* Posts the warnings, and leaves it zeroed. */
void missing_report(struct missing *missing, struct message_queue *queue);
