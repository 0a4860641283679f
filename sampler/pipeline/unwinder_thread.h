/* The thread that conducts a run: it asks the capture process for shots, and takes their records.
 */
#pragma once

#include "sampler/pipeline/capture_client.h"
#include "sampler/pipeline/tracker.h"
#include "sampler/target/host.h"

struct unwinder_thread {
    /* Set by the owner. */
    const struct sampler_options *options;
    pid_list roots;           /* the processes that were asked for */
    struct host_search *host; /* under --all, finds the later ones; else NULL */
    struct capture_client capture;
    struct tracker *tracker;
    struct message_queue *queue;
    atomic_int requested_end; /* an end_reason plus 1, or 0 */
    atomic_bool has_shot;     /* from then on, whoever requests the end tells the capture process */

    int64_t origin_ns;
    struct shot first_shot;
    bool warned;
};

/* The thread's function. It ends by posting MESSAGE_END, the ends of all else, and MESSAGE_LAST. */
void *unwinder_thread_main(void *argument);
