#include "aggregate/verdict/detector.h"

const struct view_table *evidence_table(const struct evidence *evidence, const char *key)
{
    VECTOR_FOR_EACH (tables, &evidence->tables) {
        const struct view_table *table = view_tables_find(*tables, key);
        if (table)
            return table;
    }
    return NULL;
}
