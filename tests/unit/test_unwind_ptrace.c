/* Single-steps a child, and compares each of its stacks with a plain libunwind-ptrace walk. */
#include "sampler/ptrace/ptrace.h"
#include "tests/targets/target.h"
#include "tests/unit/support/own_stack.h"
#include "tests/unit/support/unit.h"

#include <alloca.h>
#include <libunwind-ptrace.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

enum {
    STEPS = 1500
};

static struct own_stack stack;
static struct own_unwinder own;
static volatile size_t length = 100;

/* gcc gives this a CFA that is loaded from the stack. */
static FRAME int realigned(int number)
{
    _Alignas(64) char text[64];
    char *copy = alloca(length);
    snprintf(text, sizeof text, "%d", number);
    return (int)strtol(memcpy(copy, text, sizeof text), NULL, 10);
}

static FRAME int compare(const void *left, const void *right)
{
    return realigned(*(const int *)left) - *(const int *)right;
}

static FRAME void work(int number)
{
    raise(SIGSTOP);
    for (;;)
        qsort((int[]){number, 3, 1}, 3, sizeof(int), compare);
}

static void assert_same_walk(pid_t child, struct space *space, unw_addr_space_t plain, void *upt)
{
    const struct target_reader *target = LIVE_TARGET(child, child);
    struct stop_registers raw;
    struct system_call call;
    assert_true(ptrace_get_registers(child, &raw));
    arch.decode_stop(&raw, (struct code_at_pc){0}, &stack.registers, &call);
    uint64_t low = stack.registers.value[REGISTER_SP] - arch.red_zone;
    struct stack_piece piece = {low, target_read(target, low, stack.bytes, OWN_STACK_SIZE),
                                stack.bytes};
    space_begin_batch(space, target);
    unwinder_walk(own.unwinder, space, &stack.registers, &piece, 1, &own.walk);
    assert_int_equal(own.walk.end, STACK_ROOT);

    unw_cursor_t cursor;
    uint32_t depth = 0;
    assert_int_equal(unw_init_remote(&cursor, plain, upt), 0);
    do {
        unw_word_t pc = 0, sp = 0;
        struct placement placement;
        assert_false(unw_get_reg(&cursor, UNW_REG_IP, &pc) ||
                     unw_get_reg(&cursor, UNW_REG_SP, &sp));
        assert_int_equal(space_find(space, pc, &placement), FOUND_CODE);
        assert_true(depth < own.walk.depth);
        assert_int_equal(own.walk.frames[depth].address + placement.bias, pc);
        assert_int_equal(own.walk.states[depth++].sp, sp);
    } while (unw_step(&cursor) > 0);
    assert_int_equal(depth, own.walk.depth);
}

static void compare_steps(bool in_handler)
{
    pid_t child = fork();
    if (child == 0) {
        ptrace(PTRACE_TRACEME, 0, 0, 0);
        sigaction(SIGUSR1, &(struct sigaction){.sa_handler = work}, NULL);
        in_handler ? (void)raise(SIGUSR1) : work(2);
    }
    int status;
    while (waitpid(child, &status, 0) == child && WSTOPSIG(status) == SIGUSR1)
        ptrace(PTRACE_CONT, child, 0, SIGUSR1);
    assert_int_equal(ptrace(PTRACE_SETOPTIONS, child, 0, PTRACE_O_EXITKILL), 0);

    struct space *space = space_create(own.cache, LIVE_TARGET(child, child));
    unw_addr_space_t plain = unw_create_addr_space(&_UPT_accessors, 0);
    unw_set_caching_policy(plain, UNW_CACHE_GLOBAL);
    void *upt = _UPT_create(child);
    for (int step = 0; step < STEPS; step++) {
        assert_same_walk(child, space, plain, upt);
        assert_int_equal(ptrace(PTRACE_SINGLESTEP, child, 0, 0), 0);
        assert_int_equal(waitpid(child, &status, 0), child);
    }
    _UPT_destroy(upt);
    unw_destroy_addr_space(plain);
    space_destroy(space);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
}

TEST(every_instruction_of_calls_through_the_c_library)
{
    compare_steps(false);
}

TEST(every_instruction_under_a_signal_frame)
{
    compare_steps(true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_instruction_of_calls_through_the_c_library),
        cmocka_unit_test(every_instruction_under_a_signal_frame),
    };
    own_unwinder_init(&own);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    own_unwinder_deinit(&own);
    return failures;
}
