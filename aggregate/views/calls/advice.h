/* What to do about a spinner, where its cause is known. docs/polls.md gives each line's source. */
#pragma once

#include "aggregate/analysis/analysis.h"
#include "aggregate/views/calls/spinners.h"

/* Sentences, which the caller frees; or NULL. */
char *advice_for(const struct spinner *spinner, const struct analysis *analysis);
/* Likewise, if some ranks spin in MPI far less than others, beyond chance. */
char *advice_on_imbalance(const struct spinners *spinners, const struct analysis *analysis);
