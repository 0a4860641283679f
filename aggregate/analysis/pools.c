#include "aggregate/analysis/pools.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>

#define KERNEL_NAME_LENGTH 15

void pool_table_deinit(struct pool_table *pools)
{
    TABLE_FOR_EACH (struct thread_pool, pool, &pools->by_key)
        free(pool->name);
    table_deinit(&pools->by_key);
}

/* "io-12" gives "io-*", which --thread takes. */
static char *pattern_of(const char *name)
{
    char *pattern = xstrdup(name), *end = pattern;
    for (const char *c = name; *c; c++) {
        if (!isdigit((unsigned char)*c))
            *end++ = *c;
        else if (!isdigit((unsigned char)c[1]))
            *end++ = '*';
    }
    *end = 0;
    return pattern;
}

const struct thread_pool *pool_table_get(struct pool_table *pools, const char *program,
                                         const char *thread_name, const char *entry)
{
    /* Python's default only repeats the entry, and a brief thread ends before it has been read. */
    if (entry && text_matches("Thread-* (*)", thread_name))
        thread_name = program;
    AUTO_FREE char *pattern = pattern_of(thread_name);
    AUTO_FREE char *key = xasprintf("%s\n%s\n%s", program, pattern, entry ? entry : "");
    size_t count = table_count(&pools->by_key);
    bool room = count < MOST_POOLS_KEPT || table_find(&pools->by_key, key, strlen(key));
    bool added;
    struct thread_pool *pool =
        table_get(&pools->by_key, key, room ? strlen(key) : 0, sizeof *pool, &added);
    if (added) {
        *pool = room ? (struct thread_pool){count, program, xstrdup(thread_name), entry}
                     : (struct thread_pool){.id = count};
    } else if (room && strcmp(pool->name, thread_name) != 0) {
        free(pool->name);
        pool->name = xstrdup(pattern);
    }
    return pool;
}

/* A thread that was given no name has the start of its program's, which tells nothing. */
const char *thread_name_or_entry(const char *program, const char *name, const char *entry)
{
    return entry && !strncmp(name, program, KERNEL_NAME_LENGTH) ? entry : name;
}

const char *pool_label(const struct thread_pool *pool)
{
    return pool->name ? thread_name_or_entry(pool->program, pool->name, pool->entry)
                      : "[other pools]";
}
