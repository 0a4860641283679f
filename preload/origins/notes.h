/*
 * Keeps the table of base/origin_table.h. After notes_init, nothing here locks, allocates or
 * changes errno, so it is safe in a signal handler and after fork.
 */
#pragma once

void notes_init(void);

/* Notes the caller's stack as the origin of `fd`, which it returns. Ignores a negative one. */
int notes_made(int fd);
/* Call before `fd` is closed: afterwards the number may be another thread's. */
void notes_closing(int fd);
