/* The thread that conducts a run: it takes in targets, starts the crew, and walks its hauls. */
#pragma once

#include "sampler/crew/crew.h"
#include "sampler/pipeline/follower.h"
#include "sampler/proc/family.h"
#include "sampler/sampler.h"

struct walker {
    /* Set by the owner. */
    const struct sampler_options *options;
    pid_list founders;
    struct crew *crew;
    struct follower *follower;
    struct relay *relay;
    struct bell news;
    atomic_long spare_descriptors;
    atomic_int requested_end; /* an end_reason plus 1, or 0 */
    atomic_bool has_shot;     /* from then on, whoever requests the end dismisses the crew */

    struct error *failure; /* for the owner, once the thread has ended */

    struct family *family;
    pid_list found;
    uint8_t *scratch;
    int64_t origin_ns, search_interval_ns;
};

/* The thread's function. It ends by posting MESSAGE_END, the ends of all else, and MESSAGE_LAST. */
void *walker_main(void *argument);
