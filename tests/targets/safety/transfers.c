/*
 * transfers CALL CHANNEL [WORD...]: one thread keeps making large transfers, and each byte is
 * compared. A short count is a fault unless a handler has run, or one of the words allows it.
 *
 * handled, restarted, ignored   it gets signals: without SA_RESTART, with it, or ignored ones
 * nonblocking, expiring         it may be short by nature
 * timed                         its socket has a timeout that is never reached
 * filtered                      it dies of the calls that a repair might add
 * rights, control               it sends a descriptor each time; it has room to receive one
 * zerocopy, urgent, lowat       MSG_ZEROCOPY; MSG_OOB; SO_RCVLOWAT in place of MSG_WAITALL
 */
#include "tests/targets/safety/channels.h"
#include "tests/targets/seccomp.h"

#include <linux/errqueue.h>
#include <poll.h>

#define PIECE 4096 /* which the other end moves at a time, and no interrupt can cut */
#define LOW_WATER 20000

static int pair[2];
static atomic_long calls;

static void dawdle(void)
{
    if (given("expiring") && random() % 200 == 0)
        usleep(12000);
}

static void *check_bytes(void *unused)
{
    static char bytes[4 * PIECE];
    for (long done = 0, descriptors = 0;; dawdle()) {
        _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {0};
        struct msghdr message = {.msg_iov = &(struct iovec){bytes, sizeof bytes},
                                 .msg_iovlen = 1,
                                 .msg_control = control,
                                 .msg_controllen = sizeof control};
        long size =
            given("rights") ? recvmsg(pair[0], &message, 0) : read(pair[0], bytes, sizeof bytes);
        CHECK(size > 0);
        EXPECT(memcmp(bytes, pattern + done % PERIOD, size) == 0, done);
        done += size;
        const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
        if (given("rights") && header) {
            close(*(const int *)CMSG_DATA(header));
            EXPECT(++descriptors <= calls, descriptors);
        }
    }
    return unused;
}

static void *supply_bytes(void *unused)
{
    for (long done = 0;; done += PIECE, dawdle())
        CHECK(write(pair[1], pattern + done % PERIOD, PIECE) == PIECE);
    return unused;
}

/* Each names a range of calls, counted from 0. */
static void check_notifications(int fd)
{
    _Alignas(struct cmsghdr) char control[256];
    for (struct msghdr message;
         message = (struct msghdr){.msg_control = control, .msg_controllen = sizeof control},
         recvmsg(fd, &message, MSG_ERRQUEUE) >= 0;) {
        const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
        CHECK(header);
        const struct sock_extended_err *note = (const void *)CMSG_DATA(header);
        EXPECT(note->ee_data < calls, note->ee_data);
    }
}

static void set_options(int fd)
{
    int timeout = receives() ? SO_RCVTIMEO : SO_SNDTIMEO;
    if (given("timed") || given("expiring"))
        with_timeout(fd, timeout, given("timed") ? 1000000000 : 1000);
    if (given("nonblocking"))
        fcntl(fd, F_SETFL, O_NONBLOCK);
    if (given("lowat"))
        setsockopt(fd, SOL_SOCKET, SO_RCVLOWAT, &(int){LOW_WATER}, sizeof(int));
    if (given("zerocopy"))
        CHECK(setsockopt(fd, SOL_SOCKET, SO_ZEROCOPY, &(int){1}, sizeof(int)) == 0);
    if (given("urgent"))
        setsockopt(pair[0], SOL_SOCKET, SO_OOBINLINE, &(int){1}, sizeof(int));
    if (given("handled") || given("restarted"))
        handle(SIGURG, given("restarted") ? SA_RESTART : 0);
    if (given("filtered")) {
        forbid(SYS_ppoll, SECCOMP_RET_KILL_PROCESS);
        forbid(SYS_restart_syscall, SECCOMP_RET_KILL_PROCESS);
    }
}

static void *pester(void *thread)
{
    for (;; usleep(random() % 3000))
        pthread_kill((pthread_t)thread, SIGURG);
    return NULL;
}

static void check_result(long result, long size)
{
    bool may_give_up = given("nonblocking") || given("expiring");
    if (result < 0)
        EXPECT(result == -EAGAIN ? may_give_up : result == -EINTR && handled && !given("restarted"),
               result);
    else if (!handled && !may_give_up)
        EXPECT(result >= (given("lowat") ? LOW_WATER : size), result);
    EXPECT(result <= size, result);
}

static FRAME void *transfer(void *unused)
{
    static char bytes[LARGEST];
    int fd = pair[!receives()];
    set_options(fd);
    if (given("handled") || given("restarted") || given("ignored"))
        start_thread(pester, (void *)pthread_self());
    for (long done = 0;; rounds++) {
        long size = given("terminal") ? 30000 + random() % 30000 : 250000 + random() % 250000;
        handled = 0;
        calls++;
        long result = receives() ? receive(fd, bytes, size) : send_pattern(fd, done, size);
        check_result(result, size);
        if (receives() && result > 0)
            EXPECT(memcmp(bytes, pattern + done % PERIOD, result) == 0, done);
        if (given("zerocopy"))
            check_notifications(fd);
        if (result == -EAGAIN)
            poll(&(struct pollfd){fd, receives() ? POLLIN : POLLOUT, 0}, 1, -1);
        done += result > 0 ? result : 0;
    }
    return unused;
}

int main(int argc, char **argv)
{
    CHECK(argc > 2);
    words = argv;
    make_pattern();
    open_channel(pair);
    start_thread(receives() ? supply_bytes : check_bytes, NULL);
    start_thread(transfer, NULL);
    return answer_with_counts();
}
