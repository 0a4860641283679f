#include "sampler/resources/descendants.h"

#include "base/mpi.h"

#include <string.h>

#define MOST_FILES 1024 /* read in one search; what lies past them is left out */

struct search {
    pid_list found, threads;
    unsigned files;
};

static void add_children(struct search *search, pid_t pid)
{
    proc_list(pid, &search->threads);
    for (size_t i = 0; i < search->threads.count && search->files++ < MOST_FILES; i++)
        proc_add_children(pid, search->threads.items[i], &search->found);
}

pid_list descendants_list_children(pid_t pid)
{
    struct search search = {0};
    add_children(&search, pid);
    VECTOR_DEINIT(&search.threads);
    return search.found;
}

struct descendant_sums descendants_sum(pid_t pid, const struct table *sampled)
{
    struct descendant_sums sums = {0};
    struct search search = {0};
    add_children(&search, pid);
    for (size_t i = 0; i < search.found.count && search.files++ < MOST_FILES; i++) {
        pid_t child = search.found.items[i];
        struct proc_stat stat;
        bool is_sampled = table_find(sampled, &child, sizeof child);
        sums.met_sampled |= is_sampled;
        if (is_sampled || !proc_read_stat(child, 0, &stat) ||
            mpi_plumbing(stat.name) == PLUMBING_STACKSHOT)
            continue;
        uint64_t own = stat.user_ticks + stat.system_ticks;
        sums.count++;
        sums.ticks += own + stat.children_ticks;
        if (own > sums.busiest_ticks) {
            sums.busiest_ticks = own;
            memcpy(sums.busiest, stat.name, sizeof sums.busiest);
        }
        add_children(&search, child);
    }
    VECTOR_DEINIT(&search.found);
    VECTOR_DEINIT(&search.threads);
    return sums;
}
