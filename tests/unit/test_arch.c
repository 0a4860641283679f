/* Each processor's table, on any host: stops, and the numbers of calls. */
#include "sampler/calls/calls.h"
#include "sampler/ptrace/repair.h"
#include "tests/unit/support/unit.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/wait.h>

#define SVC 0x01, 0x00, 0x00, 0xd4

static const struct code_at_pc no_code, after_syscall = {.before = {0, 0, 0x0f, 0x05}};
static struct registers registers;
static struct system_call call;

static enum call_position decode(struct stop_registers raw, struct code_at_pc code)
{
    return arch.decode_stop(&raw, code, &registers, &call);
}

/* Of the kernel's user_regs_struct. */
enum {
    R10 = 7,
    R9,
    R8,
    RAX,
    RCX,
    RDX,
    RSI,
    RDI,
    ORIG_RAX,
    RIP,
    FLAGS = 18,
    RSP
};

TEST(x86_64_registers_tell_a_call_from_a_fault_and_from_user_code)
{
    arch_select(arch_find(EM_X86_64));
    struct stop_registers raw = {{[ORIG_RAX] = 7,
                                  [RDI] = 1,
                                  [RSI] = 2,
                                  [RDX] = 3,
                                  [R10] = 4,
                                  [R8] = 5,
                                  [R9] = 6,
                                  [RIP] = 9,
                                  [RSP] = 8}};
    arch.set_result(&raw, -EINTR);
    assert_int_equal(decode(raw, after_syscall), POSITION_AFTER_CALL); /* as under FRED */
    assert_true(registers.value[REGISTER_PC] == 9 && registers.value[REGISTER_SP] == 8);
    assert_true(call.number == 7 && call.result == -EINTR);
    assert_memory_equal(call.arguments, ((uint64_t[]){1, 2, 3, 4, 5, 6}), sizeof call.arguments);
    assert_int_equal(decode(raw, (struct code_at_pc){.before = {0, 0, 0xcd, 0x80}}),
                     POSITION_ELSEWHERE);
    raw.word[ORIG_RAX] = UINT64_MAX;
    assert_true(decode(raw, no_code) == POSITION_ELSEWHERE && call.number == SYSCALL_NONE);
    raw.word[FLAGS] = 1 << 16;
    assert_true(decode(raw, no_code) == POSITION_ELSEWHERE && call.number == SYSCALL_FAULT);
    raw.word[RCX] = raw.word[RIP];
    assert_true(decode(raw, after_syscall) == POSITION_ELSEWHERE && call.number == SYSCALL_UNKNOWN);
}

TEST(aarch64_code_tells_a_call_that_has_returned_from_one_put_back)
{
    arch_select(arch_find(EM_AARCH64));
    struct stop_registers raw = {{1, 2, 3, 4, 5, 6, [8] = 98, [31] = 0x800, [32] = 0x900}};
    assert_int_equal(decode(raw, (struct code_at_pc){.after = {SVC}}), POSITION_REWOUND);
    assert_true(registers.value[REGISTER_PC] == 0x904 && registers.value[REGISTER_SP] == 0x800);
    assert_int_equal(arch_host_call(call.number), SYS_futex);
    assert_true(call.result == RESULT_RESTART_UNLESS_HANDLED);
    assert_memory_equal(call.arguments, ((uint64_t[]){1, 2, 3, 4, 5, 6}), sizeof call.arguments);
    assert_int_equal(decode(raw, (struct code_at_pc){.before = {SVC}}), POSITION_AFTER_CALL);
    assert_true(call.result == 1 && call.arguments[0] == ARGUMENT_LOST);
    assert_true(decode(raw, no_code) == POSITION_ELSEWHERE && call.number == SYSCALL_NONE);
    decode((struct stop_registers){{[31] = 0x800, [32] = 0x900}}, no_code);
    assert_int_equal(arch_host_call(call.number), SYS_execve);
}

TEST(another_processors_calls_have_their_names)
{
    arch_select(arch_find(EM_X86_64));
    assert_string_equal(call_name(arch_host_call(7)), "poll");
    assert_string_equal(call_name(arch_host_call(72)), "fcntl");
    arch_select(arch_find(EM_AARCH64));
    assert_string_equal(call_name(arch_host_call(72)), "pselect6");
    assert_string_equal(call_name(arch_host_call(25)), "fcntl");
    assert_int_equal(arch_host_call(SYS_clone3), SYS_clone3);
    assert_true(arch_host_call(SYSCALL_NONE) == SYSCALL_NONE);
    assert_null(arch_find(EM_RISCV));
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
    arch_select(arch_find(EM_X86_64));
    assert_int_equal(NUMBER_IN("\xb8\x07\0\0\0\x0f\x05", -1), 7);
    assert_int_equal(NUMBER_IN("\x31\xc0\x0f\x05", -1), 0);
    assert_true(NUMBER_IN("\x41\xb8\x07\0\0\0\x0f\x05", -1) == SYSCALL_UNKNOWN); /* to r8d */
    assert_true(NUMBER_IN("\xb8\x07\0\0\0\x90\x90", 7) == SYSCALL_UNKNOWN);
    static const char far[] = "\xb8\x07\0\0\0\x90\x90\x90\x90\x90\x90\x90\x90\x0f\x05";
    assert_true(NUMBER_IN(far, -1) == SYSCALL_UNKNOWN);
    assert_int_equal(NUMBER_IN(far, 7), 7);

    arch_select(arch_find(EM_AARCH64));
    /* mov x8, #98; then mov x3, #0, or mov x8, x0; svc */
    assert_int_equal(NUMBER_IN("\x48\x0c\x80\xd2\x03\0\x80\xd2\x01\0\0\xd4", -1), 98);
    assert_true(NUMBER_IN("\x48\x0c\x80\xd2\xe8\x03\0\xaa\x01\0\0\xd4", -1) == SYSCALL_UNKNOWN);
}

/* Registers as FRED leaves them: x86-64's rcx, which no call needs, has lost the PC. */
TEST(a_real_call_is_repaired_without_the_return_address_in_a_register)
{
    arch_select(arch_host());
    struct ptrace_timers timers = {0};
    struct stopped_thread thread = {0};
    struct stop stop;
    pid_t child = fork();
    if (child == 0) {
        int events = epoll_create1(0);
        _exit(epoll_pwait(events, &(struct epoll_event){0}, 1, -1, NULL));
    }
    assert_int_equal(ptrace_seize(child), 0);
    for (; thread.call.number != SYS_epoll_pwait || thread.call.result != -EINTR; usleep(1000)) {
        ptrace_resume(child, 0);
        usleep(1000);
        assert_true(ptrace_interrupt(child));
        stop = ptrace_wait(&timers);
        assert_true(stopped_read(child, child, &thread));
    }
    thread.raw.word[RCX] = 0;
    ptrace_set_registers(child, &thread.raw);
    struct continuation *continuation = NULL;
    assert_true(stopped_read(child, child, &thread));
    assert_int_equal(repair_call(&stop, &thread, &continuation), REPAIR_RESTARTED);
    continuation_destroy(continuation);
    ptrace_resume_to_call(child);
    assert_int_equal(ptrace_wait(&timers).kind, STOP_SYSCALL);
    assert_true(stopped_read(child, child, &thread));
    assert_int_equal(thread.call.number, SYS_epoll_pwait);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(x86_64_registers_tell_a_call_from_a_fault_and_from_user_code),
        cmocka_unit_test(aarch64_code_tells_a_call_that_has_returned_from_one_put_back),
        cmocka_unit_test(another_processors_calls_have_their_names),
        cmocka_unit_test(a_lost_number_is_found_in_the_code),
        cmocka_unit_test(a_real_call_is_repaired_without_the_return_address_in_a_register),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
