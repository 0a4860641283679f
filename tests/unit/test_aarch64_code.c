/* aarch64's machine code, on any host. Each comment is the source of the words beneath it. */
#include "sampler/arch/arch.h"
#include "tests/unit/support/unit.h"

#include <elf.h>

#define AT(index) (0x10000 + 4 * (index))
#define CODE(...)                                                                                  \
    (struct code)                                                                                  \
    {                                                                                              \
        (const uint8_t *)(const uint32_t[]){__VA_ARGS__}, sizeof((uint32_t[]){__VA_ARGS__}), AT(0) \
    }

static struct code code;
static struct registers registers;

static bool waits(unsigned index, uint64_t x0)
{
    registers_set(&registers, 0, x0);
    registers_set(&registers, REGISTER_PC, AT(index));
    return arch.waits_in_loop(code, AT(index), &registers);
}

TEST(a_hint_marks_its_loop_unless_it_orders_a_reading_of_the_clock)
{
    /* 1: isb; ldar w0, [x1]; cbnz w0, 1b; ret */
    code = CODE(0xd5033fdf, 0x88dffc20, 0x35ffffc0, 0xd65f03c0);
    for (unsigned index = 0; index < 3; index++)
        assert_true(arch.is_spin_wait(code, AT(index)));
    assert_false(arch.is_spin_wait(code, AT(3)));
    /* 1: isb; mrs x0, cntvct_el0; cmp x0, x1; b.lo 1b */
    code = CODE(0xd5033fdf, 0xd53be040, 0xeb01001f, 0x54ffffa3);
    for (unsigned index = 0; index < 4; index++)
        assert_false(arch.is_spin_wait(code, AT(index)));
}

TEST(a_loop_without_a_hint_waits_if_it_only_rereads)
{
    /* 1: adrp x0, 1b; ldr w0, [x0]; cmp w0, w2; b.ne 2f; add x3, x3, 1; cmp x3, x4; b.ne 1b; 2: ret
     */
    code = CODE(0x90000000, 0xb9400000, 0x6b02001f, 0x54000081, 0x91000463, 0xeb04007f, 0x54ffff41,
                0xd65f03c0);
    for (unsigned index = 0; index < 7; index++)
        assert_true(waits(index, 1));
    /* 1: ldr w0, [x19]; cbz w0, 2f; ldr w0, [x19]; cbnz w0, 1b; 2: ret */
    code = CODE(0xb9400260, 0x34000060, 0xb9400260, 0x35ffffa0, 0xd65f03c0);
    registers_set(&registers, 19, 0x5000);
    for (unsigned index = 0; index < 4; index++) {
        uint64_t lock = 0;
        assert_true(arch.spinlock_address(code, AT(index), &registers, &lock) && lock == 0x5000);
    }
}

TEST(a_loop_that_moves_on_does_not_wait)
{
    /* 1: ldr x0, [x0]; cbnz x0, 1b */
    code = CODE(0xf9400000, 0xb5ffffe0);
    assert_false(waits(0, 1));
    /* 1: ldrb w0, [x1], 1; cbnz w0, 1b */
    code = CODE(0x38401420, 0x35ffffe0);
    assert_false(waits(0, 1));
    /* 1: ldr w0, [x1, x2, lsl 2]; add x2, x2, 1; cbnz w0, 1b */
    code = CODE(0xb8627820, 0x91000442, 0x35ffffc0);
    assert_false(waits(0, 1));
    /* 1: ldr w0, [x1]; str w0, [x2]; cbnz w0, 1b */
    code = CODE(0xb9400020, 0xb9000040, 0x35ffffc0);
    assert_false(waits(0, 1));
    /* 1: mov w3, w0; add w2, w0, 1; casal w0, w2, [x1]; cmp w0, w3; b.ne 1b */
    code = CODE(0x2a0003e3, 0x11000402, 0x88e0fc22, 0x6b03001f, 0x54ffff81);
    assert_false(waits(3, 1));
    /* 1: ldaxr w0, [x1]; cbnz w0, 2f; stxr w3, w2, [x1]; cbnz w3, 1b; 2: ret */
    code = CODE(0x885ffc20, 0x35000060, 0x88037c22, 0x35ffffa3, 0xd65f03c0);
    assert_false(waits(0, 1));
}

TEST(an_outline_atomic_that_tries_for_a_lock_waits_unless_it_has_won)
{
    /* 1: mov x1, x19; mov w0, 1; bl 9f; cbnz w0, 1b; ret; 9: the start of an outline atomic; swpa
     * w0, w0, [x1]; ret */
    code = CODE(0xaa1303e1, 0x52800020, 0x94000003, 0x35ffffa0, 0xd65f03c0, 0xd503245f, 0x90000010,
                0x39400210, 0x34ffffb0, 0xb8a08020, 0xd65f03c0);
    assert_true(waits(3, 1));
    assert_false(waits(3, 0));
    registers_set(&registers, arch.return_column, AT(3));
    assert_true(waits(9, 1) && waits(10, 1));
    assert_false(waits(10, 0));
}

TEST(calls_and_stubs_give_their_slots)
{
    /* 1: bti c; adrp x16, 1b; ldr x17, [x16, 24]; add x16, x16, 24; br x17; bl 1b; blr x3 */
    code = CODE(0xd503245f, 0x90000010, 0xf9400e11, 0x91006210, 0xd61f0220, 0x97fffffb, 0xd63f0060);
    for (unsigned index = 0; index < 5; index++)
        assert_int_equal(arch.stub_slot(code, AT(index)), AT(0) + 24);
    assert_int_equal(arch.stub_slot(code, AT(5)), 0);
    assert_int_equal(arch.call_before(code, AT(5)).kind, CALL_NONE);
    assert_int_equal(arch.call_before(code, AT(6)).address, AT(0));
    assert_int_equal(arch.call_before(code, AT(7)).kind, CALL_INDIRECT);
    /* 1: adrp x19, 1b; ldr x19, [x19, 16]; mov w0, 1; blr x19; blr x19 */
    code = CODE(0x90000013, 0xf9400a73, 0x52800020, 0xd63f0260, 0xd63f0260);
    assert_int_equal(arch.call_before(code, AT(5)).address, AT(0) + 16);
}

TEST(a_prologue_gives_the_distance_to_the_frame_record)
{
    /* 1: sub sp, sp, 64; stp x29, x30, [sp, 32]; add x29, sp, 32; sub sp, sp, 4096; bl 1b; ret */
    code = CODE(0xd10103ff, 0xa9027bfd, 0x910083fd, 0xd14007ff, 0x97fffffc, 0xd65f03c0);
    struct frame_span span = arch.frame_span(code, AT(5));
    assert_true(span.kind == SPAN_BOUNDED && span.least == 4128 && span.most == 4128);
    /* 1: stp x29, x30, [sp, -16]!; mov x29, sp; sub sp, sp, x0; bl 1b; ret */
    code = CODE(0xa9bf7bfd, 0x910003fd, 0xcb2063ff, 0x97fffffd, 0xd65f03c0);
    assert_int_equal(arch.frame_span(code, AT(4)).kind, SPAN_VARIABLE);
}

TEST(code_without_tables_shows_where_its_return_address_is)
{
    /* stp x29, x30, [sp, -48]!; mov x29, sp; blr x0; ldp x29, x30, [sp], 48; ret */
    code = CODE(0xa9bd7bfd, 0x910003fd, 0xd63f0000, 0xa8c37bfd, 0xd65f03c0);
    assert_int_equal(arch.frame_shape(code, AT(0)).kind, SHAPE_LINK);
    assert_int_equal(arch.frame_shape(code, AT(4)).kind, SHAPE_LINK);
    struct frame_shape shape = arch.frame_shape(code, AT(3));
    assert_true(shape.kind == SHAPE_FRAME_POINTER && shape.follows_call &&
                shape.above_record == 32);
}

TEST(trampolines_are_known_by_their_code)
{
    /* mov x8, 139; svc 0 */
    code = CODE(0xd2801168, 0xd4000001);
    assert_int_equal(arch.trampoline(code, AT(0)), TRAMPOLINE_SIGNAL);
    /* adr x1, 1f; str x1, [x0, 0x98]; ret; 1: mov x0, 0; bl 1b */
    code = CODE(0x10000061, 0xf9004c01, 0xd65f03c0, 0xd2800000, 0x97ffffff);
    assert_int_equal(arch.trampoline(code, AT(3)), TRAMPOLINE_FIBRE);
    assert_int_equal(arch.trampoline(code, AT(2)), TRAMPOLINE_NONE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_hint_marks_its_loop_unless_it_orders_a_reading_of_the_clock),
        cmocka_unit_test(a_loop_without_a_hint_waits_if_it_only_rereads),
        cmocka_unit_test(a_loop_that_moves_on_does_not_wait),
        cmocka_unit_test(an_outline_atomic_that_tries_for_a_lock_waits_unless_it_has_won),
        cmocka_unit_test(calls_and_stubs_give_their_slots),
        cmocka_unit_test(a_prologue_gives_the_distance_to_the_frame_record),
        cmocka_unit_test(code_without_tables_shows_where_its_return_address_is),
        cmocka_unit_test(trampolines_are_known_by_their_code),
    };
    arch_select(arch_find(EM_AARCH64));
    return cmocka_run_group_tests(tests, NULL, NULL);
}
