/* The leading lock and its holder, in words. The caller frees what these return. */
#pragma once

#include "aggregate/analysis/analysis.h"
#include "aggregate/views/locks/ledger.h"

/* NULL for a thread of the waiter's own process, whose place says it all. */
char *lock_holder_text(const struct lock_detail *hold);

/*
 * The summary's sentence, from a ledger whose accounts are ranked. Locks that have one name in the
 * processes of one program count together. NULL if no lock leads, or nothing is known of it.
 */
char *leader_describe(const struct ledger *ledger, const struct analysis *analysis);
