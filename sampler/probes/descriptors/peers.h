/* Finds the process that holds a socket or one end of a pipe, among those that we may look into. */
#pragma once

#include "base/sample.h"
#include "base/table.h"
#include "sampler/probes/descriptors/query.h"

enum endpoint_kind {
    ENDPOINT_SOCKET,
    ENDPOINT_READ_END,
    ENDPOINT_WRITE_END,
};

/* Has no padding. */
struct endpoint {
    uint64_t inode;
    uint64_t kind; /* enum endpoint_kind */
};

/* A zeroed one is empty. */
struct peers {
    struct table by_endpoint;
    struct table identities; /* by pid */
    unsigned batch;          /* of the last search that was not cut short */
};

void peers_deinit(struct peers *peers);

/* What descriptor `number`, whose link in /proc is `link`, holds. False if it is neither. */
bool endpoint_of(pid_t pid, pid_t tid, int number, const char *link, struct endpoint *endpoint);

/* Prefers another process to the one that asks. NULL if none is found; lasts until the next call.
 */
const struct process *peers_find(struct peers *peers, const struct query *query,
                                 struct endpoint endpoint, bool *shared);
