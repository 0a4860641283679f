/* cmocka, with the headers that it needs first, and assertions for errors. */
#pragma once

#include "base/error.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

void assert_ok(struct error *error);
/* Checks that the error has this code and that its message holds `words`, then destroys it. */
void assert_error(struct error *error, enum error_code code, const char *words);
