#include "aggregate/views/locks/unclassified.h"

#include "aggregate/views/locks/label.h"

#include <string.h>

#define WAITS_SHOWN 3
/* Less would not change what the first screen says. */
#define NOTABLE_RISE 0.1
#define NOTABLE_THREADS 0.5

struct unclassified_wait {
    struct share share;
    struct place place;
    const char *ruled; /* the function that a rule's `site` would have to name */
    const char *how;   /* the rest of that rule */
};

static const char *manner_of(const struct observation *seen)
{
    if (seen->verdict.category == CATEGORY_IDLE)
        return "lock/mutex syscall=futex";
    if (seen->verdict.category == CATEGORY_USER)
        return "lock/spinlock syscall=none";
    return seen->sample->syscall ? "lock/spinlock syscall=sched_yield" : "lock/spinlock flag=pause";
}

void unclassified_shot(struct tally *waits, const struct observed_shot *shot)
{
    for (size_t i = 0; i < shot->count; i++) {
        const struct observation *seen = shot->observations[i];
        if (!seen->verdict.rule->may_be_lock)
            continue;
        const struct site *site = seen->verdict.site;
        const char *ruled = site ? site->ruled->function : NULL;
        struct place place = verdict_place(&seen->verdict);
        struct unclassified_wait *wait = TALLY_ADD(
            waits, struct unclassified_wait, seen, (uintptr_t)ruled, (uintptr_t)manner_of(seen),
            (uintptr_t)place.function, (uintptr_t)place.file, place.line);
        if (wait->share.samples == 1) {
            wait->place = place;
            wait->ruled = ruled;
            wait->how = manner_of(seen);
        }
    }
}

/* A rule has no way to write a quotation mark, but a star matches one. */
static char *rule_for(const struct unclassified_wait *wait)
{
    if (!wait->ruled)
        return NULL;
    AUTO_FREE char *name = xstrdup(wait->ruled);
    for (char *quote = name; (quote = strchr(quote, '"'));)
        *quote = '*';
    const char *mark = strpbrk(name, " ,=#$") ? "\"" : "";
    return xasprintf("%s site=%s%s%s", wait->how, mark, name, mark);
}

static void add_finding(const struct unclassified_wait *leader, const struct analysis *analysis,
                        struct view_result *result)
{
    struct unclassified_time time = analysis_unclassified(analysis);
    if (time.threads < NOTABLE_THREADS || time.rise < NOTABLE_RISE)
        return;
    AUTO_FREE char *place = lock_place_text(&leader->place);
    char *text = xasprintf("%.1f threads are in unclassified waits, such as in %s. Those "
                           "may be for locks: --show locks has a rule to copy.",
                           time.threads, place);
    VECTOR_PUSH(&result->findings, (struct finding){text, CATEGORY_IDLE, .always = true});
}

void unclassified_finish(struct tally *waits, const struct analysis *analysis,
                         struct view_result *result)
{
    static const struct column columns[] = {{.key = "share"}, {.key = "site"}, {.key = "rule"}};
    tally_rank(waits);
    struct view_table *table = VIEW_TABLES_ADD(
        &result->tables, "unclassified",
        waits->ranked.count ? "Unclassified waits, as shares of all thread time" : NULL, columns);
    table->limit = WAITS_SHOWN;
    VECTOR_FOR_EACH (entry, &waits->ranked) {
        const struct unclassified_wait *wait = *entry;
        struct estimate share = analysis_estimate_on(analysis, &wait->share, BASIS_ALL);
        AUTO_FREE char *rule = rule_for(wait);
        AUTO_FREE char *place = lock_place_text(&wait->place);
        struct row *row = VIEW_TABLE_ADD_ROW(table, ESTIMATE_CELL(share), PLACE_CELL(wait->place),
                                             TEXT_CELL(rule));
        row->heading = xasprintf("%.1f%% [%.1f, %.1f]  %.1f threads in %s%s%s",
                                 100 * share.fraction, 100 * share.low, 100 * share.high,
                                 share.threads, place, rule ? "\n" : "", rule ? rule : "");
    }
    if (!waits->ranked.count)
        return;
    view_table_add_note(table,
                        "Neither names nor their use show what these waits are for. If "
                        "one is for a lock, put its rule in a file and pass that to --rules.");
    add_finding(waits->ranked.items[0], analysis, result);
}
