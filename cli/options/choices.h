/* The words that an option's argument may be, from the tables of views, formats and categories. */
#pragma once

#include "cli/options/table.h"

/* NULL for a kind that has no table. The caller frees it. */
char *choices_of_kind(enum completion kind, const char *separator);
