/* Time by system call, running apart from blocked, with page faults and uninterruptible waits. */
#include "aggregate/views/calls/kernel_time.h"
#include "aggregate/views/view.h"
#include "base/text.h"

#include <inttypes.h>
#include <string.h>

#define CALLS_SHOWN 10
#define IDLE_CALLS_SHOWN 5
#define USES_SHOWN 3

struct syscalls {
    struct kernel_time time;
    uint64_t minor_faults, major_faults;
};

static void gather(void *state, const struct observed_shot *shot)
{
    kernel_time_gather(&((struct syscalls *)state)->time, shot);
}

static void count_faults(void *state, const struct event *event)
{
    struct syscalls *syscalls = state;
    if (event->type != EVENT_USAGE || !event->usage->thread)
        return;
    syscalls->minor_faults += event->usage->minor_faults;
    syscalls->major_faults += event->usage->major_faults;
}

/* NULL if the call works on no descriptor. */
static char *object_text(const struct call_use *use)
{
    if (use->watched > 1)
        return xasprintf("up to %u descriptors", use->watched);
    if (use->files) {
        char *directory = wait_object_text(&use->directory);
        return directory ? directory : xstrdup("many files");
    }
    if (!use->descriptor.name)
        return NULL;
    char *text = described_text(&use->descriptor);
    AUTO_FREE char *peer = described_peer(&use->descriptor, use->pid);
    if (peer)
        text_append(&text, ", to ", peer);
    return text;
}

static void add_uses(struct row *row, struct kernel_call *call, const struct analysis *analysis,
                     bool only_first)
{
    static const struct column columns[] = {
        {"share", "", .brief = true}, {"site", .title = ""},           {.key = "description"},
        {.key = "watched"},           DESCRIBED_COLUMNS("descriptor"),
    };
    struct view_table *table = VIEW_TABLES_ADD(&row->nested, "sites", "", columns);
    table->limit = USES_SHOWN;
    kernel_call_rank_uses(call);
    VECTOR_FOR_EACH (entry, &call->uses.ranked) {
        const struct call_use *use = *entry;
        AUTO_FREE char *object = object_text(use);
        struct row *added = VIEW_TABLE_ADD_ROW(
            table, ESTIMATE_CELL(analysis_estimate(analysis, &use->share)), PLACE_CELL(use->place),
            TEXT_CELL(object), use->watched ? COUNT_CELL(use->watched) : NO_CELL,
            DESCRIBED_CELLS(&use->descriptor));
        if (object)
            view_table_add_note(view_tables_add(&added->nested, NULL, "", NULL, 0), "      on %s",
                                object);
        if (only_first)
            break;
    }
}

/* An empty part of an idle call must be on idle's basis too. */
static struct cell part_cell(const struct analysis *analysis, const struct kernel_call *call,
                             const struct share *part)
{
    enum basis basis = analysis_basis(analysis, call->category);
    return ESTIMATE_CELL(part->samples ? analysis_estimate(analysis, part)
                                       : share_estimate(part, &analysis->scope, basis,
                                                        analysis->options.confidence));
}

static struct view_table *add_calls(struct view_result *result, struct kernel_time *time,
                                    const struct analysis *analysis, bool idle)
{
#define COLUMNS(basis)                                                                           \
    {                                                                                            \
        {"call", .title = "call"}, {"category", .title = "counts as"},                           \
            {"share", .title = (basis)}, {"running", "running", .brief = true},                  \
            {"queued", "of that, queued", .brief = true}, {"blocked", "blocked", .brief = true}, \
    }
    static const struct column of_active[] = COLUMNS("active time");
    static const struct column of_all[] = COLUMNS("thread time");
    struct view_table *table = view_tables_add(
        &result->tables, idle ? "idle_syscalls" : "syscalls",
        idle ? "Idle waits" : "System calls and page faults",
        idle || analysis->options.include_idle ? of_all : of_active, ARRAY_LENGTH(of_all));
    table->limit = idle ? IDLE_CALLS_SHOWN : CALLS_SHOWN;
    VECTOR_FOR_EACH (entry, &time->calls.ranked) {
        struct kernel_call *call = *entry;
        if ((call->category == CATEGORY_IDLE) != idle)
            continue;
        bool states = !analysis->sampling.dumped;
        struct row *row =
            VIEW_TABLE_ADD_ROW(table, TEXT_CELL(call->name), CATEGORY_CELL(call->category),
                               part_cell(analysis, call, &call->share),
                               states ? part_cell(analysis, call, &call->running) : NO_CELL,
                               states ? part_cell(analysis, call, &call->queued) : NO_CELL,
                               states ? part_cell(analysis, call, &call->blocked) : NO_CELL);
        add_uses(row, call, analysis, result->unprinted);
    }
    return table;
}

static void add_uninterruptible(struct view_result *result, struct kernel_time *time,
                                const struct analysis *analysis)
{
    static const struct column columns[] = {
        {"call", .title = "call"}, {"wchan", .title = "waits in"}, {"share", .title = "share"}};
    struct view_table *table = VIEW_TABLES_ADD(&result->tables, "uninterruptible",
                                               "Uninterruptible waits (state D)", columns);
    table->limit = CALLS_SHOWN;
    tally_rank(&time->uninterruptible);
    VECTOR_FOR_EACH (entry, &time->uninterruptible.ranked) {
        struct kernel_call *call = *entry;
        add_uses(VIEW_TABLE_ADD_ROW(table, TEXT_CELL(call->name), TEXT_CELL(call->wchan),
                                    ESTIMATE_CELL(analysis_estimate(analysis, &call->share))),
                 call, analysis, result->unprinted);
    }
}

static const char *usual_state(const struct kernel_call *call)
{
    uint64_t queued = call->queued.samples, on_cpu = call->running.samples - queued;
    if (on_cpu > queued + call->blocked.samples)
        return ", mostly running";
    return queued > call->blocked.samples ? ", mostly waiting for a CPU" : ", mostly blocked";
}

/* Its site and file are named only if they have most of the call's time. */
static char *finding_of(const struct kernel_call *call, const struct analysis *analysis)
{
    char *text = xasprintf("Leading call, %.1f%%: %s%s",
                           100 * analysis_estimate(analysis, &call->share).fraction, call->name,
                           analysis->sampling.dumped ? "" : usual_state(call));
    const struct call_use *use = call->uses.ranked.items[0];
    AUTO_FREE char *object = object_text(use);
    if (2 * use->share.samples > call->share.samples) {
        struct place site = use->place;
        site.call = NULL;
        AUTO_FREE char *place = calling_place_text(&site);
        text_append(&text, ", from ", place);
        if (object)
            text_append(&text, ", on ", object);
    }
    text_append(&text, "", ".");
    return text;
}

static void finish(void *state, const struct analysis *analysis, struct view_result *result)
{
    static const struct column fault_columns[] = {{.key = "minor"}, {.key = "major"}};
    struct syscalls *syscalls = state;
    struct kernel_time *time = &syscalls->time;
    tally_rank(&time->calls);
    struct view_table *active = add_calls(result, time, analysis, false);
    if (!active->rows.count)
        view_table_add_note(active, "No active thread was seen in the kernel.");
    if (syscalls->minor_faults || syscalls->major_faults)
        view_table_add_note(
            active, "By the kernel's count, page faults: %" PRIu64 " minor, %" PRIu64 " major",
            syscalls->minor_faults, syscalls->major_faults);
    VIEW_TABLE_ADD_ROW(VIEW_TABLES_ADD(&result->tables, "page_faults", NULL, fault_columns),
                       COUNT_CELL(syscalls->minor_faults), COUNT_CELL(syscalls->major_faults));
    add_uninterruptible(result, time, analysis);
    add_calls(result, time, analysis, true);
    VECTOR_FOR_EACH (entry, &time->calls.ranked) {
        const struct kernel_call *call = *entry;
        if (call->category != CATEGORY_SYSCALL)
            continue;
        VECTOR_PUSH(&result->findings, (struct finding){.text = finding_of(call, analysis),
                                                        .category = CATEGORY_SYSCALL});
        break;
    }
}

static void deinit(void *state)
{
    kernel_time_deinit(&((struct syscalls *)state)->time);
}

const struct view syscalls_view = {
    .name = "syscalls",
    .finds = true,
    .state_size = sizeof(struct syscalls),
    .shot = gather,
    .event = count_faults,
    .finish = finish,
    .deinit = deinit,
};
