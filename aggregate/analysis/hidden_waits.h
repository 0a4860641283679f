/* Runtimes whose lock waits cannot be told from outside, so that the share of lock wait lacks them.
 */
#pragma once

#include "aggregate/analysis/catalog.h"

/* What the runtimes among these frames hide, as a noun phrase that the caller frees; or NULL. */
char *hidden_waits_text(const struct catalog *catalog);
