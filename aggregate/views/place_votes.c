#include "aggregate/views/place_votes.h"

#include "aggregate/analysis/share.h"
#include "base/text.h"

#define PLACES_KEPT 32
#define NEARLY_ALL 0.95 /* of a function's time: its line then needs no share of its own */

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

/* Without room for a new place, it and all the others lose as much as the least of them has. */
#define ADD_PLACE(list, fresh)                                      \
    do {                                                            \
        if ((list)->count == PLACES_KEPT) {                         \
            size_t kept = 0;                                        \
            double loss = (fresh).seconds;                          \
            VECTOR_FOR_EACH (vote, list)                            \
                loss = vote->seconds < loss ? vote->seconds : loss; \
            VECTOR_FOR_EACH (vote, list)                            \
                if ((vote->seconds -= loss) > 0)                    \
                    (list)->items[kept++] = *vote;                  \
            (list)->count = kept;                                   \
            if (((fresh).seconds -= loss) <= 0)                     \
                break;                                              \
        }                                                           \
        VECTOR_PUSH(list, fresh);                                   \
    } while (0)

void place_votes_add(struct place_votes *votes, const struct place *place, double seconds)
{
    VECTOR_FOR_EACH (vote, &votes->votes) {
        if (is_same(&vote->place, place)) {
            vote->seconds += seconds;
            return;
        }
    }
    struct place_vote fresh = {*place, seconds};
    ADD_PLACE(&votes->votes, fresh);
}

void compact_votes_add(struct compact_votes *votes, struct table *places, const struct place *place,
                       double seconds)
{
    uintptr_t key[] = {(uintptr_t)place->call,   (uintptr_t)place->function,
                       (uintptr_t)place->file,   place->line,
                       (uintptr_t)place->caller, (uintptr_t)place->program};
    struct place *interned = table_get(places, key, sizeof key, sizeof *interned, NULL);
    *interned = *place;
    VECTOR_FOR_EACH (vote, votes) {
        if (vote->place == interned) {
            vote->seconds += seconds;
            return;
        }
    }
    struct compact_vote fresh = {interned, seconds};
    ADD_PLACE(votes, fresh);
}

double compact_votes_in(const struct compact_votes *votes, const char *function)
{
    double sum = 0;
    VECTOR_FOR_EACH (vote, votes)
        sum += vote->place->function == function ? vote->seconds : 0;
    return sum;
}

struct place_votes compact_votes_expand(const struct compact_votes *votes)
{
    struct place_votes expanded = {0};
    VECTOR_FOR_EACH (vote, votes)
        VECTOR_PUSH(&expanded.votes, (struct place_vote){*vote->place, vote->seconds});
    return expanded;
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

struct place_vote place_votes_best(const struct place_votes *votes)
{
    struct place_vote best = {0};
    VECTOR_FOR_EACH (vote, &votes->votes) {
        struct place_vote own = place_votes_best_in(votes, vote->place.function);
        best = place_vote_beats(&own, &best) ? own : best;
    }
    return best;
}

double place_votes_on_line(const struct place_votes *votes, const struct place *place)
{
    double sum = 0;
    VECTOR_FOR_EACH (vote, &votes->votes)
        if (vote->place.function == place->function && vote->place.file == place->file &&
            vote->place.line == place->line)
            sum += vote->seconds;
    return sum;
}

struct place place_with_line_share(struct place place, double function_share, double line_share)
{
    place.line_share = line_share < NEARLY_ALL * function_share ? line_share : 0;
    return place;
}
