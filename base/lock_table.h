/*
 * The table in which the preloaded library counts locks: one System V shared memory segment for all
 * the processes of a launch. stackshot keeps it attached, so it outlasts them however they end. Any
 * of them can write anything in it, so nothing that is read from it may be trusted.
 */
#pragma once

#include "base/lock_counts.h"

#define LOCK_LIBRARY "libstackshot-locks.so"
/* FILTERS:SEGMENT:TOKEN, where the first is as in ORIGIN_VARIABLE. */
#define LOCK_VARIABLE "STACKSHOT_LOCKS"
#define LOCK_MAGIC UINT64_C(0x31736b636f6c7373) /* change it with the layout */

#define LOCK_STACK_DEPTH 8
#define CACHE_LINE __attribute__((aligned(64)))

struct set_key {
    uint64_t first, second;
};

/*
 * Items are added and never removed. Their ids count from 1, and 0 stands for none. An item that
 * lost the race to be listed in `index` stays behind, unused. `capacity` is a power of 2.
 */
#define SHARED_SET(type, capacity)                                                         \
    struct {                                                                               \
        uint32_t used CACHE_LINE;                                                          \
        uint32_t index[2 * (capacity)] CACHE_LINE;                                         \
        type items[capacity]; /* NOLINT(bugprone-macro-parentheses): it declares a type */ \
    }

/* A program that loaded the library. Key: the digest of its path. */
struct table_program {
    struct set_key key;
};

/* A mapped file: a program, a library, or memory that processes share. */
struct table_module {
    struct set_key key;
    uint64_t device, inode;
    uint64_t code_address, code_offset; /* of its executable segment, as linked */
    uint64_t build_id_address;
    uint32_t build_id_size;
    uint8_t build_id[36];
    char path[416];
};

/* A stack is named by its outermost frame. Key: the address, and `callee` << 32 | `module`. */
struct table_frame {
    struct set_key key;
    uint64_t address; /* of the return, as linked; absolute without a module */
    uint32_t module, callee;
    uint32_t quota_used; /* by the locks that this stack made */
};

/* For timing a hold. */
struct table_timer {
    int64_t coarse_ns, start_ns;
    uint32_t weight; /* how many holds it stands for; 0 if only the coarse clock was read */
};

/* Threads are known by serial numbers, which unlike tids are never given out again. */
struct table_users {
    uint32_t owner, last_owner;
    /* The readers. For a condition: the waiters, and above them << 32 those already woken. */
    uint64_t count;
};

enum table_lock_flag {
    TABLE_LOCK_GROUP = 1 << 0,
    TABLE_LOCK_INITIALIZED = 1 << 1,
    TABLE_LOCK_DESTROYED = 1 << 2,
};

struct table_lock {
    struct set_key key;
    uint32_t kind, home, flags; /* enum counted_kind, enum home_kind, enum table_lock_flag */
    int32_t pid;
    uint32_t made;   /* a frame */
    uint32_t module; /* of HOME_STATIC and HOME_SHARED */
    uint32_t alias;  /* for a lock in shared memory: the one item that all processes count in */
    uint64_t address, offset;

    struct table_users users CACHE_LINE;
    uint32_t owner_stack;
    int32_t owner_tid;
    struct table_timer readers;
};

/* Key: the lock, and the stack << 1 | whether it reads. Item 0 takes what found no room. */
struct table_count {
    int64_t coarse_hold_ns, coarse_busy_ns; /* the same sums, by the kernel's tick where untimed */
    struct lock_figures figures;
    struct set_key key; /* apart from what is written most */
} CACHE_LINE;

/* One lock was taken under another. Key: held << 32 | taken, and which of the two were read. */
struct table_order {
    struct set_key key;
    uint32_t held_stack, taken_stack;
    int32_t tid;
    uint32_t guard; /* a third lock that was held each time, or 0 */
};

struct table_misuse {
    struct set_key key;
    uint32_t kind; /* these are as in struct lock_misuse */
    uint32_t locks[2], stacks[4];
    int32_t tids[2];
    uint64_t times;
};

/* What the library had to leave out. */
enum table_gap {
    TABLE_GAP_ORDERS = 1 << 0, /* there was no room for a pair of locks */
    TABLE_GAP_DEPTH = 1 << 1,  /* a thread held more than LOCKS_HELD */
};
#define LOCKS_HELD 16

struct lock_table {
    uint64_t magic, token;
    uint32_t serials; /* given to processes and threads so far */
    uint32_t gaps;    /* enum table_gap */
    SHARED_SET(struct table_program, 1 << 12) programs;
    SHARED_SET(struct table_module, 1 << 11) modules;
    SHARED_SET(struct table_frame, 1 << 16) frames;
    SHARED_SET(struct table_lock, 1 << 16) locks;
    SHARED_SET(struct table_count, 1 << 17) counts;
    SHARED_SET(struct table_order, 1 << 17) orders;
    SHARED_SET(struct table_misuse, 1 << 9) misuses;
};

#define SET_CAPACITY(set) ((uint32_t)(sizeof(set).items / sizeof *(set).items))
/* Whatever `id` is, the result lies within the set. */
#define SET_ITEM(set, id) (&(set).items[(id) & (SET_CAPACITY(set) - 1)])
