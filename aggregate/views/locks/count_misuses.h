/* Tells of locks taken in both orders, and of unlocks by a thread that did not hold the lock. */
#pragma once

#include "aggregate/views/view.h"

/* Adds a table, and a warning for each of the first few, so that any report shows them. */
void misuses_add(const struct lock_counts *counts, struct view_result *result);
