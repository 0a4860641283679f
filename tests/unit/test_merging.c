/* Seeded properties of a report that is made from recordings. */
#include "aggregate/report/report.h"
#include "tests/unit/support/recorded.h"
#include "tests/unit/support/unit.h"

#include <jansson.h>
#include <math.h>

#define SEEDS 30

enum route {
    DIRECT,
    RECORDED
};

/* The JSON report, with every view, on the runs that `order` numbers with its digits. */
static json_t *report_on(uint64_t seed, const char *order, enum route route)
{
    const struct format *format;
    struct report *report;
    assert_ok(format_by_name("json", &format));
    assert_ok(report_create(&(struct report_options){.views = "all", .confidence = 0.95}, &format,
                            1, &report));
    struct recorded file = {0};
    for (; *order; order++) {
        struct run_plan plan = run_plan_draw(10 * seed + (*order - '0'));
        if (route == RECORDED)
            recorded_add_run(&file, &plan);
        else
            assert_ok(run_generate(&plan, report_sink(report)));
    }
    if (route == RECORDED)
        assert_ok(recorded_read(&file, file.count, report_sink(report)));
    VECTOR_DEINIT(&file);

    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    report_write(report, format, &(struct format_style){.columns = 80}, out);
    fclose(out);
    report_destroy(report);
    json_t *json = json_loadb(text, size, 0, NULL);
    assert_non_null(json_object_get(json, "categories"));
    return json;
}

/* The summary as text, from a report that is made for `other` too. */
static char *summary_of(uint64_t seed, const char *other)
{
    const struct format *formats[2];
    struct report *report;
    assert_ok(format_by_name("text", &formats[0]));
    assert_ok(format_by_name(other, &formats[1]));
    assert_ok(report_create(&(struct report_options){.confidence = 0.95}, formats, 2, &report));
    struct run_plan plan = run_plan_draw(seed);
    assert_ok(run_generate(&plan, report_sink(report)));
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    report_write(report, formats[0], &(struct format_style){.columns = 80}, out);
    fclose(out);
    report_destroy(report);
    return text;
}

static bool alike(json_t *a, json_t *b);

static size_t count_alike(json_t *array, json_t *item)
{
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(array); i++)
        count += alike(json_array_get(array, i), item);
    return count;
}

/* Equal but for the rounding of sums, and the order of lists, in which ties may fall either way. */
static bool alike(json_t *a, json_t *b)
{
    if (json_equal(a, b))
        return true;
    if (json_is_number(a) && json_is_number(b))
        return fabs(json_number_value(a) - json_number_value(b)) < 2e-6;
    if (json_is_array(a) && json_is_array(b)) {
        for (size_t i = 0; i < json_array_size(a); i++) {
            if (count_alike(a, json_array_get(a, i)) != count_alike(b, json_array_get(a, i)))
                return false;
        }
        return json_array_size(a) == json_array_size(b);
    }
    for (void *at = json_object_iter(a); at; at = json_object_iter_next(a, at)) {
        if (!alike(json_object_iter_value(at), json_object_get(b, json_object_iter_key(at))))
            return false;
    }
    return json_is_object(a) && json_object_size(a) == json_object_size(b);
}

/* Takes over both reports. */
static void assert_reports(json_t *a, json_t *b, bool exactly)
{
    assert_int_equal(json_object_size(a), json_object_size(b));
    for (void *at = json_object_iter(a); at; at = json_object_iter_next(a, at)) {
        json_t *ours = json_object_iter_value(at),
               *theirs = json_object_get(b, json_object_iter_key(at));
        if (exactly ? json_equal(ours, theirs) : alike(ours, theirs))
            continue;
        json_dumpf(ours, stderr, JSON_ENCODE_ANY);
        fputs("\n", stderr);
        json_dumpf(theirs, stderr, JSON_ENCODE_ANY);
        fail_msg("the reports differ in \"%s\"", json_object_iter_key(at));
    }
    json_decref(a);
    json_decref(b);
}

static size_t take_warnings(json_t *report)
{
    size_t count = json_array_size(json_object_get(report, "warnings"));
    json_object_del(report, "warnings");
    return count;
}

/* Only the leading sites are listed, and a tie for the last place goes to the first one read. */
static void keep_fractions_of_sites(json_t *report)
{
    json_t *sites = json_object_get(report, "sites");
    for (size_t i = 0; i < json_array_size(sites); i++) {
        json_t *share = json_object_get(json_array_get(sites, i), "share");
        assert_int_equal(json_array_set(sites, i, json_object_get(share, "fraction")), 0);
    }
}

TEST(a_recording_gives_the_same_report_as_the_run)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++)
        assert_reports(report_on(seed, "01", DIRECT), report_on(seed, "01", RECORDED), true);
}

TEST(the_order_of_runs_does_not_matter)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        json_t *one = report_on(seed, "012", DIRECT), *other = report_on(seed, "201", DIRECT);
        /* A warning may quote the first case that was read, so only their number must agree. */
        assert_int_equal(take_warnings(one), take_warnings(other));
        keep_fractions_of_sites(one);
        keep_fractions_of_sites(other);
        assert_reports(one, other, false);
    }
}

TEST(a_run_given_twice_counts_once)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        json_t *once = report_on(seed, "01", RECORDED), *twice = report_on(seed, "010", RECORDED);
        /* It may be told of the repeat. */
        assert_in_range(take_warnings(twice) - take_warnings(once), 0, 1);
        assert_reports(once, twice, true);
    }
}

TEST(rows_that_nothing_prints_do_not_change_the_summary)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        AUTO_FREE char *alone = summary_of(seed, "text"), *with_all = summary_of(seed, "html");
        assert_string_equal(alone, with_all);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_recording_gives_the_same_report_as_the_run),
        cmocka_unit_test(the_order_of_runs_does_not_matter),
        cmocka_unit_test(a_run_given_twice_counts_once),
        cmocka_unit_test(rows_that_nothing_prints_do_not_change_the_summary),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
