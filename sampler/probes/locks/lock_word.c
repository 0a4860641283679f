#include "sampler/probes/locks/lock_word.h"

#include <errno.h>
#include <linux/futex.h>
#include <string.h>

#ifndef FUTEX_LOCK_PI2
#define FUTEX_LOCK_PI2 13
#endif

#define HIGHEST_TID (1 << 22) /* PID_MAX_LIMIT */
/* Below the upper half of any pointer, which is what a stdio lock has in that place. */
#define MOST_USERS 0x5000
#define CONTENDED 2
#define GOMP_CONTENDED UINT32_MAX
#define LAYOUT_SHIFT 8 /* in a tag */

/* The bits of a mutex's kind, as in glibc's nptl/pthreadP.h. */
enum {
    KIND_TYPE = 3,
    KIND_RECURSIVE = 1,
    KIND_ROBUST = 16,
    KIND_INHERIT = 32,
    KIND_SHARED = 128,
    KIND_ELISION = 256 | 512,
};

/* The 64-bit layouts of <bits/struct_mutex.h> and <bits/struct_rwlock.h>. */
struct glibc_mutex {
    uint32_t word, count;
    int32_t owner;
    uint32_t users, kind, spins;
    uint64_t robust_list[2];
};

struct glibc_rwlock {
    uint32_t readers, writers, phase_futex, writers_futex;
    uint64_t unused;
    int32_t writer;
    uint32_t shared;
    uint64_t elision, padding;
    uint32_t flags;
};

struct old_glibc_rwlock {
    uint32_t guard, readers, readers_futex, writers_futex, queued_readers, queued_writers;
    int32_t writer;
    uint32_t shared;
    uint64_t elision, padding;
    uint32_t flags;
};

/* As in musl's src/internal/pthread_impl.h. */
struct musl_mutex {
    uint32_t type, word, waiters, unused[2], count;
    uint64_t list[2]; /* of all that their thread owns */
};

static bool is_tid(int64_t number)
{
    return number > 0 && number <= HIGHEST_TID;
}

static bool names_its_owner(const struct glibc_mutex *mutex)
{
    uint32_t known = KIND_TYPE | KIND_ROBUST | KIND_INHERIT | KIND_SHARED | KIND_ELISION;
    if (!is_tid(mutex->owner) || !mutex->users || mutex->users > MOST_USERS ||
        (mutex->kind & ~known))
        return false;
    if (mutex->kind & (KIND_ROBUST | KIND_INHERIT))
        return (mutex->word & FUTEX_TID_MASK) == (uint32_t)mutex->owner;
    return (mutex->word == 1 || mutex->word == CONTENDED) &&
           ((mutex->kind & KIND_TYPE) == KIND_RECURSIVE) == (mutex->count > 0) &&
           !mutex->robust_list[0] && !mutex->robust_list[1];
}

static void decode_mutex(const uint8_t *bytes, struct lock_word *lock)
{
    struct glibc_mutex mutex;
    memcpy(&mutex, bytes, sizeof mutex);
    if ((mutex.word & FUTEX_TID_MASK) > HIGHEST_TID)
        lock->form = LOCK_OPAQUE;
    else if (names_its_owner(&mutex))
        lock->claimant = mutex.owner;
    lock->shareable = mutex.kind & (KIND_SHARED | KIND_ROBUST);
}

static void decode_rwlock(const uint8_t *bytes, struct lock_word *lock)
{
    enum {
        WRITE_HELD = LOCK_WRITE_PHASE | LOCK_WRITE_LOCKED,
        MOST_FLAGS = 2
    };
    struct glibc_rwlock rwlock = {0};
    memcpy(&rwlock, bytes, offsetof(struct glibc_rwlock, flags) + sizeof rwlock.flags);
    if (rwlock.readers >> LOCK_READER_SHIFT > HIGHEST_TID || rwlock.writers > HIGHEST_TID ||
        rwlock.phase_futex > 3 || rwlock.writers_futex > 3 || rwlock.unused || rwlock.shared > 1 ||
        rwlock.padding || rwlock.flags > MOST_FLAGS || (rwlock.writer && !is_tid(rwlock.writer)))
        lock->form = LOCK_OPAQUE;
    else if ((rwlock.readers & WRITE_HELD) == WRITE_HELD)
        lock->claimant = rwlock.writer;
    lock->shareable = rwlock.shared;
}

/* The word is made to read as a newer glibc's. */
static void decode_old_rwlock(const uint8_t *bytes, struct lock_word *lock)
{
    struct old_glibc_rwlock rwlock = {0};
    memcpy(&rwlock, bytes, offsetof(struct old_glibc_rwlock, flags) + sizeof rwlock.flags);
    if (rwlock.guard > CONTENDED || rwlock.readers > HIGHEST_TID ||
        rwlock.queued_readers > HIGHEST_TID || rwlock.queued_writers > HIGHEST_TID ||
        (rwlock.writer && (rwlock.readers || !is_tid(rwlock.writer))) ||
        (rwlock.shared & ~KIND_SHARED) || rwlock.elision > UINT8_MAX || rwlock.padding ||
        rwlock.flags > 1)
        lock->form = LOCK_OPAQUE;
    lock->word =
        rwlock.writer ? LOCK_WRITE_PHASE | LOCK_WRITE_LOCKED : rwlock.readers << LOCK_READER_SHIFT;
    lock->claimant = rwlock.writer;
    lock->shareable = rwlock.shared;
}

/* One of the default type keeps EBUSY in place of its owner. */
static void decode_musl_mutex(const uint8_t *bytes, struct lock_word *lock)
{
    enum {
        OWNED_TYPES = 15 /* recursive, checks errors, robust, inherits priority */
    };
    struct musl_mutex mutex;
    memcpy(&mutex, bytes, sizeof mutex);
    uint32_t owner = mutex.word & FUTEX_TID_MASK;
    bool owned = mutex.type & OWNED_TYPES;
    if ((mutex.type & ~(OWNED_TYPES | KIND_SHARED)) || mutex.unused[0] || mutex.unused[1] ||
        owner > HIGHEST_TID || (!owned && owner && owner != EBUSY))
        lock->form = LOCK_OPAQUE;
    else if (owned && mutex.list[0] && mutex.list[1])
        lock->claimant = (int32_t)owner;
    lock->word = mutex.word;
    lock->shareable = mutex.type & KIND_SHARED;
}

struct watched_range lock_word_range(uint64_t address, enum lock_form form)
{
    size_t size = form == LOCK_MUTEX    ? sizeof(struct glibc_mutex)
                  : form == LOCK_RWLOCK ? sizeof(struct glibc_rwlock)
                                        : sizeof(uint32_t);
    return (struct watched_range){address, size, form};
}

struct watched_range lock_word_range_of(const struct lock_word *lock)
{
    struct watched_range range = lock_word_range(lock->address, lock->form);
    range.tag |= lock->layout << LAYOUT_SHIFT;
    return range;
}

struct lock_word lock_word_decode(struct watched_range range, const uint8_t *bytes)
{
    struct lock_word lock = {.address = range.address,
                             .form = range.tag % (1U << LAYOUT_SHIFT),
                             .layout = range.tag >> LAYOUT_SHIFT};
    memcpy(&lock.word, bytes, sizeof lock.word);
    if (lock.form == LOCK_SPIN)
        lock.word = arch.decode_spinlock(lock.word);
    if (lock.layout == LAYOUT_MUSL)
        decode_musl_mutex(bytes, &lock);
    else if (lock.layout == LAYOUT_OLD_GLIBC)
        decode_old_rwlock(bytes, &lock);
    else if (lock.form == LOCK_MUTEX)
        decode_mutex(bytes, &lock);
    else if (lock.form == LOCK_RWLOCK)
        decode_rwlock(bytes, &lock);
    else if (lock.form == LOCK_SPIN ? (int32_t)lock.word > 1 || (int32_t)lock.word < -HIGHEST_TID
                                    : lock.word > CONTENDED && lock.word != GOMP_CONTENDED)
        lock.form = LOCK_OPAQUE;
    return lock.form == LOCK_OPAQUE ? (struct lock_word){.address = range.address} : lock;
}

struct lock_word lock_word_read(const struct target_reader *target, struct watched_range range)
{
    uint8_t bytes[WATCH_SIZE];
    if (!target_read_exactly(target, range.address, bytes, range.size))
        return (struct lock_word){.address = range.address};
    return lock_word_decode(range, bytes);
}

uint64_t lock_word_rwlock_start(uint64_t futex)
{
    return futex - (futex % sizeof(uint64_t) ? offsetof(struct glibc_rwlock, writers_futex)
                                             : offsetof(struct glibc_rwlock, phase_futex));
}

/*
 * glibc waits for an rwlock on 2 or 3 with FUTEX_WAIT_BITSET, and for a mutex on 2 with that call
 * only when there is a timeout. Rust's locks use it always, without FUTEX_CLOCK_REALTIME.
 */
static struct lock_word read_behind_bitset(const struct target_reader *target,
                                           const struct system_call *call)
{
    uint64_t futex = call->arguments[0];
    uint32_t value = call->arguments[2];
    bool timed = call->arguments[3], rust = !timed && !(call->arguments[1] & FUTEX_CLOCK_REALTIME);
    enum lock_form form = rust ? LOCK_WORD : LOCK_MUTEX;
    if (!rust && (value == 2 || value == 3)) {
        struct lock_word lock =
            lock_word_read(target, lock_word_range(lock_word_rwlock_start(futex), LOCK_RWLOCK));
        /* Zeros before a mutex that has just been released would fit as well. */
        if (lock.form == LOCK_RWLOCK && (lock.word || !timed))
            return lock;
    }
    if ((value == CONTENDED && (timed || rust)) || (timed && (value & FUTEX_WAITERS)))
        return lock_word_read(target, lock_word_range(futex, form));
    return (struct lock_word){.address = futex};
}

static struct lock_word read_as(const struct target_reader *target, uint64_t address,
                                enum lock_form form, enum lock_layout layout)
{
    return lock_word_read(target,
                          lock_word_range_of(&(struct lock_word){address, form, .layout = layout}));
}

/* A mutex is aligned to 8 bytes. glibc's begins with its word, and musl's with its type. */
static struct lock_word read_mutex(const struct target_reader *target, uint64_t futex, bool flagged)
{
    if (flagged && futex % sizeof(uint64_t)) {
        struct lock_word lock =
            read_as(target, futex - offsetof(struct musl_mutex, word), LOCK_MUTEX, LAYOUT_MUSL);
        if (lock.form == LOCK_MUTEX)
            return lock;
    }
    return read_as(target, futex, LOCK_MUTEX, LAYOUT_USUAL);
}

/* An old glibc waits for an rwlock on a counter, so the value tells nothing. */
static struct lock_word read_behind_wait(const struct target_reader *target, uint64_t futex,
                                         uint32_t value)
{
    struct lock_word lock = {.address = futex};
    if (value == CONTENDED || (value & FUTEX_WAITERS))
        lock = read_mutex(target, futex, value & FUTEX_WAITERS);
    if (lock.claimant || (value & FUTEX_WAITERS))
        return lock;
    struct lock_word rwlock =
        read_as(target, lock_word_rwlock_start(futex), LOCK_RWLOCK, LAYOUT_OLD_GLIBC);
    /* Readers, whose futex comes first, wait for a writer. */
    bool fits = futex % sizeof(uint64_t) ? rwlock.word != 0 : rwlock.claimant != 0;
    return fits ? rwlock : lock;
}

struct lock_word lock_word_of_call(const struct target_reader *target,
                                   const struct system_call *call)
{
    if (call->number != SYS_futex)
        return (struct lock_word){0};
    uint64_t futex = call->arguments[0];
    uint32_t value = call->arguments[2];
    int operation = (int)call->arguments[1] & FUTEX_CMD_MASK;
    if (operation == FUTEX_WAIT_BITSET)
        return read_behind_bitset(target, call);
    if (operation == FUTEX_WAIT && value == GOMP_CONTENDED)
        return lock_word_read(target, lock_word_range(futex, LOCK_WORD));
    if (operation == FUTEX_LOCK_PI || operation == FUTEX_LOCK_PI2)
        return read_mutex(target, futex, true);
    if (operation == FUTEX_WAIT)
        return read_behind_wait(target, futex, value);
    return (struct lock_word){.address = futex};
}
