/* The pipe, socket or terminal that the command line names, and the calls that move bytes. */
#pragma once

#include "tests/targets/safety/checked_call.h"
#include "tests/targets/safety/sockets.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <termios.h>

#define PERIOD 65521 /* of the bytes that are sent: a prime, so that no slip goes unseen */
#define LARGEST (1 << 20)
#define PARTS 5

static char pattern[PERIOD + LARGEST];
static int pattern_file;

static inline void make_pattern(void)
{
    for (size_t i = 0; i < sizeof pattern; i++)
        pattern[i] = i < PERIOD ? (char)random() : pattern[i - PERIOD];
    pattern_file = memfd_create("pattern", 0);
    CHECK(write(pattern_file, pattern, sizeof pattern) == sizeof pattern);
}

static inline void open_terminal(int pair[2])
{
    struct termios mode;
    CHECK((pair[0] = posix_openpt(O_RDWR | O_NOCTTY)) >= 0 && unlockpt(pair[0]) == 0);
    CHECK((pair[1] = open(ptsname(pair[0]), O_RDWR | O_NOCTTY)) >= 0);
    tcgetattr(pair[1], &mode);
    cfmakeraw(&mode);
    tcsetattr(pair[1], TCSANOW, &mode);
}

/* The second is for writing. */
static inline void open_channel(int pair[2])
{
    if (given("pipe")) {
        CHECK(pipe(pair) == 0);
    } else if (given("terminal")) {
        open_terminal(pair);
    } else if (given("unix")) {
        CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    } else {
        connected_pair(AF_INET, pair);
        setsockopt(pair[1], SOL_SOCKET, SO_SNDBUF, &(int){100000}, sizeof(int));
        setsockopt(pair[0], SOL_SOCKET, SO_RCVBUF, &(int){100000}, sizeof(int));
    }
}

/* Into uneven parts, of which one is empty. */
static inline void divide(char *bytes, long size, struct iovec parts[PARTS])
{
    long ends[PARTS + 1] = {0, size / 7, size / 7, size / 2, size / 8 * 7, size};
    for (int i = 0; i < PARTS; i++)
        parts[i] = (struct iovec){bytes + ends[i], (size_t)(ends[i + 1] - ends[i])};
}

static inline long send_messages(int fd, struct iovec parts[PARTS], long flags)
{
    struct mmsghdr messages[] = {{.msg_hdr = {.msg_iov = parts, .msg_iovlen = 3}},
                                 {.msg_hdr = {.msg_iov = parts + 3, .msg_iovlen = PARTS - 3}}};
    long count = CALL(sendmmsg, fd, (long)messages, 2, flags);
    return count < 0 ? count : (long)messages[0].msg_len + (count == 2 ? messages[1].msg_len : 0);
}

static inline long send_message(int fd, struct iovec parts[PARTS], long flags)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = "";
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = PARTS};
    if (given("rights")) {
        message.msg_control = control;
        message.msg_controllen = sizeof control;
        *CMSG_FIRSTHDR(&message) = (struct cmsghdr){CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    }
    return CALL(sendmsg, fd, (long)&message, flags);
}

/* Through a pipe that it fills first, and empties afterwards. */
static inline long send_by_splice(int fd, off_t offset, long size)
{
    static int via[2], null;
    if (!null) {
        CHECK(pipe(via) == 0 && fcntl(via[0], F_SETPIPE_SZ, LARGEST) > 0);
        null = open("/dev/null", O_WRONLY);
    }
    CHECK(splice(pattern_file, &offset, via[1], NULL, size, 0) == size);
    long result = CALL(splice, via[0], 0, fd, 0, size);
    while (splice(via[0], NULL, null, NULL, LARGEST, SPLICE_F_NONBLOCK) > 0)
        continue;
    return result;
}

/* Sends the bytes that come after the first `done`, with the call that the command line names. */
static inline long send_pattern(int fd, long done, long size)
{
    off_t offset = done % PERIOD;
    long flags = given("zerocopy") ? MSG_ZEROCOPY : given("urgent") ? MSG_OOB : 0;
    struct iovec parts[PARTS], before[PARTS];
    divide(pattern + offset, size, parts);
    memcpy(before, parts, sizeof parts);
    long result = given("write")      ? CALL(write, fd, (long)pattern + offset, size)
                  : given("writev")   ? CALL(writev, fd, (long)parts, PARTS)
                  : given("sendto")   ? CALL(sendto, fd, (long)pattern + offset, size, flags)
                  : given("sendmsg")  ? send_message(fd, parts, flags)
                  : given("sendmmsg") ? send_messages(fd, parts, flags)
                  : given("sendfile") ? CALL(sendfile, fd, pattern_file, (long)&offset, size)
                  : given("splice")
                      ? send_by_splice(fd, offset, size)
                      : CALL(copy_file_range, pattern_file, (long)&offset, fd, 0, size);
    EXPECT(memcmp(before, parts, sizeof parts) == 0, result);
    return result;
}

static inline bool receives(void)
{
    return given("read") || given("recv") || given("recvmsg");
}

static inline long receive(int fd, char *bytes, long size)
{
    long flags = given("lowat") ? 0 : MSG_WAITALL;
    char control[64];
    struct iovec parts[PARTS];
    divide(bytes, size, parts);
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = PARTS};
    if (given("control")) {
        message.msg_control = control;
        message.msg_controllen = sizeof control;
    }
    return given("read")   ? CALL(read, fd, (long)bytes, size)
           : given("recv") ? CALL(recvfrom, fd, (long)bytes, size, flags)
                           : CALL(recvmsg, fd, (long)&message, flags);
}
