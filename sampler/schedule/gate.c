#include "sampler/schedule/gate.h"

#include <assert.h>

#define WORKERS UINT64_C(0xffff)
#define OPEN (UINT64_C(1) << 16)
#define SHOT (UINT64_C(1) << 17)

static uint64_t word_of(struct gate_state state)
{
    return state.shot * SHOT + state.open * OPEN + state.workers;
}

struct gate_state gate_read(const struct gate *gate)
{
    uint64_t word = gate->word;
    return (struct gate_state){word / SHOT, word & OPEN, word & WORKERS};
}

void gate_number_next_shot(struct gate *gate)
{
    __attribute__((unused)) uint64_t before = atomic_fetch_add(&gate->word, SHOT);
    assert(!(before & (OPEN | WORKERS)));
}

void gate_open(struct gate *gate)
{
    __attribute__((unused)) uint64_t before = atomic_fetch_or(&gate->word, OPEN);
    assert(!(before & (OPEN | WORKERS)));
}

bool gate_enter(struct gate *gate, struct gate_state seen)
{
    uint64_t word = word_of(seen);
    return seen.open && atomic_compare_exchange_strong(&gate->word, &word, word + 1);
}

bool gate_cancel(struct gate *gate, struct gate_state seen)
{
    uint64_t word = word_of(seen);
    return seen.open && !seen.workers &&
           atomic_compare_exchange_strong(&gate->word, &word, word & ~OPEN);
}

bool gate_leave(struct gate *gate)
{
    uint64_t word = gate->word, after;
    do {
        assert((word & OPEN) && (word & WORKERS));
        after = (word & WORKERS) == 1 ? (word - 1) & ~OPEN : word - 1;
    } while (!atomic_compare_exchange_weak(&gate->word, &word, after));
    return !(after & OPEN);
}
