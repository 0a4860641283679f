#include "aggregate/json/writer.h"
#include "tests/unit/support/unit.h"

#include <math.h>

static void assert_wrote(struct json_writer *writer, const char *expected)
{
    VECTOR_PUSH(&writer->text, '\0');
    assert_string_equal(writer->text.items, expected);
    json_writer_deinit(writer);
}

static void put_nested(struct json_writer *writer)
{
    json_begin(writer, NULL, '{');
    json_begin(writer, "none", '[');
    json_end(writer, ']');
    json_begin(writer, "rows", '[');
    json_begin(writer, NULL, '{');
    json_put_bool(writer, "a", true);
    json_put_null(writer, "b");
    json_end(writer, '}');
    json_end(writer, ']');
    json_end(writer, '}');
    json_end_line(writer);
}

TEST(lines_are_compact_or_indented)
{
    struct json_writer compact = {0}, indented = {.indented = true};
    put_nested(&compact);
    put_nested(&compact);
    assert_wrote(&compact, "{\"none\":[],\"rows\":[{\"a\":true,\"b\":null}]}\n"
                           "{\"none\":[],\"rows\":[{\"a\":true,\"b\":null}]}\n");
    put_nested(&indented);
    assert_wrote(&indented,
                 "{\n  \"none\": [],\n  \"rows\": [\n    {\"a\": true, \"b\": null}\n  ]\n}\n");
}

TEST(any_text_gives_valid_json)
{
    const char *texts[] = {"", "plain", "a\"b\\", "\n\x01", "caf\xc3\xa9", "\xff", NULL};
    struct json_writer writer = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(texts); i++)
        json_put_text(&writer, NULL, texts[i]);
    assert_wrote(&writer, "\"\",\"plain\",\"a\\\"b\\\\\",\"\\n\\u0001\",\"caf\xc3\xa9\",null,null");
}

TEST(any_number_gives_valid_json)
{
    struct json_writer writer = {0};
    json_put_integer(&writer, NULL, INT64_MIN);
    json_put_hex(&writer, NULL, UINT64_MAX);
    json_put_number(&writer, NULL, 1.0 / 3);
    json_put_number(&writer, NULL, NAN);
    json_put_exact(&writer, NULL, 1 + 0x1p-16);
    json_put_exact(&writer, NULL, INFINITY);
    assert_wrote(&writer, "-9223372036854775808,\"0xffffffffffffffff\",0.3333333333,null,"
                          "1.0000152587890625,null");
}

TEST(items_that_are_taken_back_leave_no_comma)
{
    struct json_writer writer = {0}, items = {0};
    for (int i = 0; i < 5; i++) {
        size_t start = items.text.count;
        json_put_integer(&items, NULL, i);
        if (i % 2 == 0)
            json_truncate(&items, start);
    }
    json_put_items(&writer, NULL, &items);
    json_put_items(&writer, NULL, &items);
    assert_wrote(&writer, "[1,3],[]");
    json_writer_deinit(&items);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lines_are_compact_or_indented),
        cmocka_unit_test(any_text_gives_valid_json),
        cmocka_unit_test(any_number_gives_valid_json),
        cmocka_unit_test(items_that_are_taken_back_leave_no_comma),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
