/*
 * Watched ranges: a few bytes of a process, read again in every shot while its CPUs are taken.
 * All of a process's are read in one system call, and in none while it has none.
 *
 * A range is watched for as long as a thread pins it. Of the rest, only the latest few to have been
 * wanted are kept, and not for ever.
 */
#pragma once

#include "base/table.h"
#include "base/vector.h"
#include "sampler/target/target.h"

#define WATCH_SIZE 56 /* the most bytes at one address */

struct watched_range {
    uint64_t address;
    unsigned size;
    unsigned tag; /* tells whoever asked what the bytes mean */
};

/* What a range held in one shot. There is one only when that has changed. */
struct range_reading {
    struct watched_range range;
    bool ended; /* it is not watched any more, and `bytes` mean nothing */
    uint8_t bytes[WATCH_SIZE];
};

/* One process's. A zeroed one is empty. */
struct watch {
    struct table entries; /* by address */
    struct table pins;    /* the address that each thread pins, by tid */
    uint64_t shots;
    VECTOR(struct range_reading) changes;
};

void watch_deinit(struct watch *watch);

/* Between shots. A thread pins one range at a time. Where too many are watched, nothing happens. */
void watch_pin(struct watch *watch, pid_t tid, struct watched_range range);
void watch_unpin(struct watch *watch, pid_t tid);
void watch_for_a_while(struct watch *watch, struct watched_range range);

/* In a shot: replaces `changes`. */
void watch_read(struct watch *watch, const struct target_reader *target);
