#include "base/limits.h"
#include "base/table.h"
#include "base/text.h"
#include "base/vector.h"
#include "tests/unit/support/unit.h"

#include <string.h>

static void assert_cleans_to(const char *bytes, const char *expected)
{
    char *clean = text_clean(bytes), *again = text_clean(clean);
    assert_string_equal(clean, expected);
    assert_string_equal(again, expected);
    free(clean);
    free(again);
}

TEST(unsafe_bytes_are_spelled_out)
{
    assert_cleans_to("caf\xc3\xa9 \xf0\x9f\x94\x92", "caf\xc3\xa9 \xf0\x9f\x94\x92");
    assert_cleans_to("a\n\x1b[2J", "a\\x0a\\x1b[2J");
    assert_cleans_to("\xc2\x9b", "\\xc2\\x9b");
    assert_cleans_to("\xc0\xaf\xff\xe2\x82", "\\xc0\\xaf\\xff\\xe2\\x82");
    assert_cleans_to("\xed\xa0\x80", "\\xed\\xa0\\x80");
}

TEST(long_text_is_cut)
{
    char text[LIMIT_TEXT + 2] = {0}, cut[LIMIT_TEXT + 1] = {0};
    memset(text, 'x', LIMIT_TEXT);
    assert_cleans_to(text, text);
    text[LIMIT_TEXT] = 'x';
    memset(cut, '.', LIMIT_TEXT);
    memset(cut, 'x', LIMIT_TEXT - 3);
    assert_cleans_to(text, cut);
}

TEST(a_table_keeps_its_order_through_removals)
{
    struct table table = {0};
    for (int key = 100; key > 0; key--)
        *(int *)table_get(&table, &key, sizeof key, sizeof(int), NULL) = key;
    TABLE_FOR_EACH (int, value, &table)
        if (*value % 2)
            table_remove(&table, value);
    int expected = 100;
    TABLE_FOR_EACH (int, value, &table) {
        assert_int_equal(*(const int *)table_key(value), expected);
        expected -= 2;
    }
    assert_int_equal(table_count(&table), 50);
    table_deinit(&table);
}

TEST(a_vector_grows_with_zeroes)
{
    VECTOR(int) numbers = {0};
    VECTOR_PUSH(&numbers, 7);
    *VECTOR_AT(&numbers, 99) = 3;
    int sum = 0;
    VECTOR_FOR_EACH (number, &numbers)
        sum += *number;
    assert_int_equal(sum, 10);
    assert_int_equal(numbers.count, 100);
    VECTOR_DEINIT(&numbers);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unsafe_bytes_are_spelled_out),
        cmocka_unit_test(long_text_is_cut),
        cmocka_unit_test(a_table_keeps_its_order_through_removals),
        cmocka_unit_test(a_vector_grows_with_zeroes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
