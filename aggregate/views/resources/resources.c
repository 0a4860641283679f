/* CPUs, cgroup limits, memory, I/O and hardware counters. */
#include "aggregate/views/resources/resources.h"

static void gather(void *state, const struct observed_shot *shot)
{
    struct resource_use *use = state;
    accounts_add_shot(&use->accounts, shot);
    bindings_add_shot(&use->bindings, shot);
}

static void accept_event(void *state, const struct event *event)
{
    struct resource_use *use = state;
    accounts_accept(&use->accounts, event);
    bindings_accept(&use->bindings, event);
}

static void finish(void *state, const struct analysis *analysis, struct view_result *result)
{
    const struct resource_use *use = result->data->resources = state;
    if (result->unprinted)
        return;
    cpu_tables_add(&use->bindings, analysis, &result->tables);
    limit_tables_add(&analysis->cgroups, &result->tables);
    process_tables_add(&use->accounts, &result->tables);
    course_table_add(&use->accounts, &result->tables);
}

static void deinit(void *state)
{
    struct resource_use *use = state;
    accounts_deinit(&use->accounts);
    bindings_deinit(&use->bindings);
}

const struct view resources_view = {
    .name = "resources",
    .timed = true,
    .state_size = sizeof(struct resource_use),
    .shot = gather,
    .event = accept_event,
    .finish = finish,
    .deinit = deinit,
};
