/* What the capture process sends to the main one: records of plain data, one after another. */
#pragma once

#include "base/vector.h"
#include "sampler/messages/raw_sample.h"

/* A shot's records come in this order. A thread without a sample is as it was in the last shot. */
enum record_type {
    RECORD_PROGRAM,       /* a struct program_record; the first for an id begins its process */
    RECORD_SAMPLE,        /* a raw sample */
    RECORD_FOUND_RUNNING, /* a thread that was running before the first shot */
    RECORD_PROBE,         /* what a probe has read of a whole process */
    RECORD_THREAD_END,    /* the time at which that was seen */
    RECORD_PROCESS_END,
    RECORD_SHOT, /* a struct shot_record */
};

struct record {
    enum record_type type;
    uint32_t process;
    union {
        pid_t tid;
        unsigned probe; /* enum probe_id */
    };
    uint32_t size;
};

/* Its `size` bytes follow it in the list, aligned as a uint64_t is. */
static inline const void *record_data(const struct record *record)
{
    return record + 1;
}

/* The steps of a shot at which its workers wait for each other, each for a short time at most. */
enum barrier {
    BARRIER_READ,     /* the active threads have been read */
    BARRIER_CHECKED,  /* each process's CPU clock has been */
    BARRIER_SEARCHED, /* the dormant threads that may have run have been */
    BARRIER_INTERRUPTED,
    BARRIER_COPIED,
    BARRIERS,
};

struct shot_record {
    struct shot shot; /* without samples, and its time is the monotonic clock's */
    unsigned workers, paused_cpus;
    int64_t workers_ns; /* their CPU time since their last shots */
    size_t stops;
    bool saturated;     /* every CPU had work other than ours */
    bool remote;        /* a lone running thread kept its CPU */
    unsigned timed_out; /* a bit for each barrier at which a worker stopped waiting */
    size_t searched;    /* dormant threads that were read */
};

/* A zeroed list is empty. */
typedef VECTOR(uint64_t) record_list;

/* `header` says all but the size. */
void records_add(record_list *records, struct record header, const void *data, size_t size);
/* Leaves `from` empty. */
void records_move(record_list *to, record_list *from);
/* The record after `previous`, or the first if that is NULL; NULL at the end. */
const struct record *records_next(const record_list *records, const struct record *previous);

static inline size_t records_size(const record_list *records)
{
    return records->count * sizeof *records->items;
}
