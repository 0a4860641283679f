/* The detector of changes of behaviour, by seeded simulation. See docs/accuracy.md. */
#include "aggregate/stats/change.h"
#include "base/memory.h"
#include "tests/unit/support/seeded.h"
#include "tests/unit/support/unit.h"

#include <math.h>

#define RUNS 500

/* One thread, whose state is drawn anew every `dwell` shots on average. A shot's time is its
 * number. */
struct series {
    unsigned shots, dwell;
    double share, stretch_share;
    double from, to; /* the stretch, as parts of the run */
};

static bool simulate(const struct series *series, struct seeded *random, struct change *change)
{
    struct change_detector detector = {0};
    bool hit = false;
    for (unsigned shot = 0; shot < series->shots; shot++) {
        bool in_stretch = shot >= series->from * series->shots && shot < series->to * series->shots;
        if (!shot || !seeded_below(random, series->dwell))
            hit = seeded_chance(random, in_stretch ? series->stretch_share : series->share);
        change_add(&detector, shot, hit, 1);
    }
    return change_find(&detector, change);
}

static double alarms(struct series series)
{
    struct seeded random = {series.shots + series.dwell};
    struct change change;
    double count = 0;
    for (unsigned run = 0; run < RUNS; run++)
        count += simulate(&series, &random, &change);
    return count / RUNS;
}

TEST(steady_programs_raise_few_alarms)
{
    static const unsigned cases[][2] = {{50, 1},  {200, 1},  {1000, 1}, {50, 2},
                                        {200, 5}, {1000, 5}, {1000, 20}};
    static const double shares[] = {0.05, 0.2, 0.5};
    double highest = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        double worst = 0;
        for (size_t j = 0; j < ARRAY_LENGTH(shares); j++)
            worst =
                fmax(worst, alarms((struct series){
                                .shots = cases[i][0], .dwell = cases[i][1], .share = shares[j]}));
        print_message("| %u | %u | %.1f%% |\n", cases[i][0], cases[i][1], 100 * worst);
        highest = fmax(highest, worst);
    }
    assert_true(highest <= 0.03);
}

TEST(changes_are_found)
{
    static const struct series cases[] = {
        {50, 1, 0.02, 0.98, 0.5, 1},  {200, 1, 0.2, 0.8, 0.5, 1},  {200, 1, 0.1, 0.9, 0, 0.2},
        {200, 1, 0.1, 0.9, 0.4, 0.6}, {1000, 1, 0.3, 0.6, 0.5, 1}, {1000, 5, 0.2, 0.8, 0.5, 1},
    };
    double lowest = 1;
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        double found = alarms(cases[i]);
        print_message("%.2f to %.2f in %u shots: found in %.1f%%\n", cases[i].share,
                      cases[i].stretch_share, cases[i].shots, 100 * found);
        lowest = fmin(lowest, found);
    }
    assert_true(lowest >= 0.9);
}

TEST(a_change_is_placed_and_measured)
{
    struct seeded random = {1};
    struct change change;
    assert_true(simulate(&(struct series){100000, 1, 0.2, 0.7, 0.3, 1}, &random, &change));
    assert_in_range(change.time_ns, 28000, 32000);
    assert_true(change.back_ns == CHANGE_LASTS);
    assert_true(fabs(change.before - 0.2) < 0.03 && fabs(change.after - 0.7) < 0.03);
    assert_true(simulate(&(struct series){64, 1, 0, 1, 0.25, 0.5}, &random, &change));
    assert_int_equal(change.time_ns, 16);
    assert_int_equal(change.back_ns, 32);
}

TEST(small_changes_and_short_runs_are_let_pass)
{
    struct seeded random = {1};
    struct change change;
    assert_false(simulate(&(struct series){100000, 1, 0.5, 0.55, 0.5, 1}, &random, &change));
    assert_false(simulate(&(struct series){30, 1, 0, 1, 0.5, 1}, &random, &change));
    assert_false(simulate(&(struct series){200, 1, 1, 1, 0, 0}, &random, &change));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(steady_programs_raise_few_alarms),
        cmocka_unit_test(changes_are_found),
        cmocka_unit_test(a_change_is_placed_and_measured),
        cmocka_unit_test(small_changes_and_short_runs_are_let_pass),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
