#include "base/memory.h"
#include "sampler/calls/buffers.h"
#include "sampler/calls/calls.h"
#include "tests/unit/support/unit.h"

#include <errno.h>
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

static struct system_call decode(struct user_regs_struct raw)
{
    struct registers registers;
    struct system_call call;
    arch.decode_stop(&raw, &registers, &call);
    assert_int_equal(registers.value[REGISTER_PC], raw.rip);
    assert_int_equal(registers.value[REGISTER_SP], raw.rsp);
    return call;
}

TEST(registers_tell_a_call_from_a_fault_and_from_user_code)
{
    struct user_regs_struct raw = {.orig_rax = 7,
                                   .rdi = 1,
                                   .rsi = 2,
                                   .rdx = 3,
                                   .r10 = 4,
                                   .r8 = 5,
                                   .r9 = 6,
                                   .rip = 9,
                                   .rsp = 8};
    arch.set_result(&raw, -EINTR);
    struct system_call call = decode(raw);
    assert_true(call.number == 7 && call.result == -EINTR);
    assert_memory_equal(call.arguments, ((uint64_t[]){1, 2, 3, 4, 5, 6}), sizeof call.arguments);
    raw.orig_rax = UINT64_MAX;
    assert_true(decode(raw).number == SYSCALL_NONE);
    raw.eflags = 1 << 16;
    assert_true(decode(raw).number == SYSCALL_FAULT);
    raw.rcx = raw.rip;
    assert_true(decode(raw).number == SYSCALL_UNKNOWN);
}

static long number_in(const char *ending, size_t size, long expected)
{
    uint8_t code[ARCH_CALL_CODE_SIZE] = {0};
    for (size_t i = 0; i < size; i++)
        code[sizeof code - size + i] = (uint8_t)ending[i];
    return arch.call_in_code(code, expected);
}

#define NUMBER_IN(ending, expected) number_in(ending, sizeof(ending) - 1, expected)

TEST(a_lost_number_is_found_in_the_code)
{
    assert_int_equal(NUMBER_IN("\xb8\x07\0\0\0\x0f\x05", -1), 7);
    assert_int_equal(NUMBER_IN("\x31\xc0\x0f\x05", -1), 0);
    assert_true(NUMBER_IN("\x41\xb8\x07\0\0\0\x0f\x05", -1) == SYSCALL_UNKNOWN); /* to r8d */
    assert_true(NUMBER_IN("\xb8\x07\0\0\0\x90\x90", 7) == SYSCALL_UNKNOWN);
    static const char far[] = "\xb8\x07\0\0\0\x90\x90\x90\x90\x90\x90\x90\x90\x0f\x05";
    assert_true(NUMBER_IN(far, -1) == SYSCALL_UNKNOWN);
    assert_int_equal(NUMBER_IN(far, 7), 7);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_size_of_a_vector_is_read_from_the_target),
        cmocka_unit_test(any_number_has_a_nature),
        cmocka_unit_test(registers_tell_a_call_from_a_fault_and_from_user_code),
        cmocka_unit_test(a_lost_number_is_found_in_the_code),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
