#include "sampler/target/host.h"

#include "base/clock.h"
#include "base/mpi.h"
#include "sampler/proc/births.h"
#include "sampler/target/access.h"

#include <unistd.h>

/* A process that a server starts for a user is root's, or not dumpable, until its execve. */
#define TRIES 5
#define TRY_INTERVAL (100 * MILLISECOND)

struct candidate {
    pid_t pid;
    unsigned tries_left;
    int64_t due_ns;
};

struct host_search {
    struct birth_watch births;
    pid_list listed;
    VECTOR(struct candidate) candidates;
    bool searched;
    size_t refused;
    struct error *first_refusal;
};

struct host_search *host_search_create(void)
{
    struct host_search *search = NEW(struct host_search);
    birth_watch_init(&search->births);
    return search;
}

void host_search_destroy(struct host_search *search)
{
    if (!search)
        return;
    birth_watch_deinit(&search->births);
    VECTOR_DEINIT(&search->listed);
    VECTOR_DEINIT(&search->candidates);
    error_destroy(search->first_refusal);
    free(search);
}

static bool is_of_interest(pid_t pid)
{
    struct proc_stat stat;
    return pid != getpid() && proc_read_stat(pid, pid, &stat) && !stat.kernel_thread &&
           stat.parent != getpid() && mpi_plumbing(stat.name) != PLUMBING_STACKSHOT;
}

/* Returns whether to try it again. */
static bool try_candidate(struct host_search *search, struct candidate *candidate, pid_list *found)
{
    if (!is_of_interest(candidate->pid))
        return false;
    struct error *error = access_check(candidate->pid);
    bool refused = error && error->code != ERROR_NO_TARGET;
    if (!error)
        VECTOR_PUSH(found, candidate->pid);
    if (refused && !--candidate->tries_left) {
        search->refused++;
        search->first_refusal = error_first(search->first_refusal, error);
        return false;
    }
    error_destroy(error);
    return refused;
}

void host_search_find_new(struct host_search *search, pid_list *found)
{
    int64_t now = clock_now();
    search->listed.count = 0;
    birth_watch_list(&search->births, &search->listed);
    VECTOR_FOR_EACH (pid, &search->listed)
        VECTOR_PUSH(&search->candidates,
                    (struct candidate){*pid, search->searched ? TRIES : 1, now});
    search->searched = true;
    size_t kept = 0;
    VECTOR_FOR_EACH (candidate, &search->candidates) {
        if (now >= candidate->due_ns) {
            if (!try_candidate(search, candidate, found))
                continue;
            candidate->due_ns = now + TRY_INTERVAL;
        }
        search->candidates.items[kept++] = *candidate;
    }
    search->candidates.count = kept;
}

char *host_search_refusals(const struct host_search *search)
{
    if (!search->refused)
        return NULL;
    return xasprintf("--all left out %zu process%s that you may not sample. The first: %s",
                     search->refused, search->refused == 1 ? "" : "es",
                     search->first_refusal->message);
}
