/* Reads the limits that a process's cgroups, of version 1 or 2, put on its CPU time and memory. */
#pragma once

#include "base/resources.h"
#include "base/table.h"
#include "base/vector.h"

enum controller {
    CONTROLLER_CPU,
    CONTROLLER_MEMORY,
    CONTROLLER_FREEZER,
    CONTROLLER_UNIFIED, /* version 2, for whichever has no hierarchy of its own */
};

struct cgroup_mount {
    enum controller controller;
    char *root; /* the cgroup that is at `point` */
    char *point;
};

/* A zeroed one knows no mount. */
struct cgroups {
    VECTOR(struct cgroup_mount) mounts;
    struct table latest; /* by the text of /proc/PID/cgroup, which many processes share */
    struct table paths;
};

void cgroups_deinit(struct cgroups *cgroups);
/* For each line of our own /proc/self/mountinfo. */
void cgroups_add_mount(struct cgroups *cgroups, const char *line);

/* `membership` is the text of /proc/PID/cgroup. The names last until cgroups_deinit. */
void cgroups_read(struct cgroups *cgroups, const char *membership, struct cpu_quota *quota,
                  struct memory_limit *limit);
bool cgroups_are_frozen(struct cgroups *cgroups, const char *membership);
/* Makes the next cgroups_read ask the kernel again. */
void cgroups_expire(struct cgroups *cgroups);
