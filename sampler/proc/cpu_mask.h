/* A set of CPUs. Linux refuses a cpu_set_t wherever more than 1,024 are possible, online or not. */
#pragma once

#include <sched.h>
#include <stdbool.h>

#define MOST_CPUS 8192 /* that Linux can be built for */

/* A zeroed one is empty. A number out of range is in no set. */
struct cpu_mask {
    cpu_set_t sets[MOST_CPUS / CPU_SETSIZE];
};

/* Where a thread may run; 0 is the caller. */
static inline bool cpu_mask_read(pid_t tid, struct cpu_mask *mask)
{
    return sched_getaffinity(tid, sizeof *mask, mask->sets) == 0;
}

static inline bool cpu_mask_write(pid_t tid, const struct cpu_mask *mask)
{
    return sched_setaffinity(tid, sizeof *mask, mask->sets) == 0;
}

static inline bool cpu_mask_has(const struct cpu_mask *mask, size_t cpu)
{
    return CPU_ISSET_S(cpu, sizeof *mask, mask->sets);
}

static inline void cpu_mask_add(struct cpu_mask *mask, size_t cpu)
{
    CPU_SET_S(cpu, sizeof *mask, mask->sets);
}

static inline void cpu_mask_remove(struct cpu_mask *mask, size_t cpu)
{
    CPU_CLR_S(cpu, sizeof *mask, mask->sets);
}

static inline unsigned cpu_mask_count(const struct cpu_mask *mask)
{
    return (unsigned)CPU_COUNT_S(sizeof *mask, mask->sets);
}

static inline void cpu_mask_and(struct cpu_mask *mask, const struct cpu_mask *other)
{
    CPU_AND_S(sizeof *mask, mask->sets, mask->sets, other->sets);
}

static inline void cpu_mask_or(struct cpu_mask *mask, const struct cpu_mask *other)
{
    CPU_OR_S(sizeof *mask, mask->sets, mask->sets, other->sets);
}

static inline bool cpu_mask_is_subset(const struct cpu_mask *part, const struct cpu_mask *whole)
{
    struct cpu_mask common;
    CPU_AND_S(sizeof common, common.sets, part->sets, whole->sets);
    return CPU_EQUAL_S(sizeof common, common.sets, part->sets);
}
