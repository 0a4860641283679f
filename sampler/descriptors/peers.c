#include "sampler/descriptors/peers.h"

#include "base/text.h"
#include "sampler/proc/files.h"
#include "sampler/proc/identity.h"

#include <dirent.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define HELD_KEPT 100000
#define LINKS_PER_CHECK 64 /* of the allowance */
#define LINK_SIZE 40       /* enough for a socket or a pipe */

/* The first processes found to hold one thing. */
struct claim {
    struct holder {
        pid_t pid;
        int number;
    } holders[3];
    size_t count;
};

struct known_identity {
    struct process *process;
    uint64_t program;
};

void peers_deinit(struct peers *peers)
{
    TABLE_FOR_EACH (struct known_identity, known, &peers->identities)
        identity_destroy(known->process);
    table_deinit(&peers->identities);
    table_deinit(&peers->by_held);
}

bool held_by(pid_t pid, pid_t tid, int number, const char *link, struct held *held)
{
    bool socket = text_starts_with(link, "socket:[");
    if (!socket && !text_starts_with(link, "pipe:["))
        return false;
    *held = (struct held){strtoull(strchr(link, '[') + 1, NULL, 10), HELD_SOCKET};
    if (socket)
        return true;
    /* The link's own mode says how the file was opened. */
    char path[64];
    struct stat status;
    snprintf(path, sizeof path, "/proc/%d/task/%d/fd/%d", pid, tid, number);
    if (lstat(path, &status))
        return false;
    held->kind = status.st_mode & S_IWUSR ? HELD_WRITE_END : HELD_READ_END;
    return true;
}

static void add_claim(struct peers *peers, struct held held, struct holder holder)
{
    struct claim *claim = table_get(&peers->by_held, &held, sizeof held, sizeof *claim, NULL);
    if (claim->count < ARRAY_LENGTH(claim->holders) &&
        (!claim->count || claim->holders[claim->count - 1].pid != holder.pid))
        claim->holders[claim->count++] = holder;
}

/* Returns false if the search must end. */
static bool search_process(struct peers *peers, pid_t pid, const struct allowance *allowance)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/fd", pid);
    DIR *directory = opendir(path);
    if (!directory)
        return allowance_lasts(allowance);
    bool going = true;
    size_t count = 0;
    for (struct dirent *entry; going && (entry = readdir(directory));) {
        char link[LINK_SIZE] = {0};
        struct holder holder = {pid, (int)strtol(entry->d_name, NULL, 10)};
        struct held held;
        if (entry->d_name[0] != '.' &&
            readlinkat(dirfd(directory), entry->d_name, link, sizeof link - 1) > 0 &&
            held_by(pid, pid, holder.number, link, &held))
            add_claim(peers, held, holder);
        going = count++ % LINKS_PER_CHECK ||
                (allowance_lasts(allowance) && table_count(&peers->by_held) < HELD_KEPT);
    }
    closedir(directory);
    return going;
}

static int compare_nearness(const void *left, const void *right, void *centre)
{
    return abs(*(const pid_t *)left - *(pid_t *)centre) -
           abs(*(const pid_t *)right - *(pid_t *)centre);
}

/* Peers tend to be born together, so the nearest pids come first, in case time runs out. */
static void search(struct peers *peers, const struct inquiry *inquiry)
{
    peers_deinit(peers);
    pid_list pids = {0};
    pid_t centre = inquiry->target.pid;
    if (proc_list(0, &pids) && pids.count)
        qsort_r(pids.items, pids.count, sizeof *pids.items, compare_nearness, &centre);
    size_t done = 0;
    while (done < pids.count && search_process(peers, pids.items[done], inquiry->allowance))
        done++;
    peers->batch = done == pids.count ? inquiry->batch : 0;
    VECTOR_DEINIT(&pids);
}

static bool still_holds(struct holder holder, struct held wanted)
{
    char file[32], link[LINK_SIZE];
    struct held held;
    snprintf(file, sizeof file, "fd/%d", holder.number);
    return proc_read_link(holder.pid, 0, file, link, sizeof link) &&
           held_by(holder.pid, holder.pid, holder.number, link, &held) &&
           memcmp(&held, &wanted, sizeof held) == 0;
}

static pid_t choose(const struct peers *peers, pid_t asker, struct held held, bool *shared)
{
    const struct claim *claim = table_find(&peers->by_held, &held, sizeof held);
    pid_t chosen = 0;
    *shared = false;
    for (size_t i = 0; claim && i < claim->count; i++) {
        if (!still_holds(claim->holders[i], held))
            continue;
        *shared = chosen;
        if (!chosen || chosen == asker)
            chosen = claim->holders[i].pid;
    }
    return chosen;
}

static const struct process *identify(struct peers *peers, pid_t pid)
{
    struct proc_stat stat;
    if (!pid || !proc_read_stat(pid, pid, &stat))
        return NULL;
    struct known_identity *known =
        table_get(&peers->identities, &pid, sizeof pid, sizeof *known, NULL);
    if (!known->process || known->program != stat.program) {
        identity_destroy(known->process);
        *known = (struct known_identity){identity_create(pid, pid), stat.program};
    }
    return known->process;
}

const struct process *peers_find(struct peers *peers, const struct inquiry *inquiry,
                                 struct held held, bool *shared)
{
    pid_t pid = choose(peers, inquiry->target.pid, held, shared);
    if (!pid && peers->batch != inquiry->batch && allowance_begin(inquiry->allowance)) {
        search(peers, inquiry);
        allowance_end(inquiry->allowance);
        pid = choose(peers, inquiry->target.pid, held, shared);
    }
    return identify(peers, pid);
}
