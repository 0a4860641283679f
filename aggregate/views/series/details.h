/* What a stretch of time holds beside its categories: functions, waiting ranks and memory. */
#pragma once

#include "aggregate/ranks/rank_sample.h"
#include "base/sink.h"

#define DETAIL_FUNCTIONS 64
#define DETAIL_RANKS 8

struct function_time {
    const char *name;
    double seconds; /* exact, or among more functions too low by at most a 65th of all */
};

/* A rank's time in those rounds of shots in which it waited the least of its host's. */
struct rank_time {
    int32_t rank;
    uint32_t shots;
    double seconds, wait_s;
};

/* A zeroed one is empty. */
struct details {
    struct function_time functions[DETAIL_FUNCTIONS];
    struct rank_time ranks[DETAIL_RANKS];
    uint32_t function_count, rank_count;
    double rank_s, rank_wait_s;
    double byte_seconds, resident_s; /* of resident memory, and the time for which it is known */
};

void details_join(struct details *into, const struct details *from);
double details_function_s(const struct details *details, const char *name);

/* Follows one run. A zeroed one is ready. */
struct detail_reader {
    struct rank_samples rank_samples;
    VECTOR(struct rank_time) round; /* these two by the process's slot */
    VECTOR(uint64_t) resident;
    uint64_t all_resident;
    uint32_t round_shots;
    int64_t round_ns; /* the time of a shot near its middle */
};

void detail_reader_deinit(struct detail_reader *reader);
void detail_reader_accept(struct detail_reader *reader, const struct event *event);
/* Adds all but `ranks` to `details`. Returns whether the round is full. */
bool detail_reader_add_shot(struct detail_reader *reader, const struct observed_shot *shot,
                            struct details *details);
/* Adds the round's rank to `details`, and begins the next round. */
void detail_reader_end_round(struct detail_reader *reader, struct details *details);
