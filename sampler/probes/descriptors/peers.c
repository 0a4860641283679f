#include "sampler/probes/descriptors/peers.h"

#include "base/text.h"
#include "sampler/proc/descriptor_limit.h"
#include "sampler/proc/files.h"
#include "sampler/proc/identity.h"

#include <dirent.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define ENDPOINTS_KEPT 100000
#define LINKS_PER_CHECK 64 /* of the budget */
#define LINK_SIZE 40       /* enough for a socket or a pipe */

/* The first processes found to hold one endpoint. */
struct holder_list {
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
    table_deinit(&peers->by_endpoint);
}

bool endpoint_of(pid_t pid, pid_t tid, int number, const char *link, struct endpoint *endpoint)
{
    bool socket = text_starts_with(link, "socket:[");
    if (!socket && !text_starts_with(link, "pipe:["))
        return false;
    *endpoint = (struct endpoint){strtoull(strchr(link, '[') + 1, NULL, 10), ENDPOINT_SOCKET};
    if (socket)
        return true;
    /* The link's own mode says how the file was opened. */
    char path[64];
    struct stat status;
    snprintf(path, sizeof path, "/proc/%d/task/%d/fd/%d", pid, tid, number);
    if (lstat(path, &status))
        return false;
    endpoint->kind = status.st_mode & S_IWUSR ? ENDPOINT_WRITE_END : ENDPOINT_READ_END;
    return true;
}

static void add_holder(struct peers *peers, struct endpoint endpoint, struct holder holder)
{
    struct holder_list *list =
        table_get(&peers->by_endpoint, &endpoint, sizeof endpoint, sizeof *list, NULL);
    if (list->count < ARRAY_LENGTH(list->holders) &&
        (!list->count || list->holders[list->count - 1].pid != holder.pid))
        list->holders[list->count++] = holder;
}

/* Returns false if the search must end. */
static bool search_process(struct peers *peers, pid_t pid, const struct time_budget *budget)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/fd", pid);
    DIR *directory = opendir(path);
    if (!directory) {
        descriptor_limit_watch(-1);
        return time_budget_remains(budget);
    }
    bool going = true;
    size_t count = 0;
    for (struct dirent *entry; going && (entry = readdir(directory));) {
        char link[LINK_SIZE] = {0};
        struct holder holder = {pid, (int)strtol(entry->d_name, NULL, 10)};
        struct endpoint endpoint;
        if (entry->d_name[0] != '.' &&
            readlinkat(dirfd(directory), entry->d_name, link, sizeof link - 1) > 0 &&
            endpoint_of(pid, pid, holder.number, link, &endpoint))
            add_holder(peers, endpoint, holder);
        going = count++ % LINKS_PER_CHECK ||
                (time_budget_remains(budget) && table_count(&peers->by_endpoint) < ENDPOINTS_KEPT);
    }
    closedir(directory);
    return going;
}

static int compare_distance(const void *left, const void *right, void *centre)
{
    return abs(*(const pid_t *)left - *(pid_t *)centre) -
           abs(*(const pid_t *)right - *(pid_t *)centre);
}

/* Peers tend to start together, so the nearest pids come first, in case time runs out. */
static void search(struct peers *peers, const struct query *query)
{
    peers_deinit(peers);
    pid_list pids = {0};
    pid_t centre = query->target.pid;
    if (proc_list(0, &pids) && pids.count)
        qsort_r(pids.items, pids.count, sizeof *pids.items, compare_distance, &centre);
    size_t done = 0;
    while (done < pids.count && search_process(peers, pids.items[done], query->budget))
        done++;
    peers->batch = done == pids.count ? query->batch : 0;
    VECTOR_DEINIT(&pids);
}

static bool still_holds(struct holder holder, struct endpoint wanted)
{
    char file[32], link[LINK_SIZE];
    struct endpoint endpoint;
    snprintf(file, sizeof file, "fd/%d", holder.number);
    return proc_read_link(holder.pid, 0, file, link, sizeof link) &&
           endpoint_of(holder.pid, holder.pid, holder.number, link, &endpoint) &&
           memcmp(&endpoint, &wanted, sizeof endpoint) == 0;
}

static pid_t choose(const struct peers *peers, pid_t own_pid, struct endpoint endpoint,
                    bool *shared)
{
    const struct holder_list *list = table_find(&peers->by_endpoint, &endpoint, sizeof endpoint);
    pid_t chosen = 0;
    *shared = false;
    for (size_t i = 0; list && i < list->count; i++) {
        if (!still_holds(list->holders[i], endpoint))
            continue;
        *shared = chosen;
        if (!chosen || chosen == own_pid)
            chosen = list->holders[i].pid;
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

const struct process *peers_find(struct peers *peers, const struct query *query,
                                 struct endpoint endpoint, bool *shared)
{
    pid_t pid = choose(peers, query->target.pid, endpoint, shared);
    if (!pid && peers->batch != query->batch && time_budget_begin(query->budget)) {
        search(peers, query);
        time_budget_end(query->budget);
        pid = choose(peers, query->target.pid, endpoint, shared);
    }
    return identify(peers, pid);
}
