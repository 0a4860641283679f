/* Finds its way through function names as debuggers print them, with spaces and operators. */
#pragma once

#include "base/memory.h"

#include <stdbool.h>

/* Steps over a word, an operator's name, a whole bracket or one byte. NULL if a bracket is open. */
const char *name_step(const char *at);

/* As the sampler would give it: without parameters, return type, version or clone marks. */
NEVER_NULL char *name_tidy(const char *printed);
