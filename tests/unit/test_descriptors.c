/* The kernel's socket tables, and the bounds on what a run keeps of descriptors. */
#include "sampler/probes/descriptors/socket_line.h"
#include "sampler/probes/descriptors/store.h"
#include "tests/unit/support/unit.h"

#include <string.h>

static void assert_end(const struct socket_end *end, const char *expected)
{
    AUTO_FREE char *text = socket_end_text(end);
    assert_string_equal(text, expected);
}

static void both_families_name_one_connection_alike(void **state)
{
    (void)state;
    struct socket_line v4, v6;
    assert_true(socket_line_parse_inet(
        "  0: 0100007F:9C40 0100007F:0050 01 00000000:00000000 00:00000000 00000000 0 0 77 1",
        &v4));
    assert_true(socket_line_parse_inet(
        "  1: 0000000000000000FFFF00000100007F:0050 0000000000000000FFFF00000100007F:9C40 01 "
        "00000000:00000000 00:00000000 00000000  1000 0 78 1",
        &v6));
    assert_end(&v4.ends[0], "127.0.0.1:40000");
    assert_end(&v6.ends[0], "127.0.0.1:80");
    assert_memory_equal(&v4.ends[1], &v6.ends[0], sizeof v4.ends[1]);
    assert_int_equal(v6.inode, 78);
    assert_true(v4.connected && !v4.listener && socket_line_is_local(&v4));
}

static void headings_and_torn_lines_are_no_sockets(void **state)
{
    (void)state;
    struct socket_line line;
    const char *texts[] = {"", "  sl  local_address rem_address   st", "0: 0100007F:9C40 0100",
                           "Num       RefCount Protocol Flags    Type St Inode Path"};
    for (size_t i = 0; i < ARRAY_LENGTH(texts); i++) {
        assert_false(socket_line_parse_inet(texts[i], &line));
        assert_false(socket_line_parse_unix(texts[i], &line));
    }
    assert_true(
        socket_line_parse_unix("00ab: 00000002 00000000 00010000 0001 01    91 @a b", &line));
    assert_true(line.listener && line.inode == 91);
    assert_string_equal(line.path, "@a b");
}

static void a_full_store_keeps_only_kinds(void **state)
{
    (void)state;
    struct descriptor_store store = {0};
    struct descriptor draft = {.kind = DESCRIPTOR_SOCKET, .name = "socket:[1]", .local = "a\033"};
    const struct descriptor *first = descriptor_store_keep(&store, &draft, NULL), *last = NULL;
    assert_string_equal(first->local, "a\\x1b");
    assert_ptr_equal(descriptor_store_keep(&store, &draft, NULL), first);
    for (draft.number = 1; draft.number < 21000; draft.number++)
        last = descriptor_store_keep(&store, &draft, NULL);
    assert_string_equal(last->name, "(socket)");
    assert_int_equal(last->id, 20000);
    descriptor_store_deinit(&store);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_families_name_one_connection_alike),
        cmocka_unit_test(headings_and_torn_lines_are_no_sockets),
        cmocka_unit_test(a_full_store_keeps_only_kinds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
