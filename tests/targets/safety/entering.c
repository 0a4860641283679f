/* entering NAME: one thread keeps entering a call whose result any pending signal would change. */
#include "tests/targets/safety/channels.h"

#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/sem.h>

#define MOMENT_NS 5000
#define MESSAGES 64
/* The moment varies, since a wait that is over once its timer is set cannot be cut. */
#define FOR_EVER for (;; moment.tv_nsec = MOMENT_NS << ++rounds % 4)
#define EXPECT_RESULT(call, expected)         \
    do {                                      \
        long result = (call);                 \
        EXPECT(result == (expected), result); \
    } while (0)

static struct timespec moment = {.tv_nsec = MOMENT_NS};
static char bytes[LARGEST];
static int pair[2];

static void check_zeroes(void)
{
    struct iovec parts[PARTS];
    divide(bytes, sizeof bytes, parts);
    int fd = open("/dev/zero", O_RDONLY);
    FOR_EVER
    {
        memset(bytes, 1, sizeof bytes);
        EXPECT_RESULT(rounds % 2 ? CALL(read, fd, (long)bytes, sizeof bytes)
                                 : CALL(readv, fd, (long)parts, PARTS),
                      sizeof bytes);
        EXPECT(!memchr(bytes, 1, sizeof bytes), rounds);
    }
}

static void check_random(void)
{
    static const char zeroes[16];
    long size = 200000;
    int fd = open("/dev/urandom", O_RDONLY);
    FOR_EVER
    {
        memset(bytes, 0, size);
        EXPECT_RESULT(given("urandom") ? CALL(read, fd, (long)bytes, size)
                                       : CALL(getrandom, (long)bytes, size),
                      size);
        for (long at = 0; at < size; at += 1000)
            EXPECT(memcmp(bytes + at, zeroes, sizeof zeroes), at);
    }
}

static void list_directory(void)
{
    int fd = open("/usr/include/linux", O_RDONLY);
    long size = CALL(getdents64, fd, (long)pattern, sizeof pattern);
    FOR_EVER
    {
        lseek(fd, 0, SEEK_SET);
        EXPECT_RESULT(CALL(getdents64, fd, (long)bytes, sizeof bytes), size);
        EXPECT(memcmp(bytes, pattern, size) == 0, size);
    }
}

/* The terminal driver answers any pending signal with EINTR. */
static void drain_terminal(void)
{
    open_terminal(pair);
    FOR_EVER
    EXPECT_RESULT(CALL(ioctl, pair[1], TCSBRK, 1), 0);
}

static void await_events(void)
{
    int fd = epoll_create1(0);
    FOR_EVER
    EXPECT_RESULT(CALL(epoll_pwait2, fd, (long)bytes, 1, (long)&moment), 0);
}

static void await_signal(void)
{
    FOR_EVER
    EXPECT_RESULT(CALL(rt_sigtimedwait, (long)bytes, 0, (long)&moment, 8), -EAGAIN);
}

static int semaphores = -1;

static void remove_semaphores(void)
{
    semctl(semaphores, 0, IPC_RMID);
}

static void await_semaphore(void)
{
    CHECK((semaphores = semget(IPC_PRIVATE, 1, 0600)) >= 0);
    atexit(remove_semaphores);
    FOR_EVER
    EXPECT_RESULT(CALL(semtimedop, semaphores, (long)&(struct sembuf){0, -1, 0}, 1, (long)&moment),
                  -EAGAIN);
}

static void await_aio(void)
{
    aio_context_t context = 0;
    CHECK(syscall(SYS_io_setup, 1, &context) == 0);
    FOR_EVER
    EXPECT_RESULT(CALL(io_getevents, (long)context, 1, 1, (long)bytes, (long)&moment), 0);
}

/* One call submits a timeout and waits for it. */
static void submit_and_wait(void)
{
    struct io_uring_params layout = {0};
    int fd = (int)syscall(SYS_io_uring_setup, 1, &layout);
    CHECK(fd >= 0);
    char *rings = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, IORING_OFF_SQ_RING);
    struct io_uring_sqe *entry =
        mmap(NULL, sizeof *entry, PROT_READ | PROT_WRITE, MAP_SHARED, fd, IORING_OFF_SQES);
    *entry = (struct io_uring_sqe){.opcode = IORING_OP_TIMEOUT, .addr = (long)&moment, .len = 1};
    atomic_uint *submitted = (void *)(rings + layout.sq_off.tail);
    atomic_uint *completed = (void *)(rings + layout.cq_off.tail);
    FOR_EVER
    {
        ++*submitted;
        EXPECT_RESULT(CALL(io_uring_enter, fd, 1, 1, IORING_ENTER_GETEVENTS), 1);
        EXPECT(*completed == *submitted, *completed);
        *(atomic_uint *)(rings + layout.cq_off.head) = *completed;
    }
}

static void *send_numbers(void *unused)
{
    for (long number = 0;; number++)
        CHECK(write(pair[1], &number, sizeof number) == sizeof number);
    return unused;
}

static void receive_messages(void)
{
    long numbers[MESSAGES], next = 0;
    struct iovec parts[MESSAGES];
    struct mmsghdr messages[MESSAGES];
    for (int i = 0; i < MESSAGES; i++) {
        parts[i] = (struct iovec){&numbers[i], sizeof *numbers};
        messages[i] = (struct mmsghdr){.msg_hdr = {.msg_iov = &parts[i], .msg_iovlen = 1}};
    }
    CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, pair) == 0);
    setsockopt(pair[1], SOL_SOCKET, SO_SNDBUF, &(int){1}, sizeof(int));
    start_thread(send_numbers, NULL);
    FOR_EVER
    {
        EXPECT_RESULT(CALL(recvmmsg, pair[0], (long)messages, MESSAGES), MESSAGES);
        for (int i = 0; i < MESSAGES; i++)
            EXPECT(numbers[i] == next++, numbers[i]);
    }
}

static void *echo(void *unused)
{
    for (char byte; read(pair[1], &byte, 1) == 1;)
        CHECK(write(pair[1], &byte, 1) == 1);
    return unused;
}

static void receive_with_timeout(void)
{
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    with_timeout(pair[0], SO_RCVTIMEO, 1000000000);
    start_thread(echo, NULL);
    FOR_EVER
    {
        CHECK(write(pair[0], bytes, 1) == 1);
        EXPECT_RESULT(CALL(recvfrom, pair[0], (long)bytes, 1), 1);
    }
}

static void *accept_all(void *server)
{
    for (;;)
        close(accept((int)(long)server, NULL, NULL));
    return NULL;
}

/* To a listener with room for one, so that most connections wait. */
static void connect_with_timeout(void)
{
    int server = listener(AF_UNIX);
    struct sockaddr_storage address;
    socklen_t size = sizeof address;
    getsockname(server, (struct sockaddr *)&address, &size);
    start_thread(accept_all, (void *)(long)server);
    FOR_EVER
    {
        int fd = with_timeout(stream_socket(AF_UNIX), SO_SNDTIMEO, 1000000000);
        EXPECT_RESULT(CALL(connect, fd, (long)&address, size), 0);
        close(fd);
    }
}

static FRAME void *enter(void *unused)
{
    static const struct {
        const char *name;
        void (*loop)(void);
    } loops[] = {
        {"zero", check_zeroes},
        {"urandom", check_random},
        {"getrandom", check_random},
        {"getdents", list_directory},
        {"ioctl", drain_terminal},
        {"epoll", await_events},
        {"sigtimedwait", await_signal},
        {"semtimedop", await_semaphore},
        {"io_getevents", await_aio},
        {"io_uring", submit_and_wait},
        {"recvmmsg", receive_messages},
        {"recv", receive_with_timeout},
        {"connect", connect_with_timeout},
    };
    prctl(PR_SET_TIMERSLACK, 1);
    for (size_t i = 0; i < sizeof loops / sizeof *loops; i++)
        if (given(loops[i].name))
            loops[i].loop();
    CHECK(!"a known name");
    return unused;
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    words = argv;
    start_thread(enter, NULL);
    return answer_with_counts();
}
