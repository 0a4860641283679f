#include "aggregate/views/diff/subject.h"

#include <math.h>
#include <string.h>

#define TABLES 3 /* categories, locks and functions share the risk */
/* With fewer samples in all, a pair is never marked, and so need not widen the others (Tarone). */
#define FEWEST_SAMPLES 5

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
    if (a->difference.beyond_noise != b->difference.beyond_noise)
        return a->difference.beyond_noise ? -1 : 1;
    int order = time_compare(fabs(a->difference.fraction), fabs(b->difference.fraction));
    if (!order && a->subject->height != b->subject->height)
        return a->subject->height < b->subject->height ? -1 : 1;
    order = order ? order : strcmp(table_key(a->subject), table_key(b->subject));
    return order ? order : strcmp(a->subject->kind, b->subject->kind);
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
    VECTOR_FOR_EACH (pair, pairs) {
        pair->difference = difference_between(
            share_estimate(pair->shares[0], &sides->before->scope, sides->basis, level),
            share_estimate(pair->shares[1], &sides->after->scope, sides->basis, level));
        pair->difference.beyond_noise &= has_enough_samples(pair);
    }
    VECTOR_SORT(pairs, compare_pairs);
}

static struct estimate category_at(const struct analysis *analysis, enum category category,
                                   enum basis basis, double level, struct estimate *usual)
{
    const struct share *share = &analysis->categories[category];
    *usual = analysis_category_on(analysis, share, &analysis->scope, category, basis);
    return analysis_allow_for_bias(analysis, share_estimate(share, &analysis->scope, basis, level),
                                   category, basis);
}

struct pair pair_of_category(const struct sides *sides, enum category category)
{
    struct pair pair = {0};
    enum basis basis = category == CATEGORY_IDLE ? BASIS_ALL : sides->basis;
    double level = difference_level(sides->risk, CATEGORY_COUNT);
    pair.difference =
        difference_between(category_at(sides->before, category, basis, level, &pair.before),
                           category_at(sides->after, category, basis, level, &pair.after));
    return pair;
}
