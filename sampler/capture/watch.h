/*
 * Watched addresses: a few bytes of a process, read again in every shot while its CPUs are frozen.
 * All of a process's are read in one system call, and in none while it has none.
 *
 * An address is watched for as long as it is pinned. Of the rest, only the latest few to have been
 * wanted are kept, and not for ever.
 */
#pragma once

#include "base/table.h"

#include <stdatomic.h>
#include <stdint.h>
#include <sys/types.h>

#define WATCH_SIZE 56 /* the most bytes at one address */
#define WATCH_REQUESTS 8

struct watch_spot {
    uint64_t address : 56, size : 6; /* 0 for none */
    unsigned tag;                    /* tells whoever asked what the bytes mean */
};

/* What a spot held in one shot. There is one only when that has changed. */
struct glimpse {
    struct watch_spot spot;
    bool ended; /* it is not watched any more, and `bytes` mean nothing */
    uint8_t bytes[WATCH_SIZE];
};

/* One process's in one shot. */
struct glimpses {
    struct glimpses *next;
    struct target *target;
    size_t count;
    struct glimpse items[];
};

/* A zeroed one is empty. Like a task, it belongs to one lookout at a time. */
struct watch {
    struct table entries; /* by address */
    uint64_t shots;
    pid_t reader; /* a thread to read through if the leader has exited */
    _Atomic uint64_t requests[WATCH_REQUESTS];
};

void watch_deinit(struct watch *watch);

/* Between shots. Returns false when too many are pinned; then it needs no watch_unpin. */
bool watch_pin(struct watch *watch, struct watch_spot spot);
void watch_unpin(struct watch *watch, uint64_t address);

/* From any one other thread, at any time: watch it for a while. May be lost among many others. */
void watch_request(struct watch *watch, struct watch_spot spot);

/* In a shot. NULL if nothing has changed; else the caller frees it. */
struct glimpses *watch_read(struct watch *watch, pid_t pid);
