#include "base/memory.h"
#include "sampler/calls/calls.h"
#include "sampler/ptrace/remainder.h"
#include "tests/unit/support/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>

#define CALL(name, result, ...) (&(struct system_call){SYS_##name, {__VA_ARGS__}, result})
#define AT(pointer) ((uintptr_t)(pointer))

/* The test is its own target: it makes the steps itself, and lends them a stack. */
static _Alignas(16) char stack[1024];
static char text[] = "0123456789";
static struct remainder rest;
static struct system_call step;
static int pair[2];

static enum remainder_kind judge(const struct system_call *call)
{
    return remainder_init(&rest, getpid(), getpid(), call, AT(stack + sizeof stack));
}

static void finish(void)
{
    long result;
    do {
        assert_true(remainder_next(&rest, &step));
        const uint64_t *with = step.arguments;
        result = syscall(step.number, with[0], with[1], with[2], with[3], with[4], with[5]);
    } while (remainder_advance(&rest, result < 0 ? -errno : result));
    remainder_deinit(&rest);
}

static void assert_received(const char *expected)
{
    char bytes[32] = "";
    assert_true(read(pair[0], bytes, sizeof bytes - 1) > 0);
    assert_string_equal(bytes, expected);
}

static void open_unix(int type)
{
    assert_int_equal(socketpair(AF_UNIX, type, 0, pair), 0);
}

static void open_tcp(void)
{
    struct sockaddr_in address = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    AUTO_CLOSE int server = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(server, &address, sizeof address) | listen(server, 1), 0);
    getsockname(server, &address, &(socklen_t){sizeof address});
    assert_int_equal(connect(pair[1] = socket(AF_INET, SOCK_STREAM, 0), &address, sizeof address),
                     0);
    pair[0] = accept(server, NULL, NULL);
}

/* Makes the second of a TCP pair send a reset, and waits for the first to have it. */
static void reset(void)
{
    setsockopt(pair[1], SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    close(pair[1]);
    poll(&(struct pollfd){.fd = pair[0]}, 1, -1);
}

static void send_descriptor(const char *bytes)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = "";
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)bytes, strlen(bytes)},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    *(struct cmsghdr *)control = (struct cmsghdr){CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA((struct cmsghdr *)control), &pair[1], sizeof(int));
    assert_true(sendmsg(pair[1], &message, 0) > 0);
}

TEST(a_vector_is_finished_from_any_byte_and_the_stack_is_put_back)
{
    struct iovec parts[] = {{text, 3}, {text, 0}, {text + 3, 1}, {text + 4, 6}};
    char before[sizeof stack];
    memset(stack, 'x', sizeof stack);
    memcpy(before, stack, sizeof stack);
    assert_int_equal(pipe(pair), 0);
    for (int done = 1; done < 10; done++) {
        assert_int_equal(judge(CALL(writev, done, pair[1], AT(parts), 4)), REMAINDER_TRANSFER);
        finish();
        assert_int_equal(rest.call.result, 10);
        assert_received(text + done);
        assert_memory_equal(stack, before, sizeof stack);
    }
}

TEST(a_call_that_is_complete_or_short_by_nature_has_none)
{
    AUTO_CLOSE int file = memfd_create("regular", 0);
    assert_int_equal(judge(CALL(write, 4, file, AT(text), 10)), REMAINDER_NONE);
    assert_int_equal(pipe(pair), 0);
    assert_int_equal(judge(CALL(write, 10, pair[1], AT(text), 10)), REMAINDER_NONE);
    assert_int_equal(judge(CALL(write, -EPIPE, pair[1], AT(text), 10)), REMAINDER_NONE);
    assert_int_equal(judge(CALL(read, 4, pair[0], AT(text), 10)), REMAINDER_NONE);
    fcntl(pair[1], F_SETFL, O_NONBLOCK);
    assert_int_equal(judge(CALL(write, 4, pair[1], AT(text), 10)), REMAINDER_NONE);
    open_unix(SOCK_STREAM);
    assert_int_equal(judge(CALL(recvfrom, 4, pair[0], AT(text), 10)), REMAINDER_NONE);
    assert_int_equal(judge(CALL(sendto, 4, pair[1], AT(text), 10, MSG_DONTWAIT)), REMAINDER_NONE);
    assert_int_equal(judge(CALL(recvfrom, 1, pair[0], AT(text), 10, MSG_WAITALL | MSG_OOB)),
                     REMAINDER_NONE);
    open_unix(SOCK_SEQPACKET);
    assert_int_equal(judge(CALL(recvfrom, 4, pair[0], AT(text), 10, MSG_WAITALL)), REMAINDER_NONE);
}

TEST(a_descriptor_that_has_been_replaced_gets_no_bytes)
{
    assert_int_equal(pipe(pair), 0);
    judge(CALL(write, 4, pair[1], AT(text), 10));
    AUTO_CLOSE int other = memfd_create("other", 0);
    dup2(other, pair[1]);
    assert_false(remainder_next(&rest, &step));
}

TEST(the_rest_of_a_send_has_no_notification_and_raises_no_signal)
{
    open_unix(SOCK_STREAM);
    judge(CALL(sendto, 4, pair[1], AT(text), 10, MSG_ZEROCOPY | MSG_OOB));
    assert_true(remainder_next(&rest, &step));
    assert_int_equal(step.arguments[3], MSG_OOB | MSG_NOSIGNAL);
}

TEST(sendmmsg_ends_the_message_that_it_has_begun)
{
    struct iovec parts[] = {{text, 3}, {text + 3, 3}, {text + 6, 4}};
    struct mmsghdr messages[] = {{{.msg_iov = parts, .msg_iovlen = 2}, .msg_len = 2},
                                 {.msg_hdr = {.msg_iov = parts + 2, .msg_iovlen = 1}}};
    open_unix(SOCK_STREAM);
    assert_int_equal(judge(CALL(sendmmsg, 1, pair[1], AT(messages), 2)), REMAINDER_TRANSFER);
    finish();
    assert_int_equal(rest.call.result, 2);
    assert_int_equal(messages[0].msg_len, 6);
    assert_received(text + 2);
}

static int spurious_signal(const struct system_call *call, int failure)
{
    assert_int_equal(judge(call), REMAINDER_TRANSFER);
    assert_true(remainder_next(&rest, &step));
    assert_false(remainder_advance(&rest, -failure));
    assert_int_equal(rest.call.result, call->result);
    return rest.spurious_signal;
}

TEST(only_a_signal_that_the_whole_call_would_not_raise_is_spurious)
{
    AUTO_CLOSE int file = memfd_create("regular", 0);
    assert_int_equal(spurious_signal(CALL(copy_file_range, 4, 0, 0, file, 0, 10), EFBIG), SIGXFSZ);
    assert_int_equal(spurious_signal(CALL(sendfile, 4, file, 0, 0, 10), EFBIG), 0);
    open_unix(SOCK_STREAM);
    assert_int_equal(spurious_signal(CALL(write, 4, pair[1], AT(text), 10), EPIPE), SIGPIPE);
    assert_int_equal(spurious_signal(CALL(sendfile, 4, pair[1], file, 0, 10), EPIPE), 0);
    assert_int_equal(pipe(pair), 0);
    assert_int_equal(spurious_signal(CALL(write, 4, pair[1], AT(text), 10), EPIPE), 0);
}

TEST(random_bytes_fill_a_pipe_and_wait_for_no_room)
{
    enum {
        ROOM = 16 << 16
    };
    AUTO_CLOSE int source = open("/dev/urandom", O_RDONLY), file = memfd_create("regular", 0);
    assert_int_equal(pipe(pair), 0);
    assert_int_equal(fcntl(pair[1], F_SETPIPE_SZ, ROOM), ROOM);
    assert_int_equal(judge(CALL(splice, 4, file, 0, pair[1], 0, ROOM)), REMAINDER_NONE);
    assert_int_equal(spurious_signal(CALL(splice, 4, source, 0, pair[1], 0, 10), EPIPE), SIGPIPE);
    assert_int_equal(judge(CALL(sendfile, 4, pair[1], source, 0, 2 * ROOM)), REMAINDER_TRANSFER);
    finish();
    assert_int_equal(rest.call.result, 4 + ROOM);
    assert_int_equal(judge(CALL(sendfile, 4, pair[1], source, 0, 10)), REMAINDER_NONE);
}

TEST(a_read_takes_what_came_before_a_reset_and_leaves_the_error)
{
    char bytes[10];
    open_tcp();
    assert_int_equal(write(pair[1], text, 3), 3);
    reset();
    judge(CALL(recvfrom, 4, pair[0], AT(bytes), 10, MSG_WAITALL));
    finish();
    assert_int_equal(rest.call.result, 7);
    assert_int_equal(read(pair[0], bytes, 1), -1);
    assert_int_equal(errno, ECONNRESET);
}

TEST(descriptors_are_left_for_the_next_call)
{
    char bytes[11] = "0123", control[64];
    struct msghdr message = {
        .msg_iov = &(struct iovec){bytes, 10}, .msg_iovlen = 1, .msg_control = control};
    open_unix(SOCK_STREAM);
    assert_int_equal(write(pair[1], "456789", 6), 6);
    judge(CALL(recvmsg, 4, pair[0], AT(&message), MSG_WAITALL));
    finish();
    assert_string_equal(bytes, text);

    send_descriptor("456789");
    judge(CALL(recvmsg, 4, pair[0], AT(&message), MSG_WAITALL));
    finish();
    assert_int_equal(rest.call.result, 4);
    message.msg_controllen = sizeof control;
    assert_int_equal(recvmsg(pair[0], &message, 0), 6);
    assert_int_equal(CMSG_FIRSTHDR(&message)->cmsg_type, SCM_RIGHTS);
    assert_int_equal(judge(CALL(recvmsg, 6, pair[0], AT(&message), MSG_WAITALL)), REMAINDER_NONE);
}

TEST(a_call_that_always_fails_with_eintr_is_given_up)
{
    assert_int_equal(judge(CALL(ioctl, -EINTR, 0)), REMAINDER_WHOLE);
    int steps = 0;
    while (steps < 100 && remainder_next(&rest, &step) && remainder_advance(&rest, -EINTR))
        steps++;
    assert_in_range(steps, 1, 10);
    assert_int_equal(rest.call.result, -EINTR);
}

TEST(a_ring_waits_again_without_submitting)
{
    assert_int_equal(judge(CALL(io_uring_enter, 2, 9, 2, 0, 1)), REMAINDER_NONE);
    assert_int_equal(judge(CALL(io_uring_enter, 2, 9, 2, 1, 1)), REMAINDER_RING_WAIT);
    assert_true(remainder_next(&rest, &step));
    assert_int_equal(step.arguments[1], 0);
    assert_false(remainder_advance(&rest, 0));
    assert_int_equal(rest.call.result, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_vector_is_finished_from_any_byte_and_the_stack_is_put_back),
        cmocka_unit_test(a_call_that_is_complete_or_short_by_nature_has_none),
        cmocka_unit_test(a_descriptor_that_has_been_replaced_gets_no_bytes),
        cmocka_unit_test(the_rest_of_a_send_has_no_notification_and_raises_no_signal),
        cmocka_unit_test(sendmmsg_ends_the_message_that_it_has_begun),
        cmocka_unit_test(only_a_signal_that_the_whole_call_would_not_raise_is_spurious),
        cmocka_unit_test(random_bytes_fill_a_pipe_and_wait_for_no_room),
        cmocka_unit_test(a_read_takes_what_came_before_a_reset_and_leaves_the_error),
        cmocka_unit_test(descriptors_are_left_for_the_next_call),
        cmocka_unit_test(a_call_that_always_fails_with_eintr_is_given_up),
        cmocka_unit_test(a_ring_waits_again_without_submitting),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
