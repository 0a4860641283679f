/*
 * Spins with the call named by its argument on one descriptor of each kind, whose other ends a
 * child holds. Prints "ready PID CHILD TCP_PORT UDP_PORT TCP6_PORT". Runs in its own folder.
 */
#include "tests/targets/target.h"

#include <arpa/inet.h>
#include <poll.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/select.h>
#include <sys/timerfd.h>
#include <sys/un.h>

enum {
    LISTENER,
    CONNECTION,
    CONNECTION6,
    DATAGRAMS,
    UNIX_LISTENER,
    UNIX_CLIENT,
    PIPE,
    EVENT,
    TIMER,
    COUNT
};
static int fds[COUNT];
static struct pollfd entries[COUNT + 1]; /* not on the stack */

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    struct sockaddr_un local;
};

static FRAME int open_port(int type, union address *address, socklen_t size)
{
    int fd = socket(address->any.sa_family, type, 0);
    CHECK(bind(fd, &address->any, size) == 0 && getsockname(fd, &address->any, &size) == 0);
    CHECK(type == SOCK_DGRAM || listen(fd, 4) == 0);
    return fd;
}

static FRAME int dial(const union address *address, socklen_t size)
{
    int fd = socket(address->any.sa_family, SOCK_STREAM, 0);
    CHECK(connect(fd, &address->any, size) == 0);
    return fd;
}

static FRAME void make_descriptors(void)
{
    union address tcp = {.v4 = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}}};
    union address udp = tcp, local = {.local = {AF_UNIX, "a socket"}};
    union address tcp6 = {.v6 = {.sin6_family = AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT}};
    fds[LISTENER] = open_port(SOCK_STREAM, &tcp, sizeof tcp.v4);
    fds[DATAGRAMS] = open_port(SOCK_DGRAM, &udp, sizeof udp.v4);
    fds[UNIX_LISTENER] = open_port(SOCK_STREAM, &local, sizeof local.local);
    int listener6 = open_port(SOCK_STREAM, &tcp6, sizeof tcp6.v6), ends[2];
    fds[UNIX_CLIENT] = dial(&local, sizeof local.local);
    CHECK(pipe(ends) == 0);
    fds[PIPE] = ends[0];
    pid_t child = fork();
    if (!child) {
        CHECK(accept(fds[UNIX_LISTENER], NULL, NULL) >= 0);
        dial(&tcp, sizeof tcp.v4);
        dial(&tcp6, sizeof tcp6.v6);
        await_line();
        _exit(0);
    }
    close(ends[1]);
    fds[CONNECTION] = accept(fds[LISTENER], NULL, NULL);
    fds[CONNECTION6] = accept4(listener6, NULL, NULL, 0);
    fds[EVENT] = eventfd(0, 0);
    fds[TIMER] = timerfd_create(CLOCK_MONOTONIC, 0);
    printf("ready %d %d %d %d %d\n", getpid(), child, ntohs(tcp.v4.sin_port),
           ntohs(udp.v4.sin_port), ntohs(tcp6.v6.sin6_port));
}

static FRAME void look(const char *call, int epoll, const fd_set *all)
{
    struct epoll_event event;
    fd_set set = *all;
    if (!strcmp(call, "poll"))
        poll(entries, COUNT + 1, 0);
    else if (!strcmp(call, "ppoll"))
        ppoll(entries, COUNT + 1, &(struct timespec){0}, NULL);
    else if (!strcmp(call, "select"))
        select(FD_SETSIZE, &set, NULL, NULL, &(struct timeval){0});
    else
        epoll_wait(epoll, &event, 1, 0);
    NO_TAIL_CALL();
}

/* With a second argument, it ends after that many milliseconds. */
int main(int argc, char **argv)
{
    make_descriptors();
    int epoll = epoll_create1(0);
    fd_set all;
    FD_ZERO(&all);
    for (int i = 0; i < COUNT; i++) {
        entries[i] = (struct pollfd){.fd = fds[i], .events = POLLIN};
        FD_SET(fds[i], &all);
        CHECK(!epoll_ctl(epoll, EPOLL_CTL_ADD, fds[i], &(struct epoll_event){.events = EPOLLPRI}));
    }
    entries[COUNT].fd = -1;
    fflush(stdout);
    int64_t end = argc > 2 ? now_ns() + strtol(argv[2], NULL, 10) * 1000000 : INT64_MAX;
    for (unsigned round = 1; round % 1024 || now_ns() < end; round++)
        look(argv[1], epoll, &all);
    return 0;
}
