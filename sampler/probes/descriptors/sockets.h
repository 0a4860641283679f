/*
 * Finds a socket's ends in the tables of the target's network namespace. It never borrows the
 * socket with pidfd_getfd, which would move it to our net_cls and net_prio cgroups.
 */
#pragma once

#include "base/table.h"
#include "sampler/probes/descriptors/query.h"

/* A zeroed one is empty. */
struct sockets {
    struct table listings;
};

struct socket_facts {
    char protocol[32]; /* or "" */
    bool listener;
    char *local, *remote; /* raw, or NULL; the caller frees them */
    uint64_t peer;        /* the inode of the other end, or 0 */
};

void sockets_deinit(struct sockets *sockets);

/* `kernel_name` is the socket's system.sockprotoname attribute, such as TCPv6. */
void sockets_describe(struct sockets *sockets, const struct query *query, const char *kernel_name,
                      uint64_t inode, struct socket_facts *facts);
