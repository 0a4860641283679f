#include "tests/unit/support/unit.h"

#include <string.h>

void assert_ok(struct error *error)
{
    if (error)
        fail_msg("unexpected error: %s", error->message);
}

void assert_error(struct error *error, enum error_code code, const char *words)
{
    if (!error) {
        fail_msg("no error, but expected one with \"%s\"", words);
        return;
    }
    if (!strstr(error->message, words))
        fail_msg("\"%s\" lacks \"%s\"", error->message, words);
    assert_int_equal(error->code, code);
    error_destroy(error);
}
