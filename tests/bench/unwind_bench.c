/* Times warm walks of one copied stack: ours, and libunwind's with its own rule cache. */
#include "base/clock.h"
#include "tests/targets/target.h"
#include "tests/unit/support/own_stack.h"

#include <libunwind-ptrace.h>
#include <string.h>

enum {
    FRAMES = 36,
    BURSTS = 15,
    WALKS = 200
};

static struct own_stack stack;
static struct own_unwinder own;
static unw_addr_space_t stock_space;
static void *stock_context;

static FRAME void descend(unsigned levels)
{
    if (levels)
        descend(levels - 1);
    else
        own_stack_capture(&stack);
    NO_TAIL_CALL();
}

/* Both read the same copy, so that only the unwinding differs. Tables are read in place. */
static int access_mem(unw_addr_space_t space, unw_word_t address, unw_word_t *word, int write,
                      void *context)
{
    (void)space, (void)write, (void)context;
    uint64_t offset = address - stack.piece.address;
    memcpy(word, offset < stack.piece.size ? stack.bytes + offset : (void *)address, sizeof *word);
    return 0;
}

static int access_reg(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value, int write,
                      void *context)
{
    (void)space, (void)write, (void)context;
    if (!registers_has(&stack.registers, number))
        return -UNW_EBADREG;
    *value = stack.registers.value[number];
    return 0;
}

static unsigned walk_stock(void)
{
    unw_cursor_t cursor;
    unsigned depth = 1;
    CHECK(unw_init_remote(&cursor, stock_space, stock_context) == 0);
    while (unw_step(&cursor) > 0)
        depth++;
    return depth;
}

static unsigned walk_warm(void)
{
    unwinder_walk(own.unwinder, own.space, &stack.registers, &stack.piece, 1, &own.walk);
    return own.walk.depth;
}

static unsigned walk_new_batch(void)
{
    return own_walk(&own, &stack, ALL_REGISTERS)->depth;
}

static unsigned walk_cold(void)
{
    own_unwinder_deinit(&own);
    own_unwinder_init(&own);
    return walk_new_batch();
}

static double best_microseconds(unsigned (*walk)(void))
{
    int64_t best = INT64_MAX;
    for (int burst = 0; burst < BURSTS; burst++) {
        int64_t start = clock_now();
        for (int i = 0; i < WALKS; i++)
            CHECK(walk() == FRAMES);
        int64_t spent = clock_now() - start;
        best = spent < best ? spent : best;
    }
    return (double)best / WALKS / MICROSECOND;
}

int main(void)
{
    own_unwinder_init(&own);
    descend(0);
    descend(FRAMES - walk_new_batch());

    unw_accessors_t accessors = _UPT_accessors;
    accessors.access_mem = access_mem;
    accessors.access_reg = access_reg;
    stock_space = unw_create_addr_space(&accessors, 0);
    stock_context = _UPT_create(getpid());
    unw_set_caching_policy(stock_space, UNW_CACHE_GLOBAL);

    double stock = best_microseconds(walk_stock), warm = best_microseconds(walk_warm);
    printf("a walk of %d frames, best of %d bursts\n", FRAMES, BURSTS);
    printf("libunwind, warm                %7.2f us\n", stock);
    printf("stackshot, warm                %7.2f us  %.0f times faster\n", warm, stock / warm);
    printf("  first in its batch           %7.2f us\n", best_microseconds(walk_new_batch));
    printf("  first ever, loading images   %7.2f us\n", best_microseconds(walk_cold));
    _UPT_destroy(stock_context);
    unw_destroy_addr_space(stock_space);
    own_unwinder_deinit(&own);
    return 0;
}
