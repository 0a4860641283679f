#include "aggregate/verdict/detector.h"

#define FEWEST_SHOTS 10

const struct view_table *evidence_table(const struct evidence *evidence, const char *key)
{
    VECTOR_FOR_EACH (tables, &evidence->tables) {
        const struct view_table *table = view_tables_find(*tables, key);
        if (table)
            return table;
    }
    return NULL;
}

bool evidence_is_thin(const struct evidence *evidence)
{
    /* The cores of many hosts are as many shots, and yet of one instant. */
    const struct analysis *analysis = evidence->analysis;
    return (double)analysis->scope.shot /
               (analysis->sampling.cores ? analysis->snapshots.concurrency : 1) <
           FEWEST_SHOTS;
}

const char *evidence_finding(const struct evidence *evidence, enum category category)
{
    VECTOR_FOR_EACH (finding, evidence->findings)
        if (!finding->alarm && !finding->always && !finding->stuck && finding->category == category)
            return finding->text;
    return NULL;
}
