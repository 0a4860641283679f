/*
 * A thread in each of 30 blocking calls. It says "expired" when those with a timeout have
 * returned. A line then releases the rest, and it prints each call's result and seconds.
 */
#include "tests/targets/safety/sockets.h"

#include <errno.h>
#include <linux/futex.h>
#include <linux/io_uring.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/syscall.h>

#ifndef SECONDS
#define SECONDS 2
#endif
#define TIMEOUT (&(struct timespec){SECONDS, 0})
#define LARGE (16 << 20)

static char bytes[LARGE];
static int semaphores, queue, watcher, watch;
static int plain_pipe[2], ring_pipe[2], submit_pipe[2], large_pipe[2];
static int plain_pair[2], large_pair[2], all_pair[2], large_tcp[2], low_tcp[2];
static int crowded;

static int silent_socket(int type, int option)
{
    int pair[2];
    CHECK(socketpair(AF_UNIX, type, 0, pair) == 0);
    while (option == SO_SNDTIMEO && send(pair[0], bytes, 4096, MSG_DONTWAIT) > 0)
        continue;
    return with_timeout(pair[0], option, SECONDS * 1000000L);
}

static sigset_t only(int signal)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    return set;
}

static long aio_context(void)
{
    long context = 0;
    CHECK(syscall(SYS_io_setup, 1, &context) == 0);
    return context;
}

/* Its one request, not yet submitted, waits for `fd` to be readable. */
static int ring_polling(int fd)
{
    struct io_uring_params layout = {0};
    int ring = (int)syscall(SYS_io_uring_setup, 1, &layout), access = PROT_READ | PROT_WRITE;
    char *queues = mmap(NULL, 4096, access, MAP_SHARED, ring, IORING_OFF_SQ_RING);
    struct io_uring_sqe *request = mmap(NULL, 4096, access, MAP_SHARED, ring, IORING_OFF_SQES);
    CHECK(queues != MAP_FAILED && request != MAP_FAILED);
    *request = (struct io_uring_sqe){.opcode = IORING_OP_POLL_ADD, .fd = fd, .poll_events = POLLIN};
    *(unsigned *)(queues + layout.sq_off.tail) = 1;
    return ring;
}

static int submitted(int ring)
{
    CHECK(syscall(SYS_io_uring_enter, ring, 1, 0, 0, NULL, 0) == 1);
    return ring;
}

#define ENTER(ring, count) syscall(SYS_io_uring_enter, ring, count, 1, IORING_ENTER_GETEVENTS, 0, 0)

#define TIMED_CALLS(X)                                                                      \
    X(epoll_wait, epoll_wait(epoll_create1(0), room, 1, SECONDS * 1000))                    \
    X(epoll_pwait, epoll_pwait(epoll_create1(0), room, 1, SECONDS * 1000, NULL))            \
    X(epoll_pwait2, syscall(SYS_epoll_pwait2, epoll_create1(0), room, 1, TIMEOUT, NULL, 0)) \
    X(sigtimedwait, sigtimedwait((sigset_t[]){only(SIGUSR2)}, NULL, TIMEOUT))               \
    X(semtimedop, semtimedop(semaphores, &(struct sembuf){1, -1, 0}, 1, TIMEOUT))           \
    X(io_getevents, syscall(SYS_io_getevents, aio_context(), 1, 1, room, TIMEOUT))          \
    X(timed_recv, recv(silent_socket(SOCK_STREAM, SO_RCVTIMEO), room, 1, 0))                \
    X(timed_datagram, recv(silent_socket(SOCK_DGRAM, SO_RCVTIMEO), room, 1, 0))             \
    X(timed_read, read(silent_socket(SOCK_STREAM, SO_RCVTIMEO), room, 1))                   \
    X(timed_send, send(silent_socket(SOCK_STREAM, SO_SNDTIMEO), room, 1, 0))                \
    X(timed_accept,                                                                         \
      accept(with_timeout(listener(AF_INET), SO_RCVTIMEO, SECONDS * 1000000L), NULL, NULL)) \
    X(timed_connect,                                                                        \
      connect_to(with_timeout(stream_socket(AF_INET), SO_SNDTIMEO, SECONDS * 1000000L),     \
                 full_listener(AF_INET)))                                                   \
    X(nanosleep, nanosleep(TIMEOUT, NULL))                                                  \
    X(poll, poll(NULL, 0, SECONDS * 1000))                                                  \
    X(select, select(0, NULL, NULL, NULL, &(struct timeval){SECONDS, 0}))                   \
    X(futex, syscall(SYS_futex, room, FUTEX_WAIT_PRIVATE, 0, TIMEOUT))

#define RELEASED_CALLS(X)                                           \
    X(sigwaitinfo, sigwaitinfo((sigset_t[]){only(SIGUSR1)}, NULL))  \
    X(semop, semop(semaphores, &(struct sembuf){0, -1, 0}, 1))      \
    X(ring_wait, ENTER(submitted(ring_polling(ring_pipe[0])), 0))   \
    X(ring_submit_and_wait, ENTER(ring_polling(submit_pipe[0]), 1)) \
    X(pipe_write, write(large_pipe[1], bytes, LARGE))               \
    X(unix_write, write(large_pair[1], bytes, LARGE))               \
    X(tcp_write, write(large_tcp[1], bytes, LARGE))                 \
    X(recv_all, recv(all_pair[0], room, 2, MSG_WAITALL))            \
    X(recv_low_water, recv(low_tcp[0], room, 2, 0))                 \
    X(connect, connect_to(stream_socket(AF_UNIX), crowded))         \
    X(read, read(plain_pipe[0], room, 1))                           \
    X(recv, recv(plain_pair[0], room, 1, 0))                        \
    X(msgrcv, msgrcv(queue, room, 1, 0, 0))                         \
    X(inotify, read(watcher, room, 64))

#define DEFINE(name, expression)             \
    static FRAME long in_##name(void *room)  \
    {                                        \
        (void)room;                          \
        long result = expression;            \
        return result < 0 ? -errno : result; \
    }
TIMED_CALLS(DEFINE)
RELEASED_CALLS(DEFINE)

static struct call {
    const char *name;
    long (*function)(void *room);
    bool timed;
    pthread_t thread;
    long result;
    int64_t took_ns;
} calls[] = {
#define TIMED(name, expression) {#name, in_##name, .timed = true},
#define RELEASED(name, expression) {#name, in_##name, .timed = false},
    TIMED_CALLS(TIMED) RELEASED_CALLS(RELEASED)};

#define CALL_COUNT (sizeof calls / sizeof *calls)

static FRAME void *make_call(void *argument)
{
    struct call *call = argument;
    long room[16] = {0};
    int64_t began = now_ns();
    call->result = call->function(room);
    call->took_ns = now_ns() - began;
    return NULL;
}

static void prepare(void)
{
    sigset_t awaited = only(SIGUSR1);
    sigprocmask(SIG_BLOCK, &awaited, NULL);
    CHECK((semaphores = semget(IPC_PRIVATE, 2, 0600)) >= 0);
    CHECK((queue = msgget(IPC_PRIVATE, 0600)) >= 0);
    CHECK((watch = inotify_add_watch(watcher = inotify_init(), "/", IN_DELETE_SELF)) >= 0);
    CHECK(!pipe(plain_pipe) && !pipe(ring_pipe) && !pipe(submit_pipe) && !pipe(large_pipe));
    connected_pair(AF_UNIX, plain_pair);
    connected_pair(AF_UNIX, large_pair);
    connected_pair(AF_UNIX, all_pair);
    connected_pair(AF_INET, large_tcp);
    connected_pair(AF_INET, low_tcp);
    CHECK(setsockopt(low_tcp[0], SOL_SOCKET, SO_RCVLOWAT, &(int){2}, sizeof(int)) == 0);
    CHECK(write(all_pair[1], "", 1) == 1 && write(low_tcp[1], "", 1) == 1);
    crowded = full_listener(AF_UNIX);
}

static void release(void)
{
    kill(getpid(), SIGUSR1);
    semop(semaphores, &(struct sembuf){0, 1, 0}, 1);
    msgsnd(queue, (long[]){1, 0}, 1, 0);
    inotify_rm_watch(watcher, watch);
    CHECK(accept(crowded, NULL, NULL) >= 0);
    int *awaited[] = {plain_pipe, ring_pipe, submit_pipe, plain_pair, all_pair, low_tcp, NULL};
    for (int **pair = awaited; *pair; pair++)
        CHECK(write((*pair)[1], "go", 2) == 2);
    int *full[] = {large_pipe, large_pair, large_tcp, NULL};
    for (int **pair = full; *pair; pair++)
        start_thread(drain, *pair);
}

/* With an argument it waits for a line first. */
int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 1) {
        say_ready();
        await_line();
    }
    prepare();
    for (struct call *call = calls; call < calls + CALL_COUNT; call++)
        call->thread = start_thread(make_call, call);
    say_ready();
    for (struct call *call = calls; call < calls + CALL_COUNT; call++)
        if (call->timed)
            pthread_join(call->thread, NULL);
    puts("expired");
    fflush(stdout);
    await_line();
    release();
    for (struct call *call = calls; call < calls + CALL_COUNT; call++)
        if (!call->timed)
            pthread_join(call->thread, NULL);
    semctl(semaphores, 0, IPC_RMID);
    msgctl(queue, IPC_RMID, NULL);
    for (struct call *call = calls; call < calls + CALL_COUNT; call++)
        printf("%s %s %ld %f\n", call->name, call->timed ? "timed" : "released", call->result,
               (double)call->took_ns / 1e9);
}
