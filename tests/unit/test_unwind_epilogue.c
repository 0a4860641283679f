/*
 * Compares the frames that are read from instructions with those that a library's tables give.
 * Arguments name libraries to measure, in full, in place of a part of the C library.
 */
#include "sampler/arch/x86_64_decode.h"
#include "sampler/unwind/rule.h"
#include "tests/unit/support/own_stack.h"
#include "tests/unit/support/unit.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>

#ifdef __x86_64__

static struct own_unwinder own;

struct tally {
    unsigned right, unknown, wrong;
};

/* Only where the tables too count from the stack pointer. */
static void compare(struct cached_image *cached, uint64_t address, bool is_return,
                    struct tally *tally)
{
    const struct rule *rule = rule_find(cached, address, is_return);
    if (rule->kind != RULE_REPLAY || rule->needs_frame_pointer || rule->is_signal_frame)
        return;
    struct epilogue found;
    if (!arch.find_epilogue(image_code_at(&cached->image, address), address, is_return, &found)) {
        tally->unknown++;
        return;
    }
    bool right = true;
    for (const struct recovery *by = rule->recoveries; by < rule->recoveries + rule->count; by++) {
        if (by->target == REGISTER_SP)
            right &= by->offset == found.size;
        else if (found.saved & REGISTER_BIT(by->target))
            right &= by->offset == found.offsets[by->target];
    }
    ++*(right ? &tally->right : &tally->wrong);
    if (!right && getenv("STACKSHOT_LOG"))
        printf("wrong at %#jx\n", (uintmax_t)address);
}

static void compare_function(struct cached_image *cached, const struct fde *fde,
                             struct tally *leaves, struct tally *calls)
{
    struct code code = image_code_at(&cached->image, fde->start);
    struct instruction in;
    for (uint64_t at = fde->start; at < fde->end && x86_64_decode(code_from(code, at), &in);) {
        bool is_padding = in.opcode == 0x90 || in.opcode == TWO_BYTE + 0x1f || in.opcode == 0xcc;
        if (!is_padding && at % 8 == 0)
            compare(cached, at, false, leaves);
        at += in.length;
        if (in.opcode == 0xe8 || (in.opcode == 0xff && in.reg == 2))
            compare(cached, at, true, calls);
    }
}

static void measure(const char *library, uint64_t most_bytes, struct tally *leaves,
                    struct tally *calls)
{
    struct link_map *map = NULL;
    struct placement placement = {0};
    void *handle = dlopen(library, RTLD_LAZY);
    assert_true(handle && dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0);
    struct space *space = space_create(own.cache, LIVE_TARGET(getpid(), getpid()));
    assert_true(map && space_find_data(space, (uintptr_t)map->l_ld, &placement));
    struct cached_image *cached = placement.cached;
    uint64_t start = placement.start - placement.bias, size = placement.end - placement.start;
    struct fde fde;
    for (uint64_t at = start; at - start < size && at - start < most_bytes; at++) {
        if (cfi_find(&cached->cfi, &cached->image, at, &fde)) {
            compare_function(cached, &fde, leaves, calls);
            at = fde.end - 1;
            rules_trim(cached);
        }
    }
    space_destroy(space);
    printf("%s: right, unknown, wrong: %u %u %u at leaves; %u %u %u at calls\n", library,
           leaves->right, leaves->unknown, leaves->wrong, calls->right, calls->unknown,
           calls->wrong);
}

TEST(most_frames_are_found_and_hardly_any_is_wrong)
{
    struct tally tallies[2] = {{0}};
    measure("libc.so.6", 300000, &tallies[0], &tallies[1]);
    for (struct tally *tally = tallies; tally < tallies + 2; tally++) {
        assert_true(tally->right > 2 * tally->unknown);
        assert_true(tally->right > 200 * tally->wrong);
    }
}

static bool find(const char *bytes, size_t size, struct epilogue *epilogue)
{
    return arch.find_epilogue((struct code){(const uint8_t *)bytes, size, 0}, 0, true, epilogue);
}

#define FIND(bytes, epilogue) find(bytes, sizeof(bytes) - 1, epilogue)

TEST(the_function_after_a_call_that_never_returns_is_not_taken_for_the_rest)
{
    struct epilogue epilogue;
    /* call; push %rbx; pop %rbx; ret */
    assert_false(FIND("\xe8\0\0\0\0\x53\x5b\xc3", &epilogue));
    /* call; pop %rbx; ret */
    assert_true(FIND("\xe8\0\0\0\0\x5b\xc3", &epilogue));
    assert_int_equal(epilogue.size, 16);
    /* leave; ret */
    assert_false(FIND("\xc9\xc3", &epilogue));
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(most_frames_are_found_and_hardly_any_is_wrong),
        cmocka_unit_test(the_function_after_a_call_that_never_returns_is_not_taken_for_the_rest),
    };
    own_unwinder_init(&own);
    for (int i = 1; i < argc; i++)
        measure(argv[i], UINT64_MAX, &(struct tally){0}, &(struct tally){0});
    int failures = argc > 1 ? 0 : cmocka_run_group_tests(tests, NULL, NULL);
    own_unwinder_deinit(&own);
    return failures;
}

#else

int main(void)
{
    puts("SKIPPED: only x86-64 reads frames from epilogues");
}

#endif
