/* Who spins, through which calls, on which descriptors, and where those were made. */
#include "aggregate/views/calls/advice.h"
#include "aggregate/views/view.h"
#include "base/text.h"

#include <string.h>

#define SPINNERS_SHOWN 6
#define MINOR_SPINNER 0.1 /* of the leading one's time */
#define DESCRIPTORS_SHOWN 12
#define ORIGINS_SHOWN 6
#define MEMBERS_NAMED 4

typedef VECTOR(const struct polled *) polled_list;

static void gather(void *state, const struct observed_shot *shot)
{
    spinners_gather(state, shot);
}

static int compare_processes(const struct known_process *a, const struct known_process *b)
{
    if (a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

static int compare_members(const void *left, const void *right)
{
    return compare_processes(*(const struct known_process *const *)left,
                             *(const struct known_process *const *)right);
}

static int compare_polled(const void *left, const void *right)
{
    const struct polled *a = *(const struct polled *const *)left;
    const struct polled *b = *(const struct polled *const *)right;
    if (a->process != b->process)
        return compare_processes(a->process, b->process);
    if (a->descriptor.number != b->descriptor.number)
        return a->descriptor.number < b->descriptor.number ? -1 : 1;
    return strcmp(a->descriptor.name, b->descriptor.name);
}

static struct cell pid_cell(const struct known_process *process)
{
    return process->group ? NO_CELL : COUNT_CELL(process->pid);
}

static char *process_text(const struct known_process *process)
{
    if (process->group)
        return xasprintf("%s (several)", process->name);
    return process->rank == NO_RANK ? xasprintf("%s (%d)", process->name, process->pid)
                                    : xasprintf("rank %d", process->rank);
}

static struct cell rank_cell(const struct known_process *process)
{
    return process->rank == NO_RANK ? NO_CELL : COUNT_CELL(process->rank);
}

/* Returns their names, for people. */
static char *add_processes(struct row *row, const struct spinner *spinner)
{
    static const struct column columns[] = {{.key = "pid"}, {.key = "host"}, {.key = "rank"}};
    struct view_table *table = VIEW_TABLES_ADD(&row->nested, "processes", NULL, columns);
    VECTOR(const struct known_process *) members = {0};
    TABLE_FOR_EACH (void, member, &spinner->processes)
        VECTOR_PUSH(&members, *(const struct known_process *const *)table_key(member));
    VECTOR_SORT(&members, compare_members);
    char *text = NULL;
    VECTOR_FOR_EACH (member, &members) {
        VIEW_TABLE_ADD_ROW(table, COUNT_CELL((*member)->pid), TEXT_CELL((*member)->host),
                           rank_cell(*member));
        if (table->rows.count > MEMBERS_NAMED)
            continue;
        AUTO_FREE char *name = process_text(*member);
        text_append(&text, ", ", name);
    }
    if (members.count > MEMBERS_NAMED) {
        AUTO_FREE char *more = xasprintf("%zu more", members.count - MEMBERS_NAMED);
        text_append(&text, " and ", more);
    }
    VECTOR_DEINIT(&members);
    return text;
}

static void add_calls(struct row *row, struct spinner *spinner, const struct analysis *analysis)
{
    static const struct column columns[] = {
        {"share", .title = ""}, {.key = "syscall"}, {.title = ""}};
    struct view_table *table = VIEW_TABLES_ADD(&row->nested, "calls", "", columns);
    tally_rank(&spinner->calls);
    VECTOR_FOR_EACH (entry, &spinner->calls.ranked) {
        const struct polling_call *call = *entry;
        AUTO_FREE char *text =
            call->name ? xasprintf("in the system call %s", call->name) : xstrdup("in user space");
        VIEW_TABLE_ADD_ROW(table, ESTIMATE_CELL(analysis_estimate(analysis, &call->share)),
                           TEXT_CELL(call->name), TEXT_CELL(text));
    }
}

static void add_descriptors(struct row *row, const struct spinner *spinner, const polled_list *list)
{
    static const struct column columns[] = {
        {.key = "pid"},
        {.key = "rank"},
        {.title = "of"},
        {"fd", .title = "fd"},
        {"description", .title = "watches"},
        {.title = "other end"},
        {.key = "samples"},
        DESCRIBED_COLUMNS(NULL),
    };
    struct view_table *table = VIEW_TABLES_ADD(&row->nested, "descriptors", "", columns);
    table->limit = DESCRIPTORS_SHOWN;
    size_t longest = 0, run = 0;
    VECTOR_FOR_EACH (item, list) {
        const struct known_process *process = (*item)->process;
        const struct descriptor *descriptor = &(*item)->descriptor;
        AUTO_FREE char *text = described_text(descriptor);
        AUTO_FREE char *peer = described_peer(descriptor, process->pid);
        AUTO_FREE char *owner = process->rank == NO_RANK && !process->group
                                    ? xasprintf("%d", process->pid)
                                    : process_text(process);
        VIEW_TABLE_ADD_ROW(table, pid_cell(process), rank_cell(process),
                           TEXT_CELL(table_count(&spinner->processes) > 1 ? owner : NULL),
                           descriptor->number < 0 ? NO_CELL : COUNT_CELL(descriptor->number),
                           TEXT_CELL(text), TEXT_CELL(peer), COUNT_CELL((*item)->samples),
                           DESCRIBED_CELLS(descriptor));
        run = item > list->items && item[-1]->process == process ? run + 1 : 1;
        longest = run > longest ? run : longest;
    }
    if (spinner->most_watched > longest || spinner->unlisted)
        view_table_add_note(table, "It watches up to %u at once; not all are described.",
                            spinner->most_watched);
}

static const char *gap_reason(enum origin_gap gap)
{
    static const char *const reasons[] = {
        [ORIGIN_UNSEEN] = "inherited, received, or made by a raw system call",
        [ORIGIN_NOT_LOADED] = ("--origins cannot apply to a static or set-uid program, or one "
                               "started without LD_PRELOAD"),
        [ORIGIN_SANDBOXED] = "--origins stands down in a program that may have a seccomp filter",
        [ORIGIN_PAST_LIMIT] = "--origins covers descriptors below 1024",
    };
    return reasons[gap];
}

/* The descriptors that share an origin, or a reason for having none. */
struct origin_group {
    const struct descriptor *first;
    VECTOR(int64_t) numbers;
};

static void add_origin(struct view_table *table, const struct origin_group *group)
{
    const struct stack *stack = group->first->origin;
    const char *reason = stack ? NULL : gap_reason(group->first->origin_gap);
    AUTO_FREE char *numbers = NULL;
    VECTOR_FOR_EACH (number, &group->numbers) {
        AUTO_FREE char *digits = xasprintf("%d", (int)*number);
        text_append(&numbers, ", ", digits);
    }
    struct row *row =
        VIEW_TABLE_ADD_ROW(table, COUNTS_CELL(group->numbers.items, group->numbers.count),
                           TEXT_CELL(reason), stack ? STACK_CELL(stack) : NO_CELL);
    row->heading = stack ? xasprintf("fd %s made by:", numbers)
                         : xasprintf("fd %s of unknown origin: %s.", numbers, reason);
}

/* Stacks that differ only in addresses read the same, and are one. */
static struct origin_group *group_of(struct table *groups, const struct descriptor *descriptor)
{
    size_t depth = descriptor->origin ? descriptor->origin->depth : 0, length = 0;
    AUTO_FREE uintptr_t *key = xcalloc(2 * depth + 1, sizeof *key);
    for (size_t i = 0; i < depth; i++) {
        key[length++] = (uintptr_t)descriptor->origin->frames[i]->function;
        key[length++] = descriptor->origin->frames[i]->line;
    }
    key[length++] = descriptor->origin_gap;
    return table_get(groups, key, length * sizeof *key, sizeof(struct origin_group), NULL);
}

static void add_origins(struct row *row, const polled_list *list)
{
    static const struct column columns[] = {
        {.key = "fds"}, {.key = "unknown_because"}, {"frames", .title = ""}};
    struct view_table *table = VIEW_TABLES_ADD(&row->nested, "origins", "", columns);
    table->limit = ORIGINS_SHOWN;
    struct table groups = {0};
    VECTOR_FOR_EACH (item, list) {
        const struct descriptor *descriptor = &(*item)->descriptor;
        if (!descriptor->origin && !descriptor->origin_gap)
            continue;
        struct origin_group *group = group_of(&groups, descriptor);
        group->first = descriptor;
        bool listed = false;
        VECTOR_FOR_EACH (number, &group->numbers)
            listed |= *number == descriptor->number;
        if (!listed)
            VECTOR_PUSH(&group->numbers, descriptor->number);
    }
    TABLE_FOR_EACH (struct origin_group, group, &groups) {
        add_origin(table, group);
        VECTOR_DEINIT(&group->numbers);
    }
    table_deinit(&groups);
}

/* `said` has the advice of the rows above, which people need not read twice. */
static void add_spinner(struct view_table *table, struct spinner *spinner,
                        const struct analysis *analysis, struct table *said)
{
    struct estimate share = analysis_estimate(analysis, &spinner->share);
    AUTO_FREE char *advice = advice_for(spinner, analysis);
    struct row *row = VIEW_TABLE_ADD_ROW(table, ESTIMATE_CELL(share), TEXT_CELL(spinner->kind),
                                         PLACE_CELL(spinner->place),
                                         COUNT_CELL(spinner->most_watched), TEXT_CELL(advice));
    AUTO_FREE char *members = add_processes(row, spinner);
    AUTO_FREE char *place = calling_place_text(&spinner->place);
    if (spinner->place.caller)
        text_append(&place, " < ", spinner->place.caller);
    row->heading = xasprintf("%.1f%% [%.1f, %.1f] %s\nin %s", 100 * share.fraction, 100 * share.low,
                             100 * share.high, place, members);
    add_calls(row, spinner, analysis);

    polled_list list = {0};
    TABLE_FOR_EACH (struct polled, polled, &spinner->polled)
        VECTOR_PUSH(&list, polled);
    VECTOR_SORT(&list, compare_polled);
    add_descriptors(row, spinner, &list);

    bool fresh = false;
    if (advice)
        table_get(said, advice, strlen(advice), 0, &fresh);
    if (fresh)
        view_table_add_note(view_tables_add(&row->nested, NULL, "", NULL, 0), "Advice: %s", advice);
    add_origins(row, &list);
    VECTOR_DEINIT(&list);
}

/* A library's thread that waits in a collective does so for a caller, whose line tells more. */
static const struct spinner *find_leader(const struct spinners *spinners)
{
    const struct spinner *first = spinners->places.ranked.items[0];
    VECTOR_FOR_EACH (each, &spinners->places.ranked) {
        const struct spinner *spinner = *each;
        if (category_awaited(CATEGORY_SPIN, spinner->kind) != AWAITED_COLLECTIVE ||
            4 * spinner->share.samples < first->share.samples)
            break;
        if (spinner->own)
            return spinner;
    }
    return first;
}

static char *finding_of(const struct spinner *spinner, const struct analysis *analysis)
{
    AUTO_FREE char *place = calling_place_text(&spinner->place);
    const char *label = awaited_label(category_awaited(CATEGORY_SPIN, spinner->kind), true);
    char *text = xasprintf("Leading %s, %.1f%%: %s", label ? label : "spinner",
                           100 * analysis_estimate(analysis, &spinner->share).fraction, place);
    VECTOR_FOR_EACH (entry, &spinner->calls.ranked) {
        const struct polling_call *call = *entry;
        if (call->name && !label &&
            (!spinner->place.call || strcmp(call->name, spinner->place.call) != 0))
            text_append(&text, ", through ", call->name);
        if (call->name)
            break;
    }
    text_append(&text, "", ".");
    return text;
}

static void finish(void *state, const struct analysis *analysis, struct view_result *result)
{
    static const struct column columns[] = {{"share", .title = ""},
                                            {.key = "kind"},
                                            {.key = "site"},
                                            {.key = "watched"},
                                            {.key = "advice"}};
    struct spinners *spinners = state;
    tally_rank(&spinners->places);
    AUTO_FREE char *title = xasprintf("Who spins, as shares of %s time with %g%% intervals",
                                      analysis->options.include_idle ? "all thread" : "active",
                                      100 * analysis->options.confidence);
    bool any = spinners->places.ranked.count;
    struct view_table *table = VIEW_TABLES_ADD(&result->tables, "polls", any ? title : "", columns);
    table->limit = tally_count_notable(&spinners->places, MINOR_SPINNER, SPINNERS_SHOWN);
    if (!any) {
        view_table_add_note(table,
                            "No thread was seen to spin. For blocking polls: --show syscalls");
        return;
    }
    struct table said = {0};
    size_t count = result->unprinted ? 1 : spinners->places.ranked.count;
    for (size_t i = 0; i < count; i++)
        add_spinner(table, spinners->places.ranked.items[i], analysis, &said);
    table_deinit(&said);
    VECTOR_PUSH(&result->findings,
                (struct finding){.text = finding_of(find_leader(spinners), analysis),
                                 .category = CATEGORY_SPIN});
    AUTO_FREE char *imbalance = advice_on_imbalance(spinners, analysis);
    if (imbalance)
        view_table_add_note(view_tables_add(&result->tables, NULL, "", NULL, 0), "%s", imbalance);
}

static void deinit(void *state)
{
    spinners_deinit(state);
}

const struct view polls_view = {
    .name = "polls",
    .finds = true,
    .state_size = sizeof(struct spinners),
    .shot = gather,
    .finish = finish,
    .deinit = deinit,
};
