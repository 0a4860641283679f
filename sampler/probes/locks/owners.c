#include "sampler/probes/locks/owners.h"

#include "base/clock.h"
#include "base/text.h"
#include "sampler/proc/files.h"
#include "sampler/target/live.h"

#include <string.h>

#define MOST_NAMES 20000
#define SEARCH_THRIFT 20 /* a search of all processes waits this many times as long as it took */
#define MOST_REMEMBERED 20000 /* entries of a table that would only grow; then it starts afresh */

/* What became of one claimant. */
struct claimant_status {
    pid_t tid, pid; /* `tid` is 0 if no thread was found */
    bool alive, doubtful;
    const char *name;
};

void owners_deinit(struct owners *owners)
{
    table_deinit(&owners->verdicts);
    table_deinit(&owners->inner_ids);
}

void owners_begin_batch(struct owners *owners)
{
    table_deinit(&owners->verdicts);
    owners->listed = false;
}

void neighbours_deinit(struct neighbours *neighbours)
{
    table_deinit(&neighbours->names);
    table_deinit(&neighbours->threads);
    table_deinit(&neighbours->sharers);
}

const char *neighbours_name(struct neighbours *neighbours, pid_t pid)
{
    struct proc_stat stat;
    if (!proc_read_stat(pid, pid, &stat))
        return NULL;
    AUTO_FREE char *name = text_clean(stat.name);
    return table_intern(&neighbours->names,
                        table_count(&neighbours->names) < MOST_NAMES ? name : "process");
}

/* NSpid lists the thread's id in each namespace, the innermost last. 0 if it has only ours. */
static pid_t inner_id(pid_t pid, pid_t tid)
{
    char status[PROC_STATUS_SIZE];
    char *line =
        proc_read(pid, tid, "status", status, sizeof status) ? strstr(status, "\nNSpid:\t") : NULL;
    if (!line)
        return 0;
    line += strlen("\nNSpid:\t");
    line[strcspn(line, "\n")] = '\0';
    const char *last = strrchr(line, '\t');
    return last ? (pid_t)strtol(last, NULL, 10) : 0;
}

static bool is_alive(pid_t pid, pid_t tid)
{
    struct proc_stat stat;
    return proc_read_stat(pid, tid, &stat) && !proc_has_exited(&stat);
}

static void learn_inner_ids(struct owners *owners)
{
    pid_list threads = {0};
    proc_list(owners->pid, &threads);
    if (table_count(&owners->inner_ids) > threads.count + MOST_REMEMBERED)
        table_deinit(&owners->inner_ids);
    VECTOR_FOR_EACH (tid, &threads) {
        pid_t *inner = table_get(&owners->inner_ids, tid, sizeof *tid, sizeof *inner, NULL);
        if (!*inner)
            *inner = inner_id(owners->pid, *tid);
    }
    VECTOR_DEINIT(&threads);
    owners->listed = true;
}

/* Either namespace gives its ids out again, so what was learnt is checked. */
static struct claimant_status recall(struct owners *owners, pid_t claimant)
{
    struct claimant_status status = {.pid = owners->pid};
    TABLE_FOR_EACH (pid_t, inner, &owners->inner_ids) {
        pid_t tid = *(const pid_t *)table_key(inner);
        pid_t now = *inner == claimant ? inner_id(owners->pid, tid) : *inner;
        if (now && now != *inner)
            *inner = now;
        if (*inner == claimant && !status.alive)
            status =
                (struct claimant_status){tid, owners->pid, .alive = is_alive(owners->pid, tid)};
    }
    return status;
}

static struct claimant_status find_at_home(struct owners *owners, pid_t claimant)
{
    if (!owners->namespaced)
        return (struct claimant_status){claimant, owners->pid,
                                        .alive = is_alive(owners->pid, claimant)};
    struct claimant_status status = recall(owners, claimant);
    if (status.alive || owners->listed)
        return status;
    learn_inner_ids(owners);
    return recall(owners, claimant);
}

/* The link reads "pid:[INODE]". */
static uint64_t namespace_of(pid_t pid)
{
    char link[64];
    const char *inode =
        proc_read_link(pid, 0, "ns/pid", link, sizeof link) ? strchr(link, '[') : NULL;
    return inode ? strtoull(inode + 1, NULL, 10) : 0;
}

static void search_namespace(struct neighbours *neighbours, uint64_t namespace)
{
    int64_t began = clock_now();
    pid_list processes = {0}, threads = {0};
    if (table_count(&neighbours->threads) > MOST_REMEMBERED)
        table_deinit(&neighbours->threads);
    proc_list(0, &processes);
    VECTOR_FOR_EACH (pid, &processes) {
        if (namespace_of(*pid) != namespace || !proc_list(*pid, &threads))
            continue;
        VECTOR_FOR_EACH (tid, &threads) {
            uint64_t key[] = {namespace, (uint64_t)inner_id(*pid, *tid)};
            *(pid_t *)table_get(&neighbours->threads, key, sizeof key, sizeof *tid, NULL) = *tid;
        }
    }
    VECTOR_DEINIT(&processes);
    VECTOR_DEINIT(&threads);
    neighbours->next_search_ns = began + (clock_now() - began) * SEARCH_THRIFT;
}

/* Our id for the thread with this one in the target's namespace; 0 for none, -1 for not known. */
static pid_t find_in_namespace(const struct owners *owners, pid_t claimant)
{
    struct neighbours *neighbours = owners->neighbours;
    uint64_t namespace = namespace_of(owners->pid), key[] = {namespace, (uint64_t)claimant};
    pid_t *tid = table_find(&neighbours->threads, key, sizeof key);
    if (tid && *tid && inner_id(*tid, *tid) == claimant && namespace_of(*tid) == namespace)
        return *tid;
    if (tid)
        *tid = 0;
    if (!namespace || clock_now() < neighbours->next_search_ns)
        return tid ? 0 : -1;
    search_namespace(neighbours, namespace);
    return *(pid_t *)table_get(&neighbours->threads, key, sizeof key, sizeof *tid, NULL);
}

static bool maps_too(struct neighbours *neighbours, pid_t tid, const struct mapping *shared)
{
    struct proc_stat stat;
    struct maps maps;
    if (!proc_read_stat(tid, tid, &stat))
        return false;
    uint64_t key[] = {(uint64_t)tid, stat.start_ticks, shared->device, shared->inode};
    if (table_find(&neighbours->sharers, key, sizeof key))
        return true;
    if (!target_read_maps(LIVE_TARGET(tid, tid), MAPS_ALL, &maps))
        return false;
    bool found = false;
    VECTOR_FOR_EACH (mapping, &maps.mappings)
        found |= mapping->device == shared->device && mapping->inode == shared->inode;
    maps_deinit(&maps);
    if (table_count(&neighbours->sharers) > MOST_REMEMBERED)
        table_deinit(&neighbours->sharers);
    if (found)
        table_get(&neighbours->sharers, key, sizeof key, 0, NULL);
    return found;
}

/*
 * A private lock that names a thread of another process was inherited through fork, and the thread
 * that forked may hold it yet. So may a shared one name a thread of a third namespace.
 */
static struct claimant_status find(struct owners *owners, pid_t claimant,
                                   const struct mapping *shared)
{
    struct claimant_status status = find_at_home(owners, claimant);
    if (status.alive)
        return status;
    pid_t tid = owners->namespaced ? find_in_namespace(owners, claimant) : claimant;
    if (tid < 0)
        return (struct claimant_status){.doubtful = true};
    uint64_t pid;
    if (!tid || !is_alive(tid, tid) || !proc_read_status(tid, 0, "Tgid", 10, &pid)) {
        status.pid = shared ? 0 : status.pid;
        return status;
    }
    if (!shared || !maps_too(owners->neighbours, tid, shared))
        return (struct claimant_status){.doubtful = true};
    return (struct claimant_status){tid, (pid_t)pid, .alive = true,
                                    .name = neighbours_name(owners->neighbours, (pid_t)pid)};
}

static struct claimant_status find_in_core(const struct target_reader *target, pid_t claimant,
                                           const struct mapping *shared)
{
    struct thread_whereabouts found = target_find_thread(target, claimant, shared);
    return (struct claimant_status){found.tid, found.pid, found.alive, .doubtful = found.unknown};
}

struct lock_state owners_verify(struct owners *owners, const struct lock_word *lock,
                                const struct target_reader *target, const struct mapping *shared)
{
    struct lock_state state = {.form = lock->form, .word = lock->word};
    if (!lock->claimant)
        return state;
    if (!owners->surveyed && !target_is_core(target))
        owners->namespaced = inner_id(owners->pid, owners->pid);
    owners->surveyed = true;

    uint64_t key[] = {(uint64_t)lock->claimant, shared ? shared->inode : 0};
    bool added;
    struct claimant_status *status =
        table_get(&owners->verdicts, key, sizeof key, sizeof *status, &added);
    if (added)
        *status = target_is_core(target) ? find_in_core(target, lock->claimant, shared)
                                         : find(owners, lock->claimant, shared);
    if (status->doubtful)
        return state;
    /* It may have let go of the lock, and exited, since the shot. */
    state.owner_exited =
        !status->alive &&
        lock_word_read(target, lock_word_range_of(lock)).claimant == lock->claimant;
    if (status->alive || state.owner_exited || !shared) {
        state.owner = status->tid;
        state.owner_pid = status->pid;
        state.owner_name = status->name;
    }
    return state;
}
