#include "aggregate/analysis/process_table.h"

#include "base/quota.h"

#include <inttypes.h>
#include <string.h>

#define LATECOMERS 2000 /* after these, a process must outlive some shots to be single */
#define MOST_GROUPS 500 /* later programs are all OTHER_PROGRAMS */
#define OTHER_PROGRAMS "[other]"

struct live_process {
    struct known_process *known;
    uint64_t first_shot;
};

void process_table_deinit(struct process_table *table)
{
    table_deinit(&table->singles);
    table_deinit(&table->groups);
    VECTOR_DEINIT(&table->live);
}

void process_table_begin_run(struct process_table *table)
{
    VECTOR_DEINIT(&table->live);
}

void process_table_end_process(struct process_table *table, const struct process *process)
{
    *VECTOR_AT(&table->live, process->slot) = (struct live_process){0};
}

/* Of a text that was never interned, an address that no interned one has. */
static const char *find_text(const struct table *strings, const char *text)
{
    void *found = table_find(strings, text, strlen(text));
    return found ? table_key(found) : text;
}

/* NULL if it is not known and may not be added. */
static struct known_process *get_single(struct process_table *table, const struct run *run,
                                        const struct process *process, bool may_add, bool *added)
{
    const char *host = table_intern(table->strings, run->host);
    const char *name = may_add ? table_intern(table->strings, process->name)
                               : find_text(table->strings, process->name);
    uint64_t key[] = {(uintptr_t)host, (uintptr_t)table_intern(table->strings, run->boot_id),
                      (uintptr_t)name, (uint32_t)process->pid, process->start_ticks};
    if (!may_add)
        return table_find(&table->singles, key, sizeof key);
    struct known_process *known = table_get(&table->singles, key, sizeof key, sizeof *known, added);
    if (*added)
        *known = (struct known_process){.pid = process->pid,
                                        .count = 1,
                                        .host = host,
                                        .name = name,
                                        .job = table_intern(table->strings, process->job)};
    return known;
}

static struct known_process *join_group(struct process_table *table, const struct run *run,
                                        const struct process *process)
{
    bool room = table_count(&table->groups) < MOST_GROUPS;
    const char *key[] = {table_intern(table->strings, run->host),
                         room ? table_intern(table->strings, process->name)
                              : find_text(table->strings, process->name),
                         table_intern(table->strings, process->job)};
    if (!room && !table_find(&table->groups, key, sizeof key))
        key[1] = table_intern(table->strings, OTHER_PROGRAMS);
    bool added;
    struct known_process *group = table_get(&table->groups, key, sizeof key, sizeof *group, &added);
    if (added)
        *group = (struct known_process){
            .group = true, .rank = NO_RANK, .host = key[0], .name = key[1], .job = key[2]};
    group->count++;
    return group;
}

struct known_process *process_table_get(struct process_table *table, const struct run *run,
                                        const struct process *process, uint64_t shot, bool is_rank)
{
    struct live_process *live = VECTOR_AT(&table->live, process->slot);
    if (live->known && !live->known->group)
        return live->known;
    if (!live->known)
        live->first_shot = shot;
    bool always = is_rank || shot == 1, added = false;
    bool may_add =
        always || quota_admits(LATECOMERS, table->latecomers, shot - live->first_shot + 1);
    if (live->known && !may_add)
        return live->known;
    if (live->known)
        live->known->count--;
    struct known_process *single = get_single(table, run, process, may_add, &added);
    table->latecomers += added && !always;
    return live->known = single ? single : join_group(table, run, process);
}

void process_table_warn(const struct process_table *table, struct warnings *warnings)
{
    uint64_t grouped = 0;
    TABLE_FOR_EACH (const struct known_process, group, &table->groups)
        grouped += group->count;
    if (table_count(&table->groups))
        warnings_add(warnings,
                     "there are too many processes to list: %" PRIu64
                     " short-lived ones, and the first moments of others, count as one for each "
                     "program, without a pid, and so do their locks at one address. Categories, "
                     "sites and functions are exact",
                     grouped);
}
