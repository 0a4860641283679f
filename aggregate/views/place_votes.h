/* The places that have the most time among any number, in bounded memory (after Misra and Gries).
 */
#pragma once

#include "aggregate/views/view_table.h"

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

/* The time of all places in that function. */
double place_votes_in(const struct place_votes *votes, const char *function);
/* The leading place of that function, with the time of all its places. Zeroed if it has none. */
struct place_vote place_votes_best_in(const struct place_votes *votes, const char *function);
/* The same for the leading function. */
struct place_vote place_votes_best(const struct place_votes *votes);
