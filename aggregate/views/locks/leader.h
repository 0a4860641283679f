/* The leading lock and its holder, in words. The caller frees what these return. */
#pragma once

#include "aggregate/analysis/analysis.h"
#include "aggregate/views/locks/lock_stats.h"

/* NULL for a thread of the waiter's own process, whose place says it all. */
char *lock_holder_text(const struct lock_detail *hold);

/*
 * The summary's sentence, from stats whose locks are ranked. Locks that have one name in the
 * processes of one program count together. NULL if no lock leads, or nothing is known of it.
 */
char *leader_describe(const struct lock_stats *stats, const struct analysis *analysis);
