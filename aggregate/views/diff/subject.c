#include "aggregate/views/diff/subject.h"

#include <math.h>
#include <string.h>

#define TABLES 3 /* categories, locks and functions share the risk */
/* With fewer samples in all, a pair is never marked, and so need not widen the others (Tarone). */
#define FEWEST_SAMPLES 5
#define LARGE 0.1 /* a difference that is listed even if it is not certain */

struct subject *subject_get(struct table *subjects, const char *key)
{
    return table_get(subjects, key, strlen(key), sizeof(struct subject), NULL);
}

static const char *build_of(const struct frame *frame)
{
    return frame->module ? frame->module->build_id : NULL;
}

char *subject_key(const struct frame *frame)
{
    const char *offset = strrchr(frame->function, '+');
    if ((frame->flags & FRAME_NAMELESS) && build_of(frame) && offset)
        return xasprintf("\t%s%s", build_of(frame), offset);
    return xstrdup(frame->function);
}

void sides_init(struct sides *sides, const struct analysis *before, const struct analysis *after)
{
    bool active =
        analysis_shown_basis(before) == BASIS_ACTIVE && analysis_shown_basis(after) == BASIS_ACTIVE;
    *sides = (struct sides){before, after, active ? BASIS_ACTIVE : BASIS_ALL,
                            .risk = (1 - after->options.confidence) / TABLES};
    TABLE_FOR_EACH (struct module, module, &before->catalog.modules)
        table_intern(&sides->builds[0], module->build_id);
    TABLE_FOR_EACH (struct module, module, &after->catalog.modules)
        table_intern(&sides->builds[1], module->build_id);
}

void sides_deinit(struct sides *sides)
{
    table_deinit(&sides->builds[0]);
    table_deinit(&sides->builds[1]);
}

bool sides_can_match(const struct sides *sides, const struct frame *frame)
{
    if (!frame || !(frame->flags & FRAME_NAMELESS))
        return true;
    const char *build = build_of(frame);
    return build && table_find(&sides->builds[0], build, strlen(build)) &&
           table_find(&sides->builds[1], build, strlen(build));
}

static const struct subject *namesake(const struct table *table, const struct subject *subject)
{
    return table_find(table, table_key(subject), strlen(table_key(subject)));
}

void pairs_match(struct pairs *pairs, const struct table *before, const struct table *after)
{
    static const struct share none;
    TABLE_FOR_EACH (struct subject, subject, after) {
        const struct subject *old = namesake(before, subject);
        if (old || subject->share.samples)
            VECTOR_PUSH(pairs, (struct pair){subject, .shares = {old ? &old->share : &none,
                                                                 &subject->share}});
    }
    TABLE_FOR_EACH (struct subject, subject, before)
        if (subject->share.samples && !namesake(after, subject))
            VECTOR_PUSH(pairs, (struct pair){subject, .shares = {&subject->share, &none}});
}

static bool has_enough_samples(const struct pair *pair)
{
    return pair->before.samples + pair->after.samples >= FEWEST_SAMPLES;
}

/* Of functions that moved alike, the innermost says the most. */
static int compare_pairs(const void *left, const void *right)
{
    const struct pair *a = left, *b = right;
    if (a->certainty != b->certainty)
        return a->certainty > b->certainty ? -1 : 1;
    int order = time_compare(fabs(a->difference.fraction), fabs(b->difference.fraction));
    if (!order && a->subject->height != b->subject->height)
        return a->subject->height < b->subject->height ? -1 : 1;
    order = order ? order : strcmp(table_key(a->subject), table_key(b->subject));
    return order ? order : strcmp(a->subject->kind, b->subject->kind);
}

/* `category` is CATEGORY_COUNT for a share of anything else. */
static struct difference watched_difference(const struct pair *pair, const struct sides *sides,
                                            enum basis basis, enum category category, double level)
{
    const struct analysis *analyses[] = {sides->before, sides->after};
    struct estimate ends[2];
    for (size_t i = 0; i < ARRAY_LENGTH(ends); i++) {
        ends[i] = share_estimate_watched(pair->shares[i], &analyses[i]->scope, basis, level);
        if (category != CATEGORY_COUNT)
            ends[i] = analysis_allow_for_bias(analyses[i], ends[i], category, basis);
    }
    return difference_between(ends[0], ends[1]);
}

static void judge(struct pair *pair, const struct sides *sides, enum basis basis,
                  enum category category, double level)
{
    struct difference watched = watched_difference(pair, sides, basis, category, level);
    pair->difference = difference_over_snapshots(
        watched, share_scatter(pair->shares[0], &sides->before->scope, basis),
        share_scatter(pair->shares[1], &sides->after->scope, basis), level);
    pair->difference.beyond_noise &= category != CATEGORY_COUNT || has_enough_samples(pair);
    if (pair->difference.beyond_noise)
        pair->certainty = CERTAINTY_BEYOND_NOISE;
    else if (fabs(watched.fraction) < LARGE || !has_enough_samples(pair))
        pair->certainty = CERTAINTY_NONE;
    else if (watched.beyond_noise)
        pair->certainty = CERTAINTY_WATCHED;
    else if (watched_difference(pair, sides, basis, category, sides->after->options.confidence)
                 .beyond_noise)
        pair->certainty = CERTAINTY_LARGE;
}

void pairs_judge(struct pairs *pairs, const struct sides *sides)
{
    size_t count = 0;
    VECTOR_FOR_EACH (pair, pairs) {
        pair->before = analysis_estimate_on(sides->before, pair->shares[0], sides->basis);
        pair->after = analysis_estimate_on(sides->after, pair->shares[1], sides->basis);
        count += has_enough_samples(pair);
    }
    double level = difference_level(sides->risk, count);
    VECTOR_FOR_EACH (pair, pairs)
        judge(pair, sides, sides->basis, CATEGORY_COUNT, level);
    VECTOR_SORT(pairs, compare_pairs);
}

struct pair pair_of_category(const struct sides *sides, enum category category)
{
    const struct analysis *before = sides->before, *after = sides->after;
    struct pair pair = {.shares = {&before->categories[category], &after->categories[category]}};
    enum basis basis = category == CATEGORY_IDLE ? BASIS_ALL : sides->basis;
    pair.before = analysis_category_on(before, pair.shares[0], &before->scope, category, basis);
    pair.after = analysis_category_on(after, pair.shares[1], &after->scope, category, basis);
    judge(&pair, sides, basis, category, difference_level(sides->risk, CATEGORY_COUNT));
    return pair;
}
