/* Finds the option that a mistyped one was meant to be. */
#pragma once

#include "cli/options/table.h"

/* `typed` is without its dashes and value. NULL when nothing is near. */
const struct option_spec *suggest_option(const char *typed);
