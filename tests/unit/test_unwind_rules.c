/* Hand-made stacks under hand-written unwind tables, both unusual and hostile. */
#include "base/digest.h"
#include "sampler/arch/arch.h"
#include "sampler/unwind/dwarf/stepper.h"
#include "sampler/unwind/rule.h"
#include "tests/unit/support/own_stack.h"
#include "tests/unit/support/unit.h"

#include <gnu/libc-version.h>
#include <string.h>

#define FUNCTION(name, directives) ".cfi_startproc\n" directives "\n" #name ": nop; .cfi_endproc\n"

/* None of this is ever run. */
/* clang-format off */
__asm__(".pushsection .text\n"
        ".cfi_startproc; .cfi_undefined rip; call *%rax; in_root: nop; .cfi_endproc\n"
        /* CFA = rsp + r9 * 8 + 8, as in OpenSSL */
        FUNCTION(indexed, ".cfi_escape 0x0f, 9, 0x77, 8, 0x79, 0, 0x38, 0x1e, 0x22, 0x30, 0x22")
        /* CFA = *(rbp - 8), as where gcc realigns the stack */
        FUNCTION(realigned, ".cfi_escape 0x0f, 3, 0x76, 0x78, 0x06")
        FUNCTION(in_vfork, ".cfi_def_cfa_offset 0; .cfi_register rip, rdi")
        FUNCTION(in_longjmp, ".cfi_def_cfa rdi, 0; .cfi_register rsp, r8; .cfi_register rip, rdx")
        FUNCTION(saves_vector, ".cfi_offset xmm6, -32")
        /* DW_OP_skip -3 */
        FUNCTION(endless, ".cfi_escape 0x0f, 3, 0x2f, 0xfd, 0xff")
        /* INT64_MIN / -1 */
        FUNCTION(overflowing,
                 ".cfi_escape 0x0f, 12, 0x0e, 0, 0, 0, 0, 0, 0, 0, 0x80, 0x09, 0xff, 0x1b")
        /* DW_OP_plus with nothing to add */
        FUNCTION(underflowing, ".cfi_escape 0x0f, 3, 0x22, 0x22, 0x22")
        "stub: jmp *0(%rip)\n"
        ".popsection");
/* clang-format on */
extern const char in_root[], indexed[], realigned[], in_vfork[], in_longjmp[], saves_vector[],
    endless[], overflowing[], underflowing[], stub[];

enum {
    SP = 0x7000000,
    RDX = 1,
    RDI = 5,
    R8 = 8,
    R9 = 9
};

static struct own_stack stack;
static struct own_unwinder own;

static void put(unsigned slot, uint64_t word)
{
    memcpy(stack.bytes + slot * sizeof word, &word, sizeof word);
}

static void begin_at(const char *pc)
{
    memset(&stack, 0, sizeof stack);
    stack.piece = (struct stack_piece){SP, 256, stack.bytes};
    registers_set(&stack.registers, REGISTER_PC, (uintptr_t)pc);
    registers_set(&stack.registers, REGISTER_SP, SP);
}

static void assert_walk(enum stack_end end, uint32_t depth)
{
    const struct walk *walk = own_walk(&own, &stack, ALL_REGISTERS);
    assert_int_equal(walk->end, end);
    assert_int_equal(walk->depth, depth);
}

TEST(a_rule_that_is_no_sum_goes_through_libunwind)
{
    for (unsigned slot = 3; slot < 6; slot++) {
        begin_at(indexed);
        put(slot, (uintptr_t)in_root);
        assert_walk(STACK_UNKNOWN_REGISTER, 1);
        registers_set(&stack.registers, R9, slot);
        assert_walk(STACK_ROOT, 2);
    }
}

TEST(a_saved_stack_pointer_is_followed)
{
    begin_at(realigned);
    registers_set(&stack.registers, REGISTER_FP, SP + 16);
    put(1, SP + 80);
    put(9, (uintptr_t)in_root);
    assert_walk(STACK_ROOT, 2);
    put(1, SP + 8000);
    assert_walk(STACK_COPY_SHORT, 1);
    assert_int_equal(own.walk.reach, SP + 8000 - 8);
}

TEST(a_return_address_can_be_in_a_register)
{
    begin_at(in_vfork);
    assert_walk(STACK_UNKNOWN_REGISTER, 1);
    registers_set(&stack.registers, RDI, (uintptr_t)in_root);
    assert_walk(STACK_ROOT, 2);
}

TEST(a_rule_for_the_stack_pointer_overrides_the_cfa)
{
    begin_at(in_longjmp);
    registers_set(&stack.registers, RDI, SP + 64);
    registers_set(&stack.registers, RDX, (uintptr_t)in_root);
    assert_walk(STACK_UNKNOWN_REGISTER, 1);
    registers_set(&stack.registers, R8, SP + 128);
    assert_walk(STACK_ROOT, 2);
}

TEST(rules_for_vector_registers_are_ignored)
{
    begin_at(saves_vector);
    put(0, (uintptr_t)in_root);
    assert_walk(STACK_ROOT, 2);
}

TEST(a_plt_stub_needs_no_tables)
{
    begin_at(stub);
    put(0, (uintptr_t)in_root);
    assert_walk(STACK_ROOT, 2);
}

TEST(hostile_expressions_end_the_walk)
{
    const char *const functions[] = {endless, overflowing, underflowing};
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        begin_at(functions[i]);
        assert_walk(STACK_NO_UNWIND_INFO, 1);
    }
}

static bool read_digest(void *context, uint64_t address, uint64_t *word)
{
    (void)context;
    *word = digest_word(DIGEST_START, address) | UINT64_C(1) << 40;
    return true;
}

static void assert_as_libunwind(struct stepper *stepper, const struct row *row)
{
    uint64_t values[REGISTER_SCRATCH + 1];
    struct registers callee = {0}, caller;
    for (unsigned number = 0; number < arch.register_count; number++)
        registers_set(&callee, number, values[number] = SP * (UINT64_C(1) + number));
    assert_int_equal(stepper_step(stepper, &callee, (struct memory){read_digest, NULL}, &caller),
                     STEP_DONE);
    for (const struct recovery *step = row->recoveries; step < row->recoveries + row->count;
         step++) {
        uint64_t value = values[step->base] + step->offset;
        if (step->load)
            read_digest(NULL, value, &value);
        if (step->target == REGISTER_SCRATCH)
            values[REGISTER_SCRATCH] = value;
        else
            assert_int_equal(caller.value[step->target], value);
    }
    for (unsigned number = 0; number < arch.register_count; number++)
        if (row->unchanged & REGISTER_BIT(number))
            assert_int_equal(caller.value[number], callee.value[number]);
}

TEST(libdw_and_libunwind_agree_all_over_the_c_library)
{
    struct placement libc;
    assert_int_equal(space_find(own.space, (uintptr_t)gnu_get_libc_version, &libc), FOUND_CODE);
    struct stepper *stepper = stepper_create();
    unsigned kinds[ROW_COMPLEX + 1] = {0};
    for (uint64_t address = libc.start - libc.bias; address < libc.end - libc.bias; address += 37) {
        struct fde fde;
        struct row row;
        if (!cfi_find(&libc.cached->cfi, &libc.cached->image, address, &fde))
            continue;
        enum row_kind kind = row_read(&fde, address, &row);
        kinds[kind]++;
        if (kind == ROW_SIMPLE && stepper_load(stepper, &fde, address))
            assert_as_libunwind(stepper, &row);
    }
    stepper_destroy(stepper);
    assert_true(kinds[ROW_SIMPLE] > 100 * (1 + kinds[ROW_COMPLEX] + kinds[ROW_INVALID]));
}

#define CODE(text) ((struct code){(const uint8_t *)(text), sizeof(text) - 1, 0x1000})

static struct call last_call(struct code code)
{
    return arch.call_before(code, code.address + code.size);
}

TEST(calls_and_stubs_are_recognised)
{
    assert_int_equal(last_call(CODE("\xe8\x10\0\0\0")).address, 0x1015);
    assert_int_equal(last_call(CODE("\xff\x15\x10\0\0\0")).kind, CALL_SLOT);
    assert_int_equal(last_call(CODE("\x41\xff\x54\x24\x08")).kind, CALL_INDIRECT);
    assert_int_equal(last_call(CODE("\x48\x89\xe8\x31\xff\xff\xd0")).kind, CALL_INDIRECT);
    assert_int_equal(last_call(CODE("\x48\x89\xe5")).kind, CALL_NONE);
    assert_int_equal(arch.stub_slot(CODE("\xf3\x0f\x1e\xfa\xf2\xff\x25\x10\0\0\0"), 0x1000),
                     0x101b);
    assert_int_equal(arch.stub_slot(CODE("\xff\x25\x10"), 0x1000), 0);
}

TEST(every_instruction_that_clone_leaves_without_tables_is_known)
{
    /* mov $435, %eax; syscall; test %rax, %rax; jl; jz; ret; xor %ebp, %ebp */
    static const char bytes[] = "\xb8\xb3\x01\0\0\x0f\x05\x48\x85\xc0\x7c\x18\x74\x01\xc3\x31\xed";
    struct code code = {(const uint8_t *)bytes, sizeof bytes - 1, 0x1000};
    for (unsigned at = 0; at < code.size; at++)
        assert_int_equal(arch.is_clone_return(code, code.address + at),
                         at == 5 || at == 7 || at == 10 || at == 12 || at == 14);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_instruction_that_clone_leaves_without_tables_is_known),
        cmocka_unit_test(a_rule_that_is_no_sum_goes_through_libunwind),
        cmocka_unit_test(a_saved_stack_pointer_is_followed),
        cmocka_unit_test(a_return_address_can_be_in_a_register),
        cmocka_unit_test(a_rule_for_the_stack_pointer_overrides_the_cfa),
        cmocka_unit_test(rules_for_vector_registers_are_ignored),
        cmocka_unit_test(a_plt_stub_needs_no_tables),
        cmocka_unit_test(hostile_expressions_end_the_walk),
        cmocka_unit_test(libdw_and_libunwind_agree_all_over_the_c_library),
        cmocka_unit_test(calls_and_stubs_are_recognised),
    };
    own_unwinder_init(&own);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    own_unwinder_deinit(&own);
    return failures;
}
