/* Intervals and the stopping rule, by seeded simulation. Prints the figures in docs/accuracy.md. */
#include "aggregate/stats/ratio.h"
#include "base/memory.h"
#include "tests/unit/support/seeded.h"
#include "tests/unit/support/unit.h"

#include <math.h>

#define RUNS 4000
#define POOL 16384
#define Z 1.959964
#define LEAST_COVERAGE 0.93
#define WIDEST 1.3

struct program {
    const char *name;
    unsigned fewest, most; /* active threads in a shot */
    double in_step;        /* the chance that, in a shot, they all do the same */
    double heaviest;       /* a quarter of the shots have this weight, and the rest 1 */
};

static const struct program programs[] = {
    {"threads in step, or one", 8, 8, 1, 1},  {"2 independent threads", 2, 2, 0, 1},
    {"8 independent threads", 8, 8, 0, 1},    {"1 to 8 active, independent", 1, 8, 0, 1},
    {"1 to 8 active, in step", 1, 8, 1, 1},   {"4 independent, weights 1 and 4", 4, 4, 0, 4},
    {"in step, weights 1 and 4", 4, 4, 1, 4},
};
static const double shares[] = {0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 0.8, 0.95, 0.99};
static const unsigned lengths[] = {20, 50, 200};

/* Shots to draw from, which is quicker than drawing each thread. Its own share is the truth. */
struct population {
    struct {
        float x, y;
    } shots[POOL];
    double share, design_effect;
    struct seeded random;
};

struct sums {
    struct ratio_part part;
    struct ratio_whole whole;
};

static void populate(struct population *population, const struct program *program, double share)
{
    struct seeded *random = &population->random;
    struct sums all = {0};
    for (size_t i = 0; i < POOL; i++) {
        unsigned threads =
            program->fewest + seeded_below(random, program->most - program->fewest + 1);
        unsigned hits = 0;
        if (seeded_chance(random, program->in_step))
            hits = threads * seeded_chance(random, share);
        else
            for (unsigned thread = 0; thread < threads; thread++)
                hits += seeded_chance(random, share);
        double weight = seeded_chance(random, 0.25) ? program->heaviest : 1;
        population->shots[i].x = hits * weight;
        population->shots[i].y = threads * weight;
        ratio_whole_add(&all.whole, threads * weight);
        ratio_part_add(&all.part, hits * weight, threads * weight);
    }
    double p = population->share = all.part.sum / all.whole.sum;
    population->design_effect =
        (all.part.squares - 2 * p * all.part.products + p * p * all.whole.squares) /
        (p * (1 - p) * all.whole.squares);
}

static void take_shots(struct population *population, unsigned count, struct sums *sums)
{
    while (count--) {
        size_t i = seeded_below(&population->random, POOL);
        ratio_whole_add(&sums->whole, population->shots[i].y);
        ratio_part_add(&sums->part, population->shots[i].x, population->shots[i].y);
    }
}

/*
 * The width that is needed: that of Wilson's interval for someone who is told the true variance.
 * A run that saw only 0% or only 100% looks the same whether or not its threads move in step, so
 * there no honest interval can count more than its shots.
 */
static double needed_width(const struct population *population, const struct sums *sums)
{
    double share = sums->part.sum / sums->whole.sum;
    double size = pow(sums->whole.sum, 2) / sums->whole.squares;
    if (share > 0 && share < 1)
        size /= population->design_effect;
    double k = Z * Z / size;
    return 2 * sqrt(k * share * (1 - share) + k * k / 4) / (1 + k);
}

static bool covers(struct estimate estimate, double truth)
{
    return estimate.low <= truth && truth <= estimate.high;
}

struct outcome {
    double coverage, width;
};

static struct outcome simulate(struct population *population, unsigned shots)
{
    double covered = 0, width = 0, needed = 0;
    for (unsigned run = 0; run < RUNS; run++) {
        struct sums sums = {0};
        take_shots(population, shots, &sums);
        struct estimate estimate = ratio_estimate(&sums.part, &sums.whole, 0.95);
        covered += covers(estimate, population->share);
        width += estimate.high - estimate.low;
        needed += needed_width(population, &sums);
    }
    return (struct outcome){covered / RUNS, width / needed};
}

static void note_worst(struct outcome *worst, struct outcome outcome)
{
    worst->coverage = fmin(worst->coverage, outcome.coverage);
    worst->width = fmax(worst->width, outcome.width);
}

/* The worst over all shares, for each length. */
static void survey(const struct program *program, struct outcome *worst)
{
    AUTO_FREE struct population *population = NEW(struct population);
    for (size_t j = 0; j < ARRAY_LENGTH(lengths); j++)
        worst[j] = (struct outcome){.coverage = 1};
    for (size_t i = 0; i < ARRAY_LENGTH(shares); i++) {
        populate(population, program, shares[i]);
        for (size_t j = 0; j < ARRAY_LENGTH(lengths); j++)
            note_worst(&worst[j], simulate(population, lengths[j]));
    }
    print_message("| %s |", program->name);
    for (size_t j = 0; j < ARRAY_LENGTH(lengths); j++)
        print_message(" %.1f%%, %.2f |", 100 * worst[j].coverage, worst[j].width);
    print_message("\n");
}

TEST(intervals_cover_the_truth_and_are_narrow)
{
    for (size_t i = 0; i < ARRAY_LENGTH(programs); i++) {
        struct outcome worst[ARRAY_LENGTH(lengths)];
        survey(&programs[i], worst);
        for (size_t j = 0; j < ARRAY_LENGTH(lengths); j++) {
            assert_true(worst[j].coverage >= LEAST_COVERAGE);
            assert_true(worst[j].width <= WIDEST);
        }
    }
}

/* These two miss the aims above, as docs/accuracy.md says. The bounds keep them from growing worse.
 */
TEST(more_threads_than_shots_give_wide_intervals)
{
    struct outcome worst[ARRAY_LENGTH(lengths)];
    survey(&(struct program){"64 independent threads", 64, 64, 0, 1}, worst);
    for (size_t j = 0; j < ARRAY_LENGTH(lengths); j++) {
        assert_true(worst[j].coverage >= LEAST_COVERAGE);
        assert_true(worst[j].width <= (lengths[j] < 64 ? 2.4 : WIDEST));
    }
}

TEST(rare_moves_in_step_among_independent_ones_cost_coverage)
{
    struct outcome worst[ARRAY_LENGTH(lengths)];
    survey(&(struct program){"8, in step in half the shots", 8, 8, 0.5, 1}, worst);
    for (size_t j = 0; j < ARRAY_LENGTH(lengths); j++) {
        assert_true(worst[j].coverage >= 0.85);
        assert_true(worst[j].width <= WIDEST);
    }
}

/* Coverage swings with the count and the share, so here it is summed exactly, on a fine grid. */
TEST(threads_in_step_are_covered_at_every_share)
{
    double worst = 1;
    for (unsigned shots = 20; shots <= 120; shots++) {
        struct ratio_whole whole = {shots, shots, shots};
        struct estimate estimates[121];
        for (unsigned hits = 0; hits <= shots; hits++)
            estimates[hits] = ratio_estimate(&(struct ratio_part){hits, hits, hits}, &whole, 0.95);
        for (unsigned thousandths = 10; thousandths <= 990; thousandths++) {
            double share = thousandths / 1000.0, chance = pow(1 - share, shots), coverage = 0;
            for (unsigned hits = 0; hits <= shots; hits++) {
                coverage += chance * covers(estimates[hits], share);
                chance *= share / (1 - share) * (shots - hits) / (hits + 1);
            }
            worst = fmin(worst, coverage);
        }
    }
    print_message("lowest exact coverage: %.1f%%\n", 100 * worst);
    assert_true(worst >= LEAST_COVERAGE);
}

static double coverage_on_stopping(struct population *population, double half_width)
{
    double covered = 0;
    for (unsigned run = 0; run < RUNS; run++) {
        struct sums sums = {0};
        while (!ratio_is_precise(&sums.part, &sums.whole, 0.95, half_width))
            take_shots(population, 1, &sums);
        struct estimate estimate = ratio_estimate(&sums.part, &sums.whole, 0.95);
        assert_true(estimate.high - estimate.low <= 2 * half_width);
        covered += covers(estimate, population->share);
    }
    return covered / RUNS;
}

TEST(stopping_at_a_precision_keeps_the_coverage)
{
    AUTO_FREE struct population *population = NEW(struct population);
    static const unsigned chosen[] = {0, 2, 3};
    for (size_t i = 0; i < ARRAY_LENGTH(chosen); i++) {
        double worst = 1;
        for (size_t j = 0; shares[j] <= 0.5; j++) {
            populate(population, &programs[chosen[i]], shares[j]);
            worst = fmin(worst, coverage_on_stopping(population, 0.05));
        }
        print_message("| %s | %.1f%% |\n", programs[chosen[i]].name, 100 * worst);
        assert_true(worst >= LEAST_COVERAGE);
    }
}

static struct estimate estimate_of_constant(unsigned shots, double x, double y)
{
    struct sums sums = {0};
    while (shots--) {
        ratio_whole_add(&sums.whole, y);
        ratio_part_add(&sums.part, x, y);
    }
    return ratio_estimate(&sums.part, &sums.whole, 0.95);
}

TEST(shots_that_all_agree_leave_some_doubt)
{
    struct estimate none = estimate_of_constant(200, 0, 8e7),
                    all = estimate_of_constant(200, 8e7, 8e7);
    assert_true(none.fraction == 0 && none.low == 0 && fabs(none.high - 0.01885) < 1e-4);
    assert_true(all.fraction == 1 && all.high == 1 && fabs(all.low - 0.98115) < 1e-4);
    struct estimate steady = estimate_of_constant(200, 6e7, 8e7);
    assert_true(steady.low < 0.747 && steady.low > 0.73 && steady.high > 0.753);
    struct estimate one = estimate_of_constant(1, 50, 100), empty = estimate_of_constant(5, 0, 0);
    assert_true(one.low < 0.1 && one.high > 0.9);
    assert_true(empty.fraction == 0 && empty.low == 0 && empty.high == 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(intervals_cover_the_truth_and_are_narrow),
        cmocka_unit_test(more_threads_than_shots_give_wide_intervals),
        cmocka_unit_test(rare_moves_in_step_among_independent_ones_cost_coverage),
        cmocka_unit_test(threads_in_step_are_covered_at_every_share),
        cmocka_unit_test(stopping_at_a_precision_keeps_the_coverage),
        cmocka_unit_test(shots_that_all_agree_leave_some_doubt),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
