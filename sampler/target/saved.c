#include "sampler/target/saved.h"

#include "base/clock.h"
#include "sampler/proc/files.h"
#include "sampler/target/live.h"

#include <errno.h>
#include <string.h>

/* Asked after a read, since what came from a later program would give wrong names. */
static bool runs(const struct target_reader *target)
{
    const struct saved_program *program = target->context;
    pid_t pid = target->pid;
    struct proc_stat stat;
    return (proc_read_stat(pid, target->tid, &stat) ||
            (target->tid != pid && proc_read_stat(pid, pid, &stat))) &&
           stat.program == program->id;
}

#define AS_LIVE(target) LIVE_TARGET((target)->pid, (target)->tid)

static size_t read_memory(const struct target_reader *target, const struct memory_range *ranges,
                          size_t count, void *bytes)
{
    size_t size = target_read_ranges(AS_LIVE(target), ranges, count, bytes);
    int failure = errno;
    bool valid = (size || failure != ESRCH) && runs(target);
    errno = valid ? failure : ESRCH;
    return valid ? size : 0;
}

static bool read_maps(const struct target_reader *target, enum maps_filter filter,
                      struct maps *maps)
{
    struct saved_program *program = (struct saved_program *)target->context;
    int64_t now = clock_now();
    if (target_read_maps(AS_LIVE(target), filter, maps)) {
        if (runs(target)) {
            program->read_ns = now;
            return true;
        }
        maps_deinit(maps);
    }
    /* The caller has newer ones, and would take these for a change. */
    if (program->read_ns > program->saved_ns)
        return false;
    maps_parse(xstrdup(program->maps), filter, maps);
    return true;
}

static bool read_threads(const struct target_reader *target, pid_t **tids, size_t *count)
{
    return target_read_threads(AS_LIVE(target), tids, count);
}

static bool still_maps(const struct target_reader *target, const struct mapping *mapping)
{
    return target_still_maps(AS_LIVE(target), mapping);
}

/* A file found by way of the wrong root is not used, since it has another inode or build id. */
static bool identify(const struct target_reader *target, struct target_identity *identity)
{
    const struct saved_program *program = target->context;
    struct target_identity found = {0};
    if (target_identify(AS_LIVE(target), &found) && runs(target)) {
        *identity = found;
        return true;
    }
    struct credentials user;
    if (!credentials_parse(program->status, &user))
        return false;
    /* Its own may have been of another user namespace. */
    found = (struct target_identity){0};
    target_identify(LIVE_TARGET(program->ancestor, program->ancestor), &found);
    user.capabilities &= found.user.capabilities;
    identity->user = user;
    identity->inner_pid = identity->inner_pid ? identity->inner_pid : target->pid;
    if (!identity->root[0])
        memcpy(identity->root, found.root, sizeof found.root);
    return true;
}

static int open_root(const struct target_reader *target)
{
    const struct saved_program *program = target->context;
    return target_open_root(runs(target) ? AS_LIVE(target)
                                         : LIVE_TARGET(program->ancestor, program->ancestor));
}

static int open_mapped(const struct target_reader *target, const struct mapping *mapping)
{
    return target_open_mapped(AS_LIVE(target), mapping);
}

static int open_inside(const struct target_reader *target, const char *path)
{
    return target_open_inside(AS_LIVE(target), path);
}

struct target_reader target_saved(struct saved_program *program, pid_t pid, pid_t tid)
{
    static const struct target_operations operations = {
        .read = read_memory,
        .read_maps = read_maps,
        .read_threads = read_threads,
        .still_maps = still_maps,
        .identify = identify,
        .open_root = open_root,
        .open_mapped = open_mapped,
        .open_inside = open_inside,
    };
    return (struct target_reader){&operations, pid, tid, program};
}
