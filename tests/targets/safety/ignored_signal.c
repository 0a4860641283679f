/*
 * ignored_signal SIGNAL MICROSECONDS [worker]: a signal that is ignored comes at that interval,
 * while one thread computes and others wait in calls that any signal cuts. The kernel drops it
 * unless the thread that it is addressed to is traced. That is the one that computes: the leader,
 * or with "worker" another thread, whose children send SIGCHLD.
 */
#include "tests/targets/safety/checked_call.h"
#include "tests/targets/safety/sockets.h"

#include <sys/epoll.h>
#include <sys/wait.h>

static long interval_us;

static FRAME void *await_events(void *unused)
{
    struct epoll_event event;
    for (int events = epoll_create1(0);;)
        EXPECT(epoll_wait(events, &event, 1, 50) == 0, errno);
    return unused;
}

static FRAME void *await_bytes(void *unused)
{
    int pair[2];
    connected_pair(AF_UNIX, pair);
    for (with_timeout(pair[0], SO_RCVTIMEO, 1000000000);;)
        EXPECT(recv(pair[0], &(char){0}, 1, 0) == 1, errno);
    return unused;
}

static FRAME void *compute_and_fork(void *unused)
{
    for (;; rounds++) {
        if (fork() == 0) {
            usleep(random() % 1000);
            _exit(0);
        }
        for (int64_t end = now_ns() + 1000 * interval_us; now_ns() < end;)
            burn(10000);
        while (waitpid(-1, NULL, WNOHANG) > 0)
            continue;
    }
    return unused;
}

static void *answer(void *unused)
{
    exit(answer_with_counts());
    return unused;
}

int main(int argc, char **argv)
{
    CHECK(argc > 2);
    words = argv;
    interval_us = atol(argv[2]);
    signal(SIGPIPE, SIG_IGN);
    /* First, since pthread_create blocks signals for a moment, and a blocked one is kept too. */
    start_thread(await_bytes, NULL);
    start_thread(answer, NULL);
    start_thread(given("worker") ? compute_and_fork : await_events, NULL);
    if (given("worker"))
        await_events(NULL);
    if (given("SIGCHLD"))
        compute_and_fork(NULL);
    int number = given("SIGWINCH") ? SIGWINCH : given("SIGURG") ? SIGURG : SIGPIPE;
    pid_t parent = getpid();
    if (fork() == 0) {
        while (usleep(interval_us) == 0 && getppid() == parent)
            kill(parent, number);
        _exit(0);
    }
    compute(NULL);
}
