/* What an epoll descriptor watches, from its file in /proc/PID/fdinfo. */
#pragma once

#include "base/limits.h"
#include "sampler/probes/descriptors/query.h"

/* A zeroed one has not been read. */
struct epoll_set {
    uint32_t total, count;
    struct epoll_member {
        int number;
        uint64_t inode;       /* 0 before Linux 4.13 */
    } members[LIMIT_WATCHED]; /* those with the lowest numbers, in order */
    unsigned batch;           /* in which it was read */
    int64_t next_ns;
};

/*
 * The kernel prints the whole set under a lock that the target needs, so a large one is read
 * seldom, and only `if_large`.
 */
void epoll_set_update(struct epoll_set *set, const struct query *query, int number, bool if_large);
