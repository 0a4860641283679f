#include "base/clock.h"
#include "sampler/schedule/overhead.h"
#include "sampler/schedule/schedule.h"
#include "tests/unit/support/unit.h"

#define PERIOD (20 * MILLISECOND)
#define BUDGET 0.02

static struct schedule started(void)
{
    struct schedule schedule;
    schedule_init(&schedule, (double)SECOND / PERIOD, BUDGET, 12345);
    schedule_restart(&schedule, SECOND);
    return schedule;
}

static void take_shots(struct schedule *schedule, int count, int64_t cost_ns)
{
    for (int i = 0; i < count; i++) {
        int64_t soonest_ns = schedule->soonest_ns;
        schedule_charge(schedule, cost_ns, cost_ns);
        schedule_advance(schedule, schedule->instant_ns);
        assert_true(schedule->instant_ns >= soonest_ns);
    }
}

TEST(each_period_has_one_instant_anywhere_in_it)
{
    struct schedule schedule = started();
    int tenths[10] = {0};
    for (int i = 0; i < 10000; i++) {
        int64_t start_ns = schedule.period_end_ns;
        assert_int_equal(schedule_advance(&schedule, schedule.instant_ns), 0);
        assert_int_equal(schedule.period_end_ns, start_ns + PERIOD);
        assert_in_range(schedule.instant_ns, start_ns, start_ns + PERIOD - 1);
        tenths[(schedule.instant_ns - start_ns) * 10 / PERIOD]++;
    }
    for (int i = 0; i < 10; i++)
        assert_in_range(tenths[i], 880, 1120);
}

TEST(missed_instants_are_counted_and_not_made_up_for)
{
    struct schedule schedule = started();
    int64_t now_ns = schedule.period_end_ns + 100 * PERIOD + PERIOD / 2;
    assert_in_range(schedule_advance(&schedule, now_ns), 100, 101);
    assert_true(schedule.instant_ns > now_ns);
    take_shots(&schedule, 10, 0);
    assert_true(schedule.instant_ns > now_ns + 9 * PERIOD);
}

TEST(the_rate_follows_what_shots_cost)
{
    struct schedule schedule = started();
    take_shots(&schedule, 300, MILLISECOND);
    assert_in_range(schedule.period_ns, 49 * MILLISECOND, 51 * MILLISECOND);
    take_shots(&schedule, 300, 10 * MICROSECOND);
    assert_int_equal(schedule.period_ns, PERIOD);
}

TEST(one_hiccup_does_not_stall_the_run)
{
    struct schedule schedule = started();
    take_shots(&schedule, 100, 10 * MICROSECOND);
    take_shots(&schedule, 1, SECOND);
    assert_true(schedule.period_ns < 2 * PERIOD);
}

TEST(the_period_grows_until_long_shots_miss_few_instants)
{
    struct schedule schedule = started();
    uint32_t missed = 0;
    for (int i = 0; i < 4000; i++) {
        int64_t duration_ns = i % 4 ? MILLISECOND : PERIOD;
        schedule_charge(&schedule, 0, duration_ns);
        missed += schedule_advance(&schedule, schedule.instant_ns + duration_ns);
    }
    assert_in_range(missed, 1, 4000 / 20);
}

static const struct shot_record usual_shot = {
    .shot.pause_ns = 100 * MICROSECOND, .workers = 2, .workers_ns = 400 * MICROSECOND, .stops = 2};

TEST(all_of_stackshots_time_counts_only_while_no_cpu_is_idle)
{
    struct shot_record shot = usual_shot;
    assert_int_equal(overhead_of_shot(&shot, 200 * MICROSECOND, 2), 100 * MICROSECOND);
    shot.saturated = true;
    assert_true(overhead_of_shot(&shot, 200 * MICROSECOND, 2) > 300 * MICROSECOND);
}

TEST(work_that_fewer_shots_would_not_lessen_does_not_end_them)
{
    struct schedule schedule = started();
    struct shot_record shot = usual_shot;
    shot.saturated = true;
    for (int i = 0; i < 1000; i++)
        take_shots(&schedule, 1, overhead_of_shot(&shot, schedule.period_ns / 2, 2));
    assert_in_range(schedule.period_ns, PERIOD, 4 * PERIOD);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_period_has_one_instant_anywhere_in_it),
        cmocka_unit_test(missed_instants_are_counted_and_not_made_up_for),
        cmocka_unit_test(the_rate_follows_what_shots_cost),
        cmocka_unit_test(the_period_grows_until_long_shots_miss_few_instants),
        cmocka_unit_test(all_of_stackshots_time_counts_only_while_no_cpu_is_idle),
        cmocka_unit_test(work_that_fewer_shots_would_not_lessen_does_not_end_them),
        cmocka_unit_test(one_hiccup_does_not_stall_the_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
