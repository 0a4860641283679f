/* Sorts threads into pools: those of one program with one entry, whose names differ only in
 * numbers. */
#pragma once

#include "base/sample.h"
#include "base/table.h"

/* Further pools are counted as one, which has no name. */
#define MOST_POOLS_KEPT 1000

/* It lasts as long as the analysis. */
struct thread_pool {
    uint32_t id; /* counts from 0 */
    const char *program;
    char *name;        /* "io-*" once its threads' names have differed */
    const char *entry; /* the function that they began in, or NULL */
};

/* A zeroed one is empty. */
struct pool_table {
    struct table by_key;
};

void pool_table_deinit(struct pool_table *pools);
/* `program` and `entry` must last. */
const struct thread_pool *pool_table_get(struct pool_table *pools, const char *program,
                                         const char *thread_name, const char *entry);
/* Its threads' name, or their entry if they were given no name of their own. */
const char *pool_label(const struct thread_pool *pool);
/* Likewise for one thread. */
const char *thread_name_or_entry(const char *program, const char *name, const char *entry);
