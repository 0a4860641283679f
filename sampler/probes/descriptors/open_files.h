/* Follows what one process's descriptor numbers stand for, and describes each. */
#pragma once

#include "sampler/probes/descriptors/peers.h"
#include "sampler/probes/descriptors/sockets.h"
#include "sampler/probes/descriptors/store.h"

/* What all the processes of a run share. */
struct file_sources {
    struct descriptor_store store;
    struct sockets sockets;
    struct peers peers;
};

struct open_file {
    int number;
    char *link;       /* in /proc; NULL if it is closed */
    int64_t since_ns; /* it has been seen to have that link ever since */
    unsigned first_batch, checked_batch, origin_batch;
    const struct descriptor *described, *with_origin;
    int64_t recheck_ns, recheck_interval_ns;
    const struct time_budget *largest_budget;
    struct origin origin;
};

/* A zeroed one is empty. */
struct open_files {
    struct table by_number;
    struct origin_source origins;
};

void open_files_deinit(struct open_files *files);

/* What these two return lasts until the next call of either. This one reads the link, once in a
 * batch, and returns NULL if it is closed. */
struct open_file *open_files_check(struct open_files *files, const struct query *query, int number);
/* For a link that a shot has read. */
struct open_file *open_files_note(struct open_files *files, const struct query *query, int number,
                                  const char *link);

/* Sets `described`, which has no origin. Looks again, ever more seldom, for what has changed. */
void open_file_describe(struct open_file *file, struct file_sources *sources,
                        const struct query *query);
/* Whether the number still has that link. */
bool open_file_is_current(const struct open_file *file, const struct query *query);
