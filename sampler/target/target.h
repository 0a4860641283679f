/*
 * The one interface to a target's memory, mappings, threads and files. live.h puts a running
 * process behind it, and core/core_target.h a core file.
 */
#pragma once

#include "sampler/target/files.h"
#include "sampler/target/maps.h"

/* A plain value that owns nothing: make it on the stack, copy it, and pass its address down. */
struct target_reader {
    const struct target_operations *operations;
    pid_t pid;
    pid_t tid;           /* the thread to read through, since the leader may have exited */
    const void *context; /* the implementation's */
};

struct memory_range {
    uint64_t address;
    size_t size;
};

enum {
    TARGET_MAX_RANGES = 1024 /* IOV_MAX */
};

/* What a target may open, and where its paths lead. */
struct target_identity {
    struct credentials user;
    pid_t inner_pid;  /* as the target sees it, in its own PID namespace */
    uint64_t root[3]; /* equal for targets that have one root directory; zeros if unknown */
};

/* What became of the thread that a lock names. */
struct thread_whereabouts {
    pid_t tid, pid; /* `tid` is 0 if our id for it is not known */
    bool alive, unknown;
};

/* The functions below describe these. All but the first three may be NULL. */
struct target_operations {
    size_t (*read)(const struct target_reader *target, const struct memory_range *ranges,
                   size_t count, void *bytes);
    bool (*read_maps)(const struct target_reader *target, enum maps_filter filter,
                      struct maps *maps);
    bool (*read_threads)(const struct target_reader *target, pid_t **tids, size_t *count);
    bool (*still_maps)(const struct target_reader *target, const struct mapping *mapping);
    bool (*identify)(const struct target_reader *target, struct target_identity *identity);
    pid_t (*inner_tid)(const struct target_reader *target);
    int (*open_root)(const struct target_reader *target);
    int (*open_mapped)(const struct target_reader *target, const struct mapping *mapping);
    int (*open_inside)(const struct target_reader *target, const char *path);
    struct thread_whereabouts (*find_thread)(const struct target_reader *target, pid_t inner_tid,
                                             bool anywhere);
};

/*
 * Reads up to TARGET_MAX_RANGES ranges into `bytes`, one after another. Returns how many bytes came
 * before the first page that is not mapped. If that is none, errno is EFAULT, or else tells why the
 * target cannot be read at all: ESRCH once it has ended, EPERM if it is closed to us.
 */
static inline size_t target_read_ranges(const struct target_reader *target,
                                        const struct memory_range *ranges, size_t count,
                                        void *bytes)
{
    return target->operations->read(target, ranges, count, bytes);
}

/* The same for one range. */
static inline size_t target_read(const struct target_reader *target, uint64_t address, void *bytes,
                                 size_t size)
{
    return target_read_ranges(target, &(struct memory_range){address, size}, 1, bytes);
}

static inline bool target_read_exactly(const struct target_reader *target, uint64_t address,
                                       void *bytes, size_t size)
{
    return target_read(target, address, bytes, size) == size;
}

/* Fails if the target has ended or is closed to us. */
static inline bool target_read_maps(const struct target_reader *target, enum maps_filter filter,
                                    struct maps *maps)
{
    return target->operations->read_maps(target, filter, maps);
}

/* The caller frees `tids`. */
static inline bool target_read_threads(const struct target_reader *target, pid_t **tids,
                                       size_t *count)
{
    return target->operations->read_threads(target, tids, count);
}

/* Whether the same path is still mapped at the same addresses. Cheaper than reading the maps. */
static inline bool target_still_maps(const struct target_reader *target,
                                     const struct mapping *mapping)
{
    return !target->operations->still_maps || target->operations->still_maps(target, mapping);
}

static inline bool target_identify(const struct target_reader *target,
                                   struct target_identity *identity)
{
    return target->operations->identify && target->operations->identify(target, identity);
}

/* The id by which the thread `tid` knows itself, in its own PID namespace; 0 once it has ended. */
static inline pid_t target_inner_tid(const struct target_reader *target)
{
    return target->operations->inner_tid ? target->operations->inner_tid(target) : target->tid;
}

/* An O_PATH descriptor of the target's root directory, or -1. */
static inline int target_open_root(const struct target_reader *target)
{
    return target->operations->open_root ? target->operations->open_root(target) : -1;
}

/* Opens, without its path, a file that the target has mapped: check that it is this one. Or -1. */
static inline int target_open_mapped(const struct target_reader *target,
                                     const struct mapping *mapping)
{
    return target->operations->open_mapped ? target->operations->open_mapped(target, mapping) : -1;
}

/* Opens a path from within the target's user namespace, if that is not ours. Likewise. */
static inline int target_open_inside(const struct target_reader *target, const char *path)
{
    return target->operations->open_inside ? target->operations->open_inside(target, path) : -1;
}

/* Nothing in it changes, and /proc knows nothing of it: its pid there may be another's. */
static inline bool target_is_core(const struct target_reader *target)
{
    return target->operations->find_thread;
}

/* Only of a core. With `anywhere`, the thread may be of another process. */
static inline struct thread_whereabouts target_find_thread(const struct target_reader *target,
                                                           pid_t inner_tid, bool anywhere)
{
    return target->operations->find_thread(target, inner_tid, anywhere);
}

/* The same target, by way of another of its threads. */
static inline struct target_reader target_through(const struct target_reader *target, pid_t tid)
{
    return (struct target_reader){target->operations, target->pid, tid, target->context};
}
