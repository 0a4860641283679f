#include "sampler/capture/descendants.h"

#include "base/clock.h"
#include "base/mpi.h"

#include <unistd.h>

#define LISTING_INTERVAL SECOND
/* A listing waits this many times as long as it took before it is done again. */
#define LISTING_COST_RATIO 2000
#define SOLE_LISTING_COST_RATIO 100 /* where no process can be found in any other way */

void family_init(struct family *family, bool followed, pid_t excluded, pid_t reaper)
{
    *family = (struct family){followed, excluded, reaper, .births.load = -1};
    if (followed)
        birth_watch_init(&family->births);
}

void family_deinit(struct family *family)
{
    table_deinit(&family->members);
    birth_watch_deinit(&family->births);
    VECTOR_DEINIT(&family->born);
}

static struct family_member *find_member(const struct family *family, pid_t pid)
{
    return table_find(&family->members, &pid, sizeof pid);
}

bool family_add(struct family *family, struct family_member member, bool launched)
{
    if (find_member(family, member.pid))
        return false;
    *(struct family_member *)table_get(&family->members, &member.pid, sizeof member.pid,
                                       sizeof member, NULL) = member;
    if (launched)
        family->command = member;
    return true;
}

void family_remove(struct family *family, pid_t pid)
{
    table_remove(&family->members, find_member(family, pid));
}

/*
 * An orphan has lost the parent that would tell. But a session holds only its leader's descendants,
 * and so does a process group, apart from the rest of a pipeline, whose parent is in the session.
 */
static const struct family_member *ancestor_of_orphan(const struct family *family,
                                                      const struct proc_stat *stat)
{
    if (family->command.pid && stat->parent == family->reaper)
        return mpi_plumbing(stat->name) == PLUMBING_STACKSHOT ? NULL : &family->command;
    const struct family_member *leader = find_member(family, stat->session);
    if (leader)
        return leader;
    leader = find_member(family, stat->group);
    return leader && getsid(stat->parent) != stat->session ? leader : NULL;
}

/* A parent's pid may have come to mean a younger process. */
static bool adopt(struct family *family, struct descendant *process)
{
    const struct family_member *ancestor = find_member(family, process->stat.parent);
    if (!ancestor && process->stat.parent != family->excluded)
        ancestor = ancestor_of_orphan(family, &process->stat);
    if (!ancestor || ancestor->start_ticks > process->stat.start_ticks)
        return false;
    if (proc_has_exited(&process->stat) && !proc_live_thread(process->member.pid))
        return false;
    process->member.root = ancestor->root;
    return family_add(family, process->member, false);
}

/* Parents mostly come before their children, but not once the pids have wrapped around. */
static void adopt_born(struct family *family, descendant_list *found)
{
    descendant_list others = {0};
    VECTOR_FOR_EACH (pid, &family->born) {
        struct proc_stat stat;
        if (*pid != family->excluded && !find_member(family, *pid) &&
            proc_read_stat(*pid, *pid, &stat))
            VECTOR_PUSH(&others,
                        (struct descendant){{*pid, .start_ticks = stat.start_ticks}, stat});
    }
    family->born.count = 0;
    for (size_t before = 0; others.count != before;) {
        size_t kept = 0;
        VECTOR_FOR_EACH (process, &others) {
            if (adopt(family, process))
                VECTOR_PUSH(found, *process);
            else
                others.items[kept++] = *process;
        }
        before = others.count;
        others.count = kept;
    }
    VECTOR_DEINIT(&others);
}

void family_find_new(struct family *family, descendant_list *found)
{
    if (!family->followed)
        return;
    birth_watch_probe(&family->births, &family->born);
    adopt_born(family, found);
}

void family_find_rest(struct family *family, descendant_list *found)
{
    int64_t began = clock_now();
    if (!family->followed || began < family->listing_due_ns)
        return;
    int64_t cpu_ns = -clock_read(CLOCK_THREAD_CPUTIME_ID);
    birth_watch_list(&family->births, &family->born);
    cpu_ns += clock_read(CLOCK_THREAD_CPUTIME_ID);
    adopt_born(family, found);
    family->listing_due_ns =
        began + (family->births.last_pid ? LISTING_INTERVAL + cpu_ns * LISTING_COST_RATIO
                                         : cpu_ns * SOLE_LISTING_COST_RATIO);
}
