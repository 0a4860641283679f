/* What the limits of the targets' cgroups did between their first reading and their last. */
#pragma once

#include "base/resources.h"
#include "base/table.h"

struct cgroup_reading {
    int64_t unix_ns;
    struct cpu_quota quota;
    struct memory_limit limit;
};

/* One cgroup's quota or its memory limit, on one host. Only that member of a reading counts. */
struct known_cgroup {
    const char *host, *path;
    struct cgroup_reading first, last;
};

/* A zeroed one is empty. */
struct cgroup_table {
    struct table quotas, limits; /* of struct known_cgroup */
};

struct throttling {
    double cpus; /* that the quota is worth */
    double span_s;
    uint64_t periods, throttled_periods;
    double throttled_s; /* summed over CPUs */
};

void cgroup_table_deinit(struct cgroup_table *table);
/* The names are kept in `strings`. */
void cgroup_table_add(struct cgroup_table *table, struct table *strings, const struct run *run,
                      const struct resources *reading);

struct throttling cgroup_throttling(const struct known_cgroup *cgroup);
uint64_t cgroup_limit_hits(const struct known_cgroup *cgroup);
/* The one whose quota cost the most time, if that is more than a trifle; or NULL. */
const struct known_cgroup *cgroup_most_throttled(const struct cgroup_table *table);

/* What a total grew by. One that was reset, as when a cgroup is made anew, grew by nothing known.
 */
static inline uint64_t total_growth(uint64_t first, uint64_t last)
{
    return last > first ? last - first : 0;
}
