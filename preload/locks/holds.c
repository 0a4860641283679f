#include "preload/locks/holds.h"

#include "preload/locks/layout.h"

static inline void raise_to(int64_t *longest, int64_t ns)
{
    for (int64_t seen = LOAD(*longest); ns > seen && !EXCHANGE_IF(*longest, seen, ns);)
        continue;
}

/*
 * The count that a lock and a stack last had, by their hash. The table's own indexes are spread
 * over megabytes, and in a large program each look at one misses the TLB.
 */
#define HINT_BITS 12
static uint32_t hints[1 << HINT_BITS];

static bool follow_hint(struct access *access, enum counted_kind kind, uint32_t hint)
{
    struct lock_table *table = this_process.table;
    struct table_count *count = SET_ITEM(table->counts, hint);
    struct table_lock *lock = SET_ITEM(table->locks, count->key.first);
    struct set_key key = registry_key(access->address, kind, this_thread.process_serial);
    if (count->key.second != ((uint64_t)access->stack << 1 | (access->flags & ACCESS_READING)) ||
        lock->key.first != key.first || lock->key.second != key.second ||
        LOAD(lock->flags) & TABLE_LOCK_DESTROYED)
        return false;
    access->lock = lock;
    access->users = &lock->users;
    access->count = count;
    return true;
}

/* A signal handler may use the same entry meanwhile, so its tag is set last and read last. */
void access_look_up(struct access *access, enum counted_kind kind, struct recent_use *recent,
                    uint64_t tag)
{
    struct lock_table *table = this_process.table;
    uint32_t *hint = &hints[digest_word((uintptr_t)access->address, tag << 24) >> (64 - HINT_BITS)];
    if (!follow_hint(access, kind, LOAD(*hint))) {
        struct known_lock known = registry_peek(access->address, kind);
        if (!known.id)
            known = registry_find_slowly(&(struct lock_sighting){
                access->address, kind, access->stack, may_be_shared(access->address, kind)});
        access->lock = known.grouped ? NULL : SET_ITEM(table->locks, known.id);
        access->users = known.users;
        access->count = registry_count(known.id, access->stack, access->flags & ACCESS_READING);
        STORE(*hint, (uint32_t)(access->count - table->counts.items));
    }
    access->alone = access->lock && access->count != table->counts.items;
    STORE(recent->tag, 0);
    *recent = (struct recent_use){0, access->lock, access->count, 0};
    STORE(recent->tag, access->alone ? tag : 0);
}

void access_check_order(const struct access *access, struct recent_use *recent)
{
    uint32_t holding = this_thread.holding, bit;
    const struct held_lock *first = &this_thread.held[__builtin_ctz(holding)];
    if (!access->lock || holds_find(access->address, &bit))
        return;
    misuse_check_order((uint32_t)(access->lock - this_process.table->locks.items), access->stack,
                       access->flags & ACCESS_READING);
    if (holding == 1 && first->address && still_holds(first) && recent->lock == access->lock)
        recent->checked_under = (uintptr_t)first->lock + first->reading;
}

void figures_add_wait(struct lock_figures *figures, int64_t since_ns)
{
    int64_t ns = timer_now() - since_ns;
    ADD(figures->waits, 1);
    ADD(figures->wait_ns, ns);
    raise_to(&figures->longest_wait_ns, ns);
}

void figures_add_contention(struct lock_figures *figures, int64_t since_ns)
{
    figures_add_wait(figures, since_ns);
    ADD(figures->contended, 1);
}

void figures_add_timeout(struct lock_figures *figures, int64_t since_ns)
{
    figures_add_wait(figures, since_ns);
    ADD(figures->timeouts, 1);
}

void holds_add_lap(struct table_count *count, bool alone, struct lap lap)
{
    struct lock_figures *figures = &count->figures;
    RAISE(alone, count->coarse_hold_ns, lap.coarse_ns);
    if (!lap.weight)
        return;
    RAISE(alone, figures->timed_holds, 1);
    RAISE(alone, figures->estimated_holds, lap.weight - 1);
    RAISE(alone, figures->hold_ns, lap.weighted_ns);
    raise_to(&figures->longest_hold_ns, lap.ns);
}

struct held_lock *holds_make_room(void)
{
    for (struct held_lock *held = this_thread.held; held < this_thread.held + LOCKS_HELD; held++) {
        if (held->address && !still_holds(held)) {
            STORE(held->address, NULL);
            return held;
        }
    }
    this_thread.has_untracked = true;
    process_note_gap(TABLE_GAP_DEPTH);
    return NULL;
}

/* A lock that nobody was seen to take may have been taken behind the library's back. */
void holds_release_stray(const void *address, enum counted_kind kind, struct caller caller)
{
    struct known_lock known = registry_peek(address, kind);
    if (!known.id)
        return;
    uint32_t owner = LOAD(known.users->owner);
    if (owner && owner != this_thread.serial)
        misuse_note_unlock(MISUSE_NOT_OWNER, known.id,
                           SET_ITEM(this_process.table->locks, known.id), stacks_identify(&caller));
    else if (!owner && !this_thread.has_untracked && LOAD(known.users->count))
        misuse_note_unlock(MISUSE_NOT_OWNER, known.id, NULL, stacks_identify(&caller));
    else if (!owner && !this_thread.has_untracked && kind == COUNTED_MUTEX && this_process.glibc &&
             !mutex_is_taken(address))
        misuse_note_unlock(MISUSE_NOT_HELD, known.id, NULL, stacks_identify(&caller));
    if (owner == this_thread.serial || kind != COUNTED_MUTEX || !mutex_checks_owner(address))
        STORE(known.users->owner, 0);
}
