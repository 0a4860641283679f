/* Python's line tables and long names, where real programs seldom lead. */
#include "aggregate/views/fit.h"
#include "sampler/probes/python/lines.h"
#include "tests/unit/support/unit.h"

#include <string.h>

static void a_table_that_was_cut_gives_no_line_beyond_its_end(void **state)
{
    (void)state;
    static const uint8_t lnotab[] = {4, 1, 6, 0xff};
    struct line_table table = {9, lnotab, sizeof lnotab, true, 10};
    assert_int_equal(python_line_of(&table, 4), 11);
    assert_int_equal(python_line_of(&table, 500), 10);
    table.whole = false;
    assert_int_equal(python_line_of(&table, 4), 11);
    assert_int_equal(python_line_of(&table, 500), 0);
}

static void shortening_takes_no_lambda_for_a_template(void **state)
{
    (void)state;
    AUTO_FREE char *name = fit_function("outer.<lambda>.<locals>.inner_function", 34);
    assert_non_null(strstr(name, "<lambda>"));
}

static void a_long_call_leaves_room_for_the_line(void **state)
{
    (void)state;
    struct place place = {.call = "array_function_dispatch.<locals>.decorator.<locals>.public_api",
                          .function = "augment",
                          .file = "/home/train.py",
                          .line = 5};
    AUTO_FREE char *text = fit_place(&place, 50);
    assert_string_equal(text, "array_function_dispatch.... < augment (train.py:5)");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_table_that_was_cut_gives_no_line_beyond_its_end),
        cmocka_unit_test(shortening_takes_no_lambda_for_a_template),
        cmocka_unit_test(a_long_call_leaves_room_for_the_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
