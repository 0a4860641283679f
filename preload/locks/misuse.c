#include "preload/locks/misuse.h"

/* In an order's key. */
enum {
    HELD_READING = 1 << 0,
    TAKEN_READING = 1 << 1,
};

static uint32_t id_of(const struct held_lock *held)
{
    return (uint32_t)(held->lock - this_process.table->locks.items);
}

/* One item stands for all the locks that are misused by the same stacks. */
static void note(struct table_misuse *draft)
{
    struct lock_table *table = this_process.table;
    draft->key = KEY(digest_bytes(DIGEST_START, draft->stacks, sizeof draft->stacks), draft->kind);
    uint32_t id = set_find(SET(table->misuses), draft->key);
    if (!id && (id = set_take(SET(table->misuses), draft->key))) {
        *SET_ITEM(table->misuses, id) = *draft;
        id = set_publish(SET(table->misuses), id, 0);
    }
    ADD(SET_ITEM(table->misuses, id)->times, 1);
}

void misuse_note_unlock(enum misuse_kind kind, uint32_t lock, const struct table_lock *owner,
                        uint32_t stack)
{
    note(&(struct table_misuse){.kind = kind,
                                .locks = {lock},
                                .stacks = {owner ? owner->owner_stack : 0, stack},
                                .tids = {owner ? owner->owner_tid : 0, this_thread.tid}});
}

/* The older of the two comes first, whichever thread finds them. */
static void note_inversion(const struct table_order *one, const struct table_order *other)
{
    const struct table_order *first = one < other ? one : other, *last = one < other ? other : one;
    note(&(struct table_misuse){
        .kind = MISUSE_ORDER,
        .locks = {first->key.first >> 32, (uint32_t)first->key.first},
        .stacks = {first->held_stack, first->taken_stack, last->held_stack, last->taken_stack},
        .tids = {first->tid, last->tid}});
}

/* Readers do not wait for readers, and two threads cannot both be under one guard. */
static void find_reverse(const struct table_order *order)
{
    struct lock_table *table = this_process.table;
    uint64_t pair = order->key.first, modes = order->key.second;
    for (uint64_t other = 0; other <= (HELD_READING | TAKEN_READING); other++) {
        if ((modes & HELD_READING && other & TAKEN_READING) ||
            (modes & TAKEN_READING && other & HELD_READING))
            continue;
        uint32_t id = set_find(SET(table->orders), KEY(pair << 32 | pair >> 32, other));
        const struct table_order *reverse = SET_ITEM(table->orders, id);
        uint32_t guard = __atomic_load_n(&reverse->guard, __ATOMIC_SEQ_CST);
        if (id && (!guard || guard != LOAD(order->guard)))
            note_inversion(order, reverse);
    }
}

/* The lock `wanted` if the thread holds it alone and apart from `held`; with 0, the first such. */
static uint32_t find_guard(const struct held_lock *held, uint32_t wanted)
{
    for (uint32_t left = this_thread.holding; left; left &= left - 1) {
        const struct held_lock *other = &this_thread.held[__builtin_ctz(left)];
        if (other != held && other->address && other->lock && !other->reading &&
            (!wanted || id_of(other) == wanted))
            return id_of(other);
    }
    return 0;
}

static void note_order(const struct held_lock *held, uint32_t lock, uint32_t stack, bool reading)
{
    struct lock_table *table = this_process.table;
    struct set_key key = KEY((uint64_t)id_of(held) << 32 | lock,
                             (held->reading ? HELD_READING : 0) | (reading ? TAKEN_READING : 0));
    uint32_t id = set_find(SET(table->orders), key);
    struct table_order *order = SET_ITEM(table->orders, id);
    if (id) {
        uint32_t guard = LOAD(order->guard);
        if (!guard || find_guard(held, guard))
            return;
        order->held_stack = held->stack;
        order->taken_stack = stack;
        order->tid = this_thread.tid;
        __atomic_store_n(&order->guard, 0, __ATOMIC_SEQ_CST);
    } else if ((id = set_take(SET(table->orders), key))) {
        *SET_ITEM(table->orders, id) =
            (struct table_order){key, held->stack, stack, this_thread.tid, find_guard(held, 0)};
        id = set_publish(SET(table->orders), id, 0);
    }
    if (id)
        find_reverse(SET_ITEM(table->orders, id));
    else
        process_note_gap(TABLE_GAP_ORDERS);
}

void misuse_check_order(uint32_t lock, uint32_t stack, bool reading)
{
    for (uint32_t left = this_thread.holding; left; left &= left - 1) {
        const struct held_lock *held = &this_thread.held[__builtin_ctz(left)];
        if (held->address && held->lock && still_holds(held))
            note_order(held, lock, stack, reading);
    }
}
