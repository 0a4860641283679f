#include "sampler/proc/family.h"

#include "base/mpi.h"
#include "sampler/proc/identity.h"

#include <string.h>
#include <unistd.h>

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
