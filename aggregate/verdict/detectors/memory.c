/* Threads that wait for their own pages, which were swapped out or pushed out by a limit. */
#include "aggregate/verdict/detector.h"
#include "aggregate/views/resources/resources.h"
#include "base/text.h"

#define NOTABLE_FAULTING 0.2  /* of active time */
#define SHORTEST_FAULTING 0.2 /* seconds */
#define FEWEST_MAJOR 20  /* faults for each second in them: with fewer, the pages are new ones */
#define NOTABLE_SWAP 0.1 /* of its memory */

static const struct known_cgroup *most_hit(const struct cgroup_table *cgroups)
{
    const struct known_cgroup *worst = NULL;
    TABLE_FOR_EACH (const struct known_cgroup, cgroup, &cgroups->limits)
        if (cgroup_limit_hits(cgroup) > (worst ? cgroup_limit_hits(worst) : 0))
            worst = cgroup;
    return worst;
}

/* Page faults alone may be those of a file that is mapped and read once, which is I/O. */
static void detect(const struct evidence *evidence, struct causes *causes)
{
    const struct resource_use *use = evidence->data->resources;
    if (!use)
        return;
    struct cpu_demand whole = bindings_demand(&use->bindings);
    double faulting = whole.faulting, active = whole.active, resident = 0, swap = 0;
    if (faulting < SHORTEST_FAULTING || faulting < NOTABLE_FAULTING * active ||
        whole.major_faults < FEWEST_MAJOR * faulting)
        return;
    TABLE_FOR_EACH (const struct account, account, &use->accounts.all) {
        resident += (double)account->last_memory.use.resident;
        swap += (double)account->last_memory.use.swap;
    }
    const struct known_cgroup *cgroup = most_hit(&evidence->analysis->cgroups);
    bool swapped = swap > NOTABLE_SWAP * (resident + swap);
    if (!swapped && !cgroup)
        return;
    AUTO_FREE char *swap_text = bytes_text(swap);
    AUTO_FREE char *limit_text = bytes_text(cgroup ? (double)cgroup->last.limit.bytes : 0);
    char *text = xasprintf("It is short of memory: page faults take %.0f%% of active "
                           "time",
                           PERCENT * faulting / active);
    AUTO_FREE char *in_swap = xasprintf("with %s in swap", swap_text);
    AUTO_FREE char *at_limit = xasprintf("at its cgroup's limit of %s", limit_text);
    if (swapped)
        text_append(&text, ", ", in_swap);
    if (cgroup)
        text_append(&text, ", ", at_limit);
    text_append(&text, "", ".");
    struct cause *cause = causes_add(
        causes, "memory", faulting / active, text,
        cgroup ? xasprintf("raise the memory limit of %s, or use less", cgroup->path)
               : xstrdup("free memory on the host, or use less: stackshot --show resources"));
    cause->precedence = PRECEDENCE_ROOT;
    cause->explains = SYMPTOM_BLOCKED_IO;
    cause_add_fact(cause, "major_faults", NUMBER_CELL(whole.major_faults));
    cause_add_fact(cause, "swap_bytes", NUMBER_CELL(swap));
    cause_add_fact(cause, "cgroup", TEXT_CELL(cgroup ? cgroup->path : NULL));
    cause_add_fact(cause, "limit_bytes", cgroup ? BYTES_CELL(cgroup->last.limit.bytes) : NO_CELL);
}

const struct detector memory_detector = {
    .needs = VIEW_LIST(&resources_view),
    .detect = detect,
};
