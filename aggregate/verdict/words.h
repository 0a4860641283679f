/* Pieces of the verdict's sentences. The caller frees what these return. */
#pragma once

#include "aggregate/verdict/detector.h"
#include "aggregate/views/latency/wait_stats.h"

/* "recv < query_backend (db.c:52) < serve", kept short. */
char *words_place(const struct evidence *evidence, const struct place *place);
/* "1 thread", "14 threads", "0.4 threads": a mean number, rounded where that does no harm. */
char *words_threads(double threads);
/* "8 threads (worker)", "The main thread", to open a sentence. */
char *words_pool(const struct pool_waits *pool, double threads);
/* "for a reply from postgres (10.0.0.2:5432), in recv < query (db.c:52)", to follow "waits". */
char *words_wait(const struct evidence *evidence, const struct wait *wait);
/* Adds a sentence to the allocated `*text`. */
PRINTF_LIKE(2, 3) void words_add(char **text, const char *format, ...);
