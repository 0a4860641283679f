/* Unix and loopback sockets in the states that make a call wait. */
#pragma once

#include "tests/targets/target.h"

#include <netinet/in.h>
#include <stdbool.h>
#include <sys/socket.h>

static inline int stream_socket(int family)
{
    int fd = socket(family, SOCK_STREAM, 0);
    CHECK(fd >= 0);
    return fd;
}

static inline int with_timeout(int fd, int option, long microseconds)
{
    struct timeval timeout = {microseconds / 1000000, microseconds % 1000000};
    CHECK(setsockopt(fd, SOL_SOCKET, option, &timeout, sizeof timeout) == 0);
    return fd;
}

/* At an address that the kernel picks, with room for one connection. */
static inline int listener(int family)
{
    int fd = stream_socket(family);
    struct sockaddr_in address = {.sin_family = family, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = family == AF_UNIX ? sizeof address.sin_family : sizeof address;
    CHECK(bind(fd, (struct sockaddr *)&address, size) == 0 && listen(fd, 0) == 0);
    return fd;
}

static inline int connect_to(int fd, int server)
{
    struct sockaddr_storage address;
    socklen_t size = sizeof address;
    CHECK(getsockname(server, (struct sockaddr *)&address, &size) == 0);
    return connect(fd, (struct sockaddr *)&address, size);
}

static inline int full_listener(int family)
{
    int server = listener(family);
    CHECK(connect_to(stream_socket(family), server) == 0);
    return server;
}

static inline void connected_pair(int family, int pair[2])
{
    int server = listener(family);
    CHECK(connect_to(pair[1] = stream_socket(family), server) == 0);
    CHECK((pair[0] = accept(server, NULL, NULL)) >= 0);
    close(server);
}

/* A thread that reads the first descriptor of a pair to its end. */
static inline void *drain(void *pair)
{
    char bytes[16384];
    while (read(*(int *)pair, bytes, sizeof bytes) > 0)
        continue;
    return NULL;
}
