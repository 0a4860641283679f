#include "sampler/proc/family.h"

#include "base/mpi.h"
#include "base/table.h"
#include "sampler/proc/identity.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* A process of this host, kept so that its parent is read only once. */
struct host_process {
    pid_t parent;
    bool member;
    unsigned listed; /* in which search */
};

struct family {
    struct table known; /* by pid */
    bool everyone;
    pid_list listing;
    unsigned searches;
    int loadavg; /* ends in the last pid given out */
    long last_pid;
    unsigned quiet; /* searches since that changed */
};

static bool is_task(pid_t pid, const char *job, bool named)
{
    pid_t tid = proc_live_thread(pid);
    if (!tid)
        return false;
    struct process *process = identity_create(pid, tid);
    const char *program = process->executable ? process->executable : process->name;
    bool task = process->job && strcmp(process->job, job) == 0 &&
                (named || mpi_plumbing(program) == PLUMBING_NONE);
    identity_destroy(process);
    return task;
}

void family_find_wanted(const char *pattern, const char *job, pid_list *found)
{
    pid_list all = {0};
    proc_list(0, &all);
    VECTOR_FOR_EACH (pid, &all) {
        uint64_t user;
        bool ours =
            geteuid() == 0 || (proc_read_status(*pid, 0, "Uid", 10, &user) && user == geteuid());
        if (ours && *pid != getpid() && (!pattern || identity_matches(*pid, pattern)) &&
            (!job || is_task(*pid, job, pattern)))
            VECTOR_PUSH(found, *pid);
    }
    VECTOR_DEINIT(&all);
}

static struct host_process *get(struct family *family, pid_t pid, bool *added)
{
    return table_get(&family->known, &pid, sizeof pid, sizeof(struct host_process), added);
}

struct family *family_create(const pid_list *roots)
{
    struct family *family = NEW(struct family);
    family->loadavg = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
    family->everyone = !roots;
    for (size_t i = 0; roots && i < roots->count; i++)
        get(family, roots->items[i], NULL)->member = true;
    return family;
}

void family_destroy(struct family *family)
{
    if (!family)
        return;
    cleanup_close(&family->loadavg);
    table_deinit(&family->known);
    VECTOR_DEINIT(&family->listing);
    free(family);
}

/* A pid is given out a little before its process is listed, so a change earns two searches. */
static bool may_have_changed(struct family *family)
{
    char text[128];
    const char *last = proc_reread(family->loadavg, text, sizeof text) ? strrchr(text, ' ') : NULL;
    long last_pid = last ? strtol(last, NULL, 10) : 0;
    family->quiet = last_pid && last_pid == family->last_pid ? family->quiet + 1 : 0;
    family->last_pid = last_pid;
    return family->quiet < 2;
}

static void read_parents(struct family *family)
{
    family->searches++;
    VECTOR_FOR_EACH (pid, &family->listing) {
        bool added;
        struct host_process *one = get(family, *pid, &added);
        struct proc_stat stat;
        if (added && !family->everyone && *pid != getpid() && proc_read_stat(*pid, *pid, &stat))
            one->parent = stat.parent;
        one->listed = family->searches;
    }
}

static bool adopt_generation(struct family *family, pid_list *found)
{
    size_t before = found->count;
    TABLE_FOR_EACH (struct host_process, one, &family->known) {
        struct host_process *parent = table_find(&family->known, &one->parent, sizeof one->parent);
        if (!one->member && (family->everyone || (parent && parent->member))) {
            one->member = true;
            VECTOR_PUSH(found, *(const pid_t *)table_key(one));
        }
    }
    return found->count > before;
}

void family_find_new(struct family *family, pid_list *found)
{
    if (!may_have_changed(family) || !proc_list(0, &family->listing))
        return;
    read_parents(family);
    while (adopt_generation(family, found))
        continue;
    TABLE_FOR_EACH (struct host_process, one, &family->known) {
        one->parent = 0; /* settled: that pid may come to mean another process */
        if (one->listed != family->searches)
            table_remove(&family->known, one);
    }
}
