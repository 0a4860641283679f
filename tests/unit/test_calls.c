#include "base/memory.h"
#include "sampler/calls/buffers.h"
#include "sampler/calls/calls.h"
#include "tests/unit/support/unit.h"

#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CALL(name, result, ...) (&(struct system_call){SYS_##name, {__VA_ARGS__}, result})

TEST(the_size_of_a_vector_is_read_from_the_target)
{
    struct iovec pieces[] = {{NULL, 5}, {NULL, 7}};
    struct msghdr message = {.msg_iov = pieces, .msg_iovlen = 2};
    assert_int_equal(transfer_size(CALL(writev, 0, 1, (uintptr_t)pieces, 2), getpid()), 12);
    assert_int_equal(transfer_size(CALL(sendmsg, 0, 1, (uintptr_t)&message), getpid()), 12);
    assert_int_equal(transfer_size(CALL(getpid, 0, 1, (uintptr_t)&message), getpid()), 0);
    assert_int_equal(transfer_size(CALL(writev, 0, 1, 8, UINT64_MAX), getpid()), 0);
    assert_int_equal(transfer_size(CALL(sendmsg, 0, 1, 8), getpid()), 0);
}

TEST(any_number_has_a_nature)
{
    assert_string_equal(call_name(SYS_futex), "futex");
    assert_null(call_name(-1));
    assert_null(call_name(1L << 40));
    assert_int_equal(call_nature(-3)->traits | call_nature(1L << 40)->traits, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_size_of_a_vector_is_read_from_the_target),
        cmocka_unit_test(any_number_has_a_nature),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
