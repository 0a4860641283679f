#include "sampler/arch/arch.h"
#include "tests/unit/support/unit.h"

#include <elf.h>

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

TEST(a_loop_that_only_tests_a_flag_spins_without_the_hint)
{
    /* 0: mov 0x10(%rip),%eax; 6: test %eax,%eax; 8: je 0; 10: ret */
    static const char flag[] = "\x8b\x05\x10\0\0\0\x85\xc0\x74\xf6\xc3";
    assert_true(SPINS(flag, 0));
    assert_true(SPINS(flag, 8));
    assert_false(SPINS(flag, 10));
    /* Unoptimized. 0: mov -8(%rbp),%rax; 4: mov (%rax),%eax; 6: test %eax,%eax; 8: jne 0 */
    assert_true(SPINS("\x48\x8b\x45\xf8\x8b\x00\x85\xc0\x75\xf6", 4));
}

TEST(a_loop_that_may_get_on_is_no_spin_on_a_flag)
{
    /* 0: mov (%rax),%rax; 3: test %rax,%rax; 6: jne 0 */
    assert_false(SPINS("\x48\x8b\x00\x48\x85\xc0\x75\xf8", 3));
    /* 0: mov (%rdi),%rax; 3: mov (%rax),%rdi; 6: test %rdi,%rdi; 9: jne 0 */
    assert_false(SPINS("\x48\x8b\x07\x48\x8b\x38\x48\x85\xff\x75\xf5", 3));
    /* 0: inc %ecx; 2: cmpl $0,(%rdi); 5: je 0 */
    assert_false(SPINS("\xff\xc1\x83\x3f\x00\x74\xf9", 2));
    /* 0: cmpl $0,(%rdi); 3: jne 14; 5: cmpl $0,(%rsi); 8: je 0; 10: incl (%rdx); 12: jmp 0 */
    assert_false(SPINS("\x83\x3f\x00\x75\x09\x83\x3e\x00\x74\xf6\xff\x02\xeb\xf2\xc3", 5));
    assert_false(SPINS("\xeb\xfe", 0));
}

#define WAITS(bytes, pc, ax)                                                               \
    arch.waits_in_loop((struct code){(const uint8_t *)(bytes), sizeof(bytes) - 1, 0x1000}, \
                       0x1000 + (pc), &(struct registers){.value = {ax}, .known = 1})

TEST(a_loop_that_tries_for_a_lock_waits_unless_it_has_won)
{
    /* 0: mov %edx,%eax; 2: xchg %al,(%rdi); 4: test %al,%al; 6: jne 0; 8: ret */
    static const char exchange[] = "\x89\xd0\x86\x07\x84\xc0\x75\xf8\xc3";
    assert_true(WAITS(exchange, 2, 1));
    assert_true(WAITS(exchange, 4, 1));
    assert_false(WAITS(exchange, 4, 0));
    assert_false(WAITS(exchange, 8, 1));
    /* 0: xor %eax,%eax; 2: lock cmpxchg %edx,(%rdi); 6: jne 0 */
    assert_true(WAITS("\x31\xc0\xf0\x0f\xb1\x17\x75\xf8", 6, 1));
    assert_false(WAITS("\x31\xc0\xf0\x0f\xb1\x17\x75\xf8", 6, 0));
    /* 0: mov 4(%rdi),%eax; 3: cmp %eax,%edx; 5: jne 0 */
    assert_true(WAITS("\x8b\x47\x04\x39\xc2\x75\xf9", 3, 0));
}

TEST(a_loop_that_moves_on_does_not_wait)
{
    /* 0: mov (%rax),%rax; 3: test %rax,%rax; 6: jne 0 */
    assert_false(WAITS("\x48\x8b\x00\x48\x85\xc0\x75\xf8", 3, 1));
    /* 0: inc %ecx; 2: cmp %al,(%rdi,%rcx); 5: jne 0 */
    assert_false(WAITS("\xff\xc1\x38\x04\x0f\x75\xf9", 5, 1));
    /* 0: add %eax,(%rdi); 2: dec %eax; 4: jne 0 */
    assert_false(WAITS("\x01\x07\xff\xc8\x75\xfa", 2, 1));
    /* 0: lea 1(%rax),%edx; 3: lock cmpxchg %edx,(%rdi); 7: jne 0 */
    assert_false(WAITS("\x8d\x50\x01\xf0\x0f\xb1\x17\x75\xf7", 7, 1));
    assert_false(WAITS("\x86", 0, 1));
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
        cmocka_unit_test(a_loop_that_only_tests_a_flag_spins_without_the_hint),
        cmocka_unit_test(a_loop_that_may_get_on_is_no_spin_on_a_flag),
        cmocka_unit_test(a_loop_that_tries_for_a_lock_waits_unless_it_has_won),
        cmocka_unit_test(a_loop_that_moves_on_does_not_wait),
        cmocka_unit_test(nothing_outside_the_code_is_read),
    };
    arch_select(arch_find(EM_X86_64));
    return cmocka_run_group_tests(tests, NULL, NULL);
}
