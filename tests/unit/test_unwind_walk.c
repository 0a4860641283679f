/* Walks of the test's own stacks, whole and damaged, against libgcc's unwinder. */
#include "tests/targets/target.h"
#include "tests/unit/support/own_stack.h"
#include "tests/unit/support/unit.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unwind.h>

static struct own_stack stack;
static struct own_unwinder own;
static uint64_t expected[LIMIT_FRAMES];
static uint32_t expected_depth;

static _Unwind_Reason_Code note_frame(struct _Unwind_Context *context, void *unused)
{
    (void)unused;
    if (_Unwind_GetIP(context) && expected_depth < LIMIT_FRAMES)
        expected[expected_depth++] = _Unwind_GetIP(context);
    return _URC_NO_REASON;
}

static FRAME void capture(void)
{
    expected_depth = 0;
    _Unwind_Backtrace(note_frame, NULL);
    own_stack_capture(&stack);
    NO_TAIL_CALL();
}

static FRAME void descend(int levels)
{
    if (levels)
        descend(levels - 1);
    else
        capture();
    NO_TAIL_CALL();
}

/* An address as linked keeps its place in the page. */
static void assert_as_libgcc(const struct walk *walk)
{
    assert_int_equal(walk->end, STACK_ROOT);
    assert_int_equal(walk->depth, expected_depth + 1);
    for (uint32_t i = 1; i < expected_depth; i++)
        assert_int_equal(walk->frames[i + 1].address % 4096, expected[i] % 4096);
}

TEST(agrees_with_libgcc_cold_and_warm)
{
    descend(30);
    assert_as_libgcc(own_walk(&own, &stack, ALL_REGISTERS));
    const struct walk *walk = own_walk(&own, &stack, ALL_REGISTERS);
    assert_as_libgcc(walk);
    assert_int_equal(walk->frames[0].flags, 0);
    assert_int_equal(walk->frames[2].flags, LOCATION_RETURN);
    assert_int_equal(walk->frames[2].function_start % 4096, (uintptr_t)descend % 4096);
}

TEST(reach_is_just_enough)
{
    descend(5);
    uint64_t reach = own_walk(&own, &stack, ALL_REGISTERS)->reach;
    stack.piece.size = reach - stack.piece.address;
    assert_as_libgcc(own_walk(&own, &stack, ALL_REGISTERS));
    stack.piece.size--;
    assert_int_equal(own_walk(&own, &stack, ALL_REGISTERS)->end, STACK_COPY_SHORT);
    assert_int_equal(own.walk.reach, reach - 8);
}

TEST(deep_stack_is_cut_at_the_limit)
{
    descend(LIMIT_FRAMES + 1);
    assert_int_equal(own_walk(&own, &stack, ALL_REGISTERS)->end, STACK_TOO_DEEP);
    assert_int_equal(own.walk.depth, LIMIT_FRAMES);
}

static void on_signal(int number)
{
    (void)number;
    descend(1);
    NO_TAIL_CALL();
}

static unsigned count_flag(const struct walk *walk, uint64_t flag)
{
    unsigned count = 0;
    for (uint32_t i = 0; i < walk->depth; i++)
        count += (walk->frames[i].flags & flag) != 0;
    return count;
}

TEST(goes_through_a_signal_frame)
{
    assert_int_equal(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL), 0);
    raise(SIGUSR1);
    assert_as_libgcc(own_walk(&own, &stack, ALL_REGISTERS));
    assert_int_equal(count_flag(&own.walk, LOCATION_SIGNAL), 1);
    /* All but the leaf, the trampoline and the frame that the signal interrupted. */
    assert_int_equal(count_flag(&own.walk, LOCATION_RETURN), own.walk.depth - 3);
}

TEST(a_zeroed_stack_has_no_root)
{
    descend(3);
    memset(stack.bytes, 0, sizeof stack.bytes);
    assert_int_equal(own_walk(&own, &stack, ALL_REGISTERS)->end, STACK_CORRUPT);
    assert_int_equal(own.walk.depth, 1);
}

TEST(a_function_pointer_is_no_return_address)
{
    descend(3);
    uint64_t word = (uintptr_t)on_signal + 1;
    for (size_t at = 0; at < sizeof stack.bytes; at += sizeof word)
        memcpy(stack.bytes + at, &word, sizeof word);
    assert_int_equal(own_walk(&own, &stack, ALL_REGISTERS)->end, STACK_CORRUPT);
    assert_int_equal(own.walk.depth, 1);
}

TEST(shuffled_stacks_end)
{
    descend(30);
    size_t words = (own_walk(&own, &stack, ALL_REGISTERS)->reach - stack.piece.address) / 8;
    unsigned seed = 1, cut = 0;
    for (int round = 0; round < 300; round++) {
        memmove(stack.bytes + rand_r(&seed) % words * 8, stack.bytes + rand_r(&seed) % words * 8,
                8);
        const struct walk *walk =
            own_walk(&own, &stack, round % 2 ? ALL_REGISTERS : ONLY_PC_AND_SP);
        assert_in_range(walk->depth, 1, words);
        cut += walk->end != STACK_ROOT;
    }
    assert_true(cut > 0);
}

TEST(anonymous_code_has_no_tables)
{
    descend(0);
    void *code = mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    stack.registers.value[REGISTER_PC] = (uintptr_t)code;
    const struct walk *walk = own_walk(&own, &stack, ALL_REGISTERS);
    assert_int_equal(walk->end, STACK_NO_UNWIND_INFO);
    assert_string_equal(walk->frames[0].image->path, "[anon]");
    assert_int_equal(walk->frames[0].image->inner_pid, getpid());
    assert_int_equal(walk->frames[0].address, (uintptr_t)code);
    munmap(code, 4096);
}

TEST(a_pc_outside_any_mapping_is_still_a_frame)
{
    descend(0);
    stack.registers.value[REGISTER_PC] = 0x1234;
    const struct walk *walk = own_walk(&own, &stack, ALL_REGISTERS);
    assert_int_equal(walk->end, STACK_CODE_CHANGED);
    assert_int_equal(walk->depth, 1);
    assert_null(walk->frames[0].image);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_libgcc_cold_and_warm),
        cmocka_unit_test(reach_is_just_enough),
        cmocka_unit_test(deep_stack_is_cut_at_the_limit),
        cmocka_unit_test(goes_through_a_signal_frame),
        cmocka_unit_test(a_zeroed_stack_has_no_root),
        cmocka_unit_test(a_function_pointer_is_no_return_address),
        cmocka_unit_test(shuffled_stacks_end),
        cmocka_unit_test(anonymous_code_has_no_tables),
        cmocka_unit_test(a_pc_outside_any_mapping_is_still_a_frame),
    };
    own_unwinder_init(&own);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    own_unwinder_deinit(&own);
    return failures;
}
