/* Walks that know only the PC and SP, against walks of the same stacks with real registers. */
#include "base/memory.h"
#include "tests/targets/unwind/shapes.h"
#include "tests/unit/support/own_stack.h"
#include "tests/unit/support/unit.h"

#include <alloca.h>
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum verdict {
    RIGHT,
    CUT,
    WRONG,
    VERDICT_COUNT
};

static struct own_stack stack;
static struct own_unwinder informed, blind; /* the second never sees a real register */
static struct tour tour;
static unsigned tally[2][SHAPE_COUNT][VERDICT_COUNT];
static struct walk inferred;

static enum verdict judge(const struct walk *walk, const struct walk *truth)
{
    for (uint32_t i = 0; i < walk->depth; i++)
        if (i == truth->depth || walk->frames[i].address != truth->frames[i].address)
            return WRONG;
    if (walk->end != STACK_ROOT)
        return CUT;
    assert_true(walk->frames[0].flags & LOCATION_INFERRED);
    return walk->depth == truth->depth ? RIGHT : WRONG;
}

/* Makes the copy begin in the visitor's caller, as if that had made a system call itself. */
static __attribute__((noinline)) void visit(void)
{
    const uint64_t *frame = __builtin_frame_address(0);
    own_stack_capture(&stack);
    stack.registers.value[REGISTER_FP] = frame[0];
    stack.registers.value[REGISTER_PC] = frame[1];
    stack.registers.value[REGISTER_SP] = (uintptr_t)&frame[2];
    inferred = *own_walk(&informed, &stack, ONLY_PC_AND_SP);
    const struct walk *truth = own_walk(&informed, &stack, ONLY_PC_AND_SP | 1 << REGISTER_FP);
    assert_int_equal(truth->end, STACK_ROOT);
    tally[0][tour.shape][judge(own_walk(&blind, &stack, ONLY_PC_AND_SP), truth)]++;
    tally[1][tour.shape][judge(&inferred, truth)]++;
}

enum {
    STACK_ALIGNMENT = 16,
    LARGEST_ALIGNMENT = 64 /* of the shapes */
};

/* Which aligned frames are ambiguous depends on where the stack begins, which is random. */
static __attribute__((noinline)) void take_shifted(void (*take)(struct tour *), long rounds,
                                                   size_t shift)
{
    __asm__ volatile("" : : "r"(alloca(shift + 1)) : "memory");
    tour = (struct tour){.seed = 1, .visit = visit};
    for (; rounds > 0; rounds--)
        take(&tour);
}

static void check_build(void **state)
{
    const char *rounds = getenv("INFER_ROUNDS");
    AUTO_FREE char *path = xasprintf("%s/shapes_%s.so", BUILT_DIR, (const char *)*state);
    if (access(path, F_OK) != 0 && !getenv("CI"))
        skip(); /* that compiler is not installed */
    void *library = dlopen(path, RTLD_NOW);
    assert_non_null(library);
    void (*take)(struct tour *) = dlsym(library, "take_tour");
    memset(tally, 0, sizeof tally);
    for (size_t shift = 0; shift < LARGEST_ALIGNMENT; shift += STACK_ALIGNMENT)
        take_shifted(take, rounds ? strtol(rounds, NULL, 10) : 500, shift);
    static const char *const names[] = {"fixed", "aligned", "alloca"};
    for (int shape = 0; shape < SHAPE_COUNT; shape++) {
        const unsigned *unseen = tally[0][shape], *seen = tally[1][shape];
        print_message("%-8s right/cut/wrong: %u/%u/%u from the code, %u/%u/%u with learning\n",
                      names[shape], unseen[RIGHT], unseen[CUT], unseen[WRONG], seen[RIGHT],
                      seen[CUT], seen[WRONG]);
    }
    for (int shape = 0; shape < SHAPE_COUNT; shape++)
        assert_int_equal(tally[0][shape][WRONG] + tally[1][shape][WRONG], 0);
    assert_int_equal(tally[0][SHAPE_FIXED][CUT], 0);
    /* The hardest build gets 35% of the aligned frames, and all get 27% of the variable ones. */
    const unsigned *aligned = tally[0][SHAPE_ALIGNED], *variable = tally[1][SHAPE_VARIABLE];
    assert_true(tally[0][SHAPE_FIXED][RIGHT] > aligned[RIGHT] + aligned[CUT]);
    assert_true(100 * aligned[RIGHT] > 33 * (aligned[RIGHT] + aligned[CUT]));
    assert_true(100 * variable[RIGHT] > 25 * (variable[RIGHT] + variable[CUT]));
}

#define BUILD(build)                                                        \
    {                                                                       \
        .name = (build), .test_func = check_build, .initial_state = (build) \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        BUILD("gcc_O0"),   BUILD("gcc_O2"),   BUILD("gcc_hardened"),
        BUILD("clang_O0"), BUILD("clang_O2"), BUILD("clang_hardened"),
    };
    own_unwinder_init(&informed);
    own_unwinder_init(&blind);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    own_unwinder_deinit(&informed);
    own_unwinder_deinit(&blind);
    return failures;
}
