/* The tables of what the targets may use: their CPUs, and their cgroups' limits. */
#include "aggregate/views/resources/resources.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

#define BINDINGS_SHOWN 16
#define CGROUPS_SHOWN 8
#define SHORTEST_COUNTED 1 /* second: the count reaches a little beyond the shots */
#define CROWDED 1.25       /* runnable threads to a CPU */

static const struct column binding_columns[] = {
    {"processes", .title = ""},
    {"host", .title = "host"},
    {"cpus", .title = "CPUs"},
    {"allowed", .title = "allowed"},
    {"runnable", .title = "runnable"},
    {"waiting", .title = "waiting"},
    {"settings", .title = "started with"},
    {.key = "variable"},
};

static int compare_bindings(const void *left, const void *right)
{
    const struct binding *a = *(const struct binding *const *)left;
    const struct binding *b = *(const struct binding *const *)right;
    /* The most crowded first, in steps wide enough for those that are alike to stay in order. */
    long crowd_a = lround(4 * cpu_demand_waiting(&a->demand));
    long crowd_b = lround(4 * cpu_demand_waiting(&b->demand));
    if (crowd_a != crowd_b)
        return crowd_a > crowd_b ? -1 : 1;
    int order = text_compare(a->host, b->host);
    return order ? order : a->cpus && b->cpus ? strverscmp(a->cpus, b->cpus) : !a->cpus - !b->cpus;
}

static bool has_listed_member(const struct binding *binding)
{
    TABLE_FOR_EACH (const void, member, &binding->members)
        if ((*(const struct known_process *const *)table_key(member))->listed)
            return true;
    return false;
}

static void advise(struct view_table *table, const struct binding *binding, const char *name)
{
    const char *variable = binding_variable(binding);
    if (variable && binding->cpu_count && !table->notes.count &&
        cpu_demand_threads(&binding->demand) > CROWDED * binding->cpu_count)
        view_table_add_note(table, "%s=%u would fit the threads of %s to the CPUs.", variable,
                            binding_fitting_threads(binding, binding->cpu_count), name);
}

/* Shots can take a thread that has just woken for asleep; the kernel's count lacks brief ones. */
static double mean_runnable(const struct cpu_demand *demand, const struct analysis *analysis)
{
    double seconds = analysis->sampling.run_s / analysis->snapshots.concurrency;
    double counted = seconds >= SHORTEST_COUNTED ? (demand->cpu + demand->queued) / seconds : 0;
    return fmax(analysis_threads(analysis, demand->runnable), counted);
}

void cpu_tables_add(const struct bindings *bindings, const struct analysis *analysis,
                    struct view_tables *tables)
{
    struct view_table *table = VIEW_TABLES_ADD(
        tables, "bindings", "CPUs, and the mean number of threads that were runnable on them",
        binding_columns);
    table->limit = BINDINGS_SHOWN;
    VECTOR(const struct binding *) sorted = {0};
    TABLE_FOR_EACH (const struct binding, binding, &bindings->all)
        if (has_listed_member(binding))
            VECTOR_PUSH(&sorted, binding);
    VECTOR_SORT(&sorted, compare_bindings);
    VECTOR_FOR_EACH (each, &sorted) {
        const struct binding *binding = *each;
        AUTO_FREE char *name = binding_name(binding);
        double runnable = mean_runnable(&binding->demand, analysis);
        VIEW_TABLE_ADD_ROW(
            table, TEXT_CELL(name), TEXT_CELL(binding->host), TEXT_CELL(binding->cpus),
            binding->cpus ? COUNT_CELL(binding->cpu_count) : NO_CELL, NUMBER_CELL(runnable),
            NUMBER_CELL(runnable * cpu_demand_waiting(&binding->demand)),
            TEXT_CELL(binding->settings), TEXT_CELL(binding_variable(binding)));
        advise(table, binding, name);
    }
    VECTOR_DEINIT(&sorted);
}

static void add_quotas(const struct table *quotas, struct view_tables *tables)
{
    static const struct column columns[] = {
        {"cgroup", .title = "cgroup"},   {"host", .title = "host"},
        {.key = "quota_cpus"},           {.title = "CPUs"},
        {"periods", .title = "periods"}, {"throttled_periods", .title = "throttled"},
        {"throttled_s", .title = "for"}, {"span_s", .title = "within"},
    };
    struct view_table *table = VIEW_TABLES_ADD(tables, "cpu_quotas", "CPU quotas", columns);
    table->limit = CGROUPS_SHOWN;
    for (int throttled = 1; throttled >= 0; throttled--) {
        TABLE_FOR_EACH (const struct known_cgroup, cgroup, quotas) {
            struct throttling each = cgroup_throttling(cgroup);
            AUTO_FREE char *cpus = xasprintf("%.3g", each.cpus);
            if ((each.throttled_periods > 0) == throttled)
                VIEW_TABLE_ADD_ROW(table, TEXT_CELL(cgroup->path), TEXT_CELL(cgroup->host),
                                   NUMBER_CELL(each.cpus), TEXT_CELL(cpus),
                                   COUNT_CELL(each.periods), COUNT_CELL(each.throttled_periods),
                                   DURATION_CELL(each.throttled_s), DURATION_CELL(each.span_s));
        }
    }
    if (table->rows.count)
        view_table_add_note(table, "The time throttled is summed over the CPUs.");
}

static void add_memory_limits(const struct table *limits, struct view_tables *tables)
{
    static const struct column columns[] = {
        {"cgroup", .title = "cgroup"},     {"host", .title = "host"},
        {"limit_bytes", .title = "limit"}, {"used_bytes", .title = "used, with cache"},
        {"hits", .title = "times hit"},
    };
    struct view_table *table = VIEW_TABLES_ADD(tables, "memory_limits", "Memory limits", columns);
    table->limit = CGROUPS_SHOWN;
    for (int hit = 1; hit >= 0; hit--)
        TABLE_FOR_EACH (const struct known_cgroup, cgroup, limits)
            if ((cgroup_limit_hits(cgroup) > 0) == hit)
                VIEW_TABLE_ADD_ROW(table, TEXT_CELL(cgroup->path), TEXT_CELL(cgroup->host),
                                   BYTES_CELL(cgroup->last.limit.bytes),
                                   BYTES_CELL(cgroup->last.limit.used),
                                   COUNT_CELL(cgroup_limit_hits(cgroup)));
}

void limit_tables_add(const struct cgroup_table *cgroups, struct view_tables *tables)
{
    add_quotas(&cgroups->quotas, tables);
    add_memory_limits(&cgroups->limits, tables);
}
