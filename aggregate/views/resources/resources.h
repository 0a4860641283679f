/* What the resources view has gathered, for its tables and for the verdict's detectors. */
#pragma once

#include "aggregate/views/resources/accounts.h"
#include "aggregate/views/resources/bindings.h"
#include "aggregate/views/view.h"

struct resource_use {
    struct accounts accounts;
    struct bindings bindings;
};

/* Each adds its tables to the view's. */
void cpu_tables_add(const struct bindings *bindings, const struct analysis *analysis,
                    struct view_tables *tables);
void limit_tables_add(const struct cgroup_table *cgroups, struct view_tables *tables);
void process_tables_add(const struct accounts *accounts, struct view_tables *tables);
void course_table_add(const struct accounts *accounts, struct view_tables *tables);
