/* Identical stacks, grouped, with the threads that had them. */
#include "aggregate/analysis/tally.h"
#include "aggregate/views/view.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>

/* Threads come and go without end, so after the first shot a group names no more than this. */
#define NAMED_THREADS 16
#define THREADS_IN_HEADING 3

struct member {
    const struct known_process *process;
    int32_t pid, tid;
    char *name;
};

struct group {
    struct share share;
    const struct stack *stack;
    struct verdict verdict;
    VECTOR(struct member) members;
    bool more_members;
};

struct stacks {
    struct tally groups;
    struct table lines;                     /* a frame as it reads -> its number, from 1 */
    VECTOR(uint32_t) line_numbers;          /* by any frame's id */
    struct table readings;                  /* the frames as they read -> the first such stack */
    VECTOR(const struct stack *) canonical; /* that stack, by any stack's id */
    VECTOR(struct group *) latest;          /* by thread slot */
};

static uint32_t line_number(struct stacks *stacks, const struct frame *frame)
{
    uint32_t *known = VECTOR_AT(&stacks->line_numbers, frame->id);
    if (*known)
        return *known;
    uintptr_t key[] = {(uintptr_t)frame->function, (uintptr_t)frame->module, (uintptr_t)frame->file,
                       frame->line, frame->flags & ~(unsigned)FRAME_PAUSE};
    uint32_t *number = table_get(&stacks->lines, key, sizeof key, sizeof *number, NULL);
    if (!*number)
        *number = table_count(&stacks->lines);
    return *known = *number;
}

/* Stacks that differ only in addresses within the same lines read the same, and are one. */
static const struct stack *first_alike(struct stacks *stacks, const struct stack *stack)
{
    if (!stack)
        return NULL;
    const struct stack **canonical = VECTOR_AT(&stacks->canonical, stack->id);
    if (*canonical)
        return *canonical;
    size_t length = 0;
    AUTO_FREE uint32_t *key = xcalloc(stack->depth + 1, sizeof *key);
    for (uint32_t i = 0; i < stack->depth; i++)
        key[length++] = line_number(stacks, stack->frames[i]);
    key[length++] = stack->end;
    const struct stack **first =
        table_get(&stacks->readings, key, length * sizeof *key, sizeof *first, NULL);
    if (!*first)
        *first = stack;
    return *canonical = *first;
}

static void add_member(struct group *group, const struct observation *seen, bool first_shot)
{
    const struct thread *thread = seen->sample->thread;
    if (!first_shot) {
        if (group->more_members)
            return;
        VECTOR_FOR_EACH (member, &group->members)
            if (member->tid == thread->tid && member->pid == thread->process->pid &&
                member->process->host == seen->process->host &&
                member->process->name == seen->process->name)
                return;
        group->more_members = group->members.count >= NAMED_THREADS;
    }
    if (!group->more_members)
        VECTOR_PUSH(&group->members, (struct member){seen->process, thread->process->pid,
                                                     thread->tid, xstrdup(thread->name)});
}

static void gather(void *state, const struct observed_shot *shot)
{
    struct stacks *stacks = state;
    for (size_t i = 0; i < shot->count; i++) {
        const struct observation *seen = shot->observations[i];
        struct group **latest = VECTOR_AT(&stacks->latest, seen->sample->thread->slot);
        if (seen->repeated) {
            share_add(&(*latest)->share, seen->scope, seen->active);
            continue;
        }
        const struct stack *stack = first_alike(stacks, seen->retained.stack);
        struct group *group = TALLY_ADD(&stacks->groups, struct group, seen, (uintptr_t)stack,
                                        seen->verdict.category, (uintptr_t)seen->verdict.kind,
                                        shot->options->explain ? (uintptr_t)seen->verdict.rule : 0);
        if (group->share.samples == 1) {
            group->stack = stack;
            group->verdict = retained_verdict(seen);
        }
        add_member(group, seen, shot->number == 1);
        *latest = group;
    }
}

static char *name_members(const struct group *group, size_t most, bool with_process)
{
    char *text = NULL;
    size_t size, count = group->members.count;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        memory_exhausted();
    for (size_t i = 0; i < count && i < most; i++) {
        const struct member *member = &group->members.items[i];
        fprintf(out, "%s%d (%s", i ? ", " : "", member->tid, member->name);
        if (member->process->rank != NO_RANK)
            fprintf(out, ", rank %d", member->process->rank);
        else if (with_process && member->pid != member->tid)
            fprintf(out, ", process %d", member->pid);
        fputc(')', out);
    }
    if (count > most)
        fprintf(out, " and %s%zu more", group->more_members ? "over " : "", count - most);
    if (fclose(out))
        memory_exhausted();
    return text;
}

static char *heading_of(const struct group *group, const struct analysis *analysis)
{
    const struct verdict *verdict = &group->verdict;
    bool one_shot = analysis->sampling.shots == 1, one_thread = group->members.count == 1;
    AUTO_FREE char *members = name_members(group, one_shot ? SIZE_MAX : THREADS_IN_HEADING,
                                           analysis->processes.count > 1);
    AUTO_FREE char *what = xasprintf("%s%s%s", category_name(verdict->category),
                                     *verdict->kind ? "/" : "", verdict->kind);
    if (one_shot && one_thread)
        return xasprintf("Thread %s: %s", members, what);
    if (one_shot)
        return xasprintf("%zu threads: %s\nThreads %s", group->members.count, what, members);
    struct estimate share = analysis_estimate(analysis, &group->share);
    return xasprintf(
        "%.1f%% [%.1f, %.1f] of %s time, %" PRIu64 " sample%s: %s\nThread%s %s",
        100 * share.fraction, 100 * share.low, 100 * share.high,
        analysis_basis(analysis, verdict->category) == BASIS_ALL ? "all thread" : "active",
        share.samples, share.samples == 1 ? "" : "s", what, one_thread ? "" : "s", members);
}

/* A file's name and its lines may hold anything, and the table is padded to align. */
static char *quote_rule(const struct rule *rule)
{
    AUTO_FREE char *text = xasprintf("By rule %s:%u: %s", rule->source, rule->line, rule->text);
    char *end = text;
    for (const char *c = text; *c; c++)
        if (*c != ' ' || c[1] != ' ')
            *end++ = *c;
    *end = 0;
    return text_clean(text);
}

static const struct column columns[] = {
    {"samples", .title = "samples"},
    {"category", .title = "category"},
    {"kind", .title = "kind"},
    {"share", .title = "share"},
    {.key = "rule"},
    {.key = "complete"},
    {.key = "ending"},
    {.key = "more_threads"},
    {"frames", .title = "stack"},
    {.key = "site"},
};

static const struct column member_columns[] = {{.key = "pid"}, {.key = "tid"}, {.key = "name"}};

static void add_group(struct view_table *table, const struct group *group,
                      const struct analysis *analysis)
{
    const struct stack *stack = group->stack;
    const struct verdict *verdict = &group->verdict;
    AUTO_FREE char *rule = xasprintf("%s:%u", verdict->rule->source, verdict->rule->line);
    struct row *row = VIEW_TABLE_ADD_ROW(
        table, COUNT_CELL(group->share.samples), CATEGORY_CELL(verdict->category),
        TEXT_CELL(verdict->kind), ESTIMATE_CELL(analysis_estimate(analysis, &group->share)),
        TEXT_CELL(rule), FLAG_CELL(stack && stack->end == STACK_ROOT),
        TEXT_CELL(stack ? stack_end_name(stack->end) : "no-stack"), FLAG_CELL(group->more_members),
        STACK_CELL(stack), PLACE_CELL(verdict_place(verdict)));
    row->heading = heading_of(group, analysis);
    if (analysis->options.explain) {
        AUTO_FREE char *reason = quote_rule(verdict->rule);
        text_append(&row->heading, "\n", reason);
    }
    struct view_table *members = VIEW_TABLES_ADD(&row->nested, "threads", NULL, member_columns);
    VECTOR_FOR_EACH (member, &group->members)
        VIEW_TABLE_ADD_ROW(members, COUNT_CELL(member->pid), COUNT_CELL(member->tid),
                           TEXT_CELL(member->name));
}

static void finish(void *state, const struct analysis *analysis, struct view_result *result)
{
    struct stacks *stacks = state;
    struct view_table *table = VIEW_TABLES_ADD(&result->tables, "stacks", "", columns);
    tally_rank_on(&stacks->groups, analysis_basis(analysis, CATEGORY_USER));
    VECTOR_FOR_EACH (group, &stacks->groups.ranked)
        add_group(table, *group, analysis);
}

static void deinit(void *state)
{
    struct stacks *stacks = state;
    TABLE_FOR_EACH (struct group, group, &stacks->groups.entries) {
        VECTOR_FOR_EACH (member, &group->members)
            free(member->name);
        VECTOR_DEINIT(&group->members);
    }
    tally_deinit(&stacks->groups);
    table_deinit(&stacks->lines);
    VECTOR_DEINIT(&stacks->line_numbers);
    table_deinit(&stacks->readings);
    VECTOR_DEINIT(&stacks->canonical);
    VECTOR_DEINIT(&stacks->latest);
}

const struct view stacks_view = {
    .name = "stacks",
    .keeps_stacks = true,
    .state_size = sizeof(struct stacks),
    .shot = gather,
    .finish = finish,
    .deinit = deinit,
};
