/* The places that have the most time among any number, in bounded memory (after Misra and Gries).
 */
#pragma once

#include "aggregate/views/view_table.h"
#include "base/table.h"

struct place_vote {
    struct place place;
    double seconds; /* too low by at most a 32nd of all that was added */
};

/* Whether `a` has more time. A tie goes by name, so that the order of runs does not matter. */
bool place_vote_beats(const struct place_vote *a, const struct place_vote *b);
int place_compare(const struct place *a, const struct place *b);

/* A zeroed one is empty. */
struct place_votes {
    VECTOR(struct place_vote) votes;
};

void place_votes_deinit(struct place_votes *votes);
void place_votes_add(struct place_votes *votes, const struct place *place, double seconds);

/* The leading place of that function, with the time of all its places. Zeroed if it has none. */
struct place_vote place_votes_best_in(const struct place_votes *votes, const char *function);
/* The same for the leading function. */
struct place_vote place_votes_best(const struct place_votes *votes);

/* The time on that place's line, whatever its caller and call. */
double place_votes_on_line(const struct place_votes *votes, const struct place *place);
/* The place to print beside its function's share, given its line's share of the same whole. */
struct place place_with_line_share(struct place place, double function_share, double line_share);

struct compact_vote {
    const struct place *place;
    double seconds;
};

/*
 * The same for each of many voters, such as ranks, which share one table of the places that any
 * has seen. A zeroed one is empty; VECTOR_DEINIT frees it.
 */
struct compact_votes {
    struct compact_vote *items;
    size_t count, capacity;
};

void compact_votes_add(struct compact_votes *votes, struct table *places, const struct place *place,
                       double seconds);
/* The time of all places in that function. */
double compact_votes_in(const struct compact_votes *votes, const char *function);
/* The caller deinits the result. */
struct place_votes compact_votes_expand(const struct compact_votes *votes);
