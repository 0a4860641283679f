#include "sampler/arch/arch.h"
#include "tests/unit/support/unit.h"

#define SPINS(bytes, pc)                                                                  \
    arch.is_spin_wait((struct code){(const uint8_t *)(bytes), sizeof(bytes) - 1, 0x1000}, \
                      0x1000 + (pc))

TEST(every_instruction_of_a_spin_loop_counts)
{
    /* 0: pause; 2: mov (%rdi),%eax; 4: test %eax,%eax; 6: je 0; 8: ret */
    static const char loop[] = "\xf3\x90\x8b\x07\x85\xc0\x74\xf8\xc3";
    for (int pc = 0; pc <= 6; pc += 2)
        assert_true(SPINS(loop, pc));
    assert_false(SPINS(loop, 8));
}

TEST(a_loop_may_be_closed_by_a_second_jump)
{
    /* 0: cmpl $0,0x10(%rip); 7: jne 13; 9: pause; 11: jmp 0; 13: ret */
    static const char loop[] = "\x83\x3d\x10\0\0\0\0\x75\x04\xf3\x90\xeb\xf3\xc3";
    assert_true(SPINS(loop, 0));
    assert_true(SPINS(loop, 7));
    assert_true(SPINS(loop, 11));
    assert_false(SPINS(loop, 13));
}

TEST(a_loop_that_also_computes_counts_only_after_the_pause)
{
    /* 0: addsd %xmm1,%xmm0; 4: pause; 6: jmp 0 */
    static const char loop[] = "\xf2\x0f\x58\xc1\xf3\x90\xeb\xf8";
    assert_false(SPINS(loop, 0));
    assert_true(SPINS(loop, 6));
}

TEST(the_same_bytes_across_two_instructions_do_not_count)
{
    /* mov %esi,%ebx, or movaps %xmm3,%xmm6; then nop; dec %ebx; jne to the dec */
    assert_false(SPINS("\x89\xf3\x90\xff\xcb\x75\xfc", 3));
    assert_false(SPINS("\x0f\x28\xf3\x90\xff\xcb\x75\xfc", 4));
}

TEST(nothing_outside_the_code_is_read)
{
    assert_false(SPINS("\xeb\x80", 0));
    assert_false(SPINS("\x0f\x84\0", 0));
    assert_false(SPINS("\x90", 7));
    assert_false(arch.is_spin_wait((struct code){0}, 0x1000));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_instruction_of_a_spin_loop_counts),
        cmocka_unit_test(a_loop_may_be_closed_by_a_second_jump),
        cmocka_unit_test(a_loop_that_also_computes_counts_only_after_the_pause),
        cmocka_unit_test(the_same_bytes_across_two_instructions_do_not_count),
        cmocka_unit_test(nothing_outside_the_code_is_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
