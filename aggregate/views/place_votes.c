#include "aggregate/views/place_votes.h"

#include "aggregate/analysis/share.h"
#include "base/text.h"

#include <math.h>

#define PLACES_KEPT 32

void place_votes_deinit(struct place_votes *votes)
{
    VECTOR_DEINIT(&votes->votes);
}

int place_compare(const struct place *a, const struct place *b)
{
    int order = text_compare(a->function, b->function);
    order = order ? order : text_compare(a->file, b->file);
    order = order ? order : (a->line > b->line) - (a->line < b->line);
    order = order ? order : text_compare(a->call, b->call);
    order = order ? order : text_compare(a->program, b->program);
    return order ? order : text_compare(a->caller, b->caller);
}

bool place_vote_beats(const struct place_vote *a, const struct place_vote *b)
{
    int order = time_compare(a->seconds, b->seconds);
    return (order ? order : place_compare(&a->place, &b->place)) < 0;
}

static bool is_same(const struct place *a, const struct place *b)
{
    return a->function == b->function && a->line == b->line && a->file == b->file &&
           a->call == b->call && a->caller == b->caller && a->program == b->program;
}

void place_votes_add(struct place_votes *votes, const struct place *place, double seconds)
{
    double least = INFINITY;
    VECTOR_FOR_EACH (vote, &votes->votes) {
        if (is_same(&vote->place, place)) {
            vote->seconds += seconds;
            return;
        }
        least = vote->seconds < least ? vote->seconds : least;
    }
    if (votes->votes.count == PLACES_KEPT) {
        size_t kept = 0;
        VECTOR_FOR_EACH (vote, &votes->votes)
            if ((vote->seconds -= fmin(least, seconds)) > 0)
                votes->votes.items[kept++] = *vote;
        votes->votes.count = kept;
        if (seconds <= least)
            return;
        seconds -= least;
    }
    VECTOR_PUSH(&votes->votes, (struct place_vote){*place, seconds});
}

struct place_vote place_votes_best_in(const struct place_votes *votes, const char *function)
{
    struct place_vote best = {0};
    double sum = 0;
    VECTOR_FOR_EACH (vote, &votes->votes) {
        if (vote->place.function != function)
            continue;
        sum += vote->seconds;
        best = place_vote_beats(vote, &best) ? *vote : best;
    }
    best.seconds = sum;
    return best;
}

double place_votes_in(const struct place_votes *votes, const char *function)
{
    return place_votes_best_in(votes, function).seconds;
}

struct place_vote place_votes_best(const struct place_votes *votes)
{
    struct place_vote best = {0};
    VECTOR_FOR_EACH (vote, &votes->votes) {
        struct place_vote own = place_votes_best_in(votes, vote->place.function);
        best = place_vote_beats(&own, &best) ? own : best;
    }
    return best;
}
