/*
 * Keeps one lock in one row. A futex's address is the lock's only if its waiters all sleep on it.
 * Many locks park each waiter on a word of its own, wait on conditions, or spin first. So waits
 * are summed by address and again by the class of the lock call, and one of the two is shown.
 */
#pragma once

#include "aggregate/views/locks/lock_stats.h"

/* Ranks `stats->locks`, leaving out the rows that others stand for, and names the classes' rows. */
void lock_classes_rank(struct lock_stats *stats);
