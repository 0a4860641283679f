#include "aggregate/analysis/cgroups.h"

#include "aggregate/analysis/window.h"
#include "base/clock.h"

#define MOST_CGROUPS 100000
#define FEWEST_THROTTLED 3
#define NOTABLE_PERIODS 0.1
#define NOTABLE_TIME 0.05

void cgroup_table_deinit(struct cgroup_table *table)
{
    table_deinit(&table->quotas);
    table_deinit(&table->limits);
}

/* Runs may come in any order. */
static void add(struct table *cgroups, struct table *strings, const struct run *run,
                const char *path, const struct cgroup_reading *reading)
{
    const char *key[] = {table_intern(strings, run->host), table_intern(strings, path),
                         table_intern(strings, run->boot_id)};
    if (table_count(cgroups) >= MOST_CGROUPS && !table_find(cgroups, key, sizeof key))
        return;
    bool added;
    struct known_cgroup *cgroup = table_get(cgroups, key, sizeof key, sizeof *cgroup, &added);
    cgroup->host = key[0];
    cgroup->path = key[1];
    if (added || reading->unix_ns < cgroup->first.unix_ns)
        cgroup->first = *reading;
    if (added || reading->unix_ns >= cgroup->last.unix_ns)
        cgroup->last = *reading;
}

void cgroup_table_add(struct cgroup_table *table, struct table *strings, const struct run *run,
                      const struct resources *reading)
{
    struct cgroup_reading kept = {window_add(run->start_unix_ns, reading->time_ns), reading->quota,
                                  reading->limit};
    kept.quota.cgroup = kept.limit.cgroup = NULL;
    if (reading->quota.cgroup && reading->quota.period_ns)
        add(&table->quotas, strings, run, reading->quota.cgroup, &kept);
    if (reading->limit.cgroup)
        add(&table->limits, strings, run, reading->limit.cgroup, &kept);
}

struct throttling cgroup_throttling(const struct known_cgroup *cgroup)
{
    const struct cpu_quota *first = &cgroup->first.quota, *last = &cgroup->last.quota;
    return (struct throttling){
        .cpus = (double)last->quota_ns / (double)last->period_ns,
        .span_s = (double)(cgroup->last.unix_ns - cgroup->first.unix_ns) / SECOND,
        .periods = total_growth(first->periods, last->periods),
        .throttled_periods = total_growth(first->throttled_periods, last->throttled_periods),
        .throttled_s = (double)total_growth(first->throttled_ns, last->throttled_ns) / SECOND,
    };
}

uint64_t cgroup_limit_hits(const struct known_cgroup *cgroup)
{
    return total_growth(cgroup->first.limit.hits, cgroup->last.limit.hits);
}

const struct known_cgroup *cgroup_most_throttled(const struct cgroup_table *table)
{
    const struct known_cgroup *worst = NULL;
    double most_s = 0;
    TABLE_FOR_EACH (const struct known_cgroup, cgroup, &table->quotas) {
        struct throttling each = cgroup_throttling(cgroup);
        if (each.throttled_periods >= FEWEST_THROTTLED && each.span_s > 0 &&
            (double)each.throttled_periods >= NOTABLE_PERIODS * (double)each.periods &&
            each.throttled_s >= NOTABLE_TIME * each.span_s && each.throttled_s > most_s) {
            worst = cgroup;
            most_s = each.throttled_s;
        }
    }
    return worst;
}
