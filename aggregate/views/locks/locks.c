/* Which lock, waited for where, and held by whom. */
#include "aggregate/views/locks/leader.h"
#include "aggregate/views/view.h"
#include "base/clock.h"
#include "base/text.h"

#include <inttypes.h>

#define LOCKS_SHOWN 10
#define MINOR_LOCK 0.02 /* of the leading one's time */
#define CONDITIONS_BESIDE_LOCKS 1
#define DETAILS_SHOWN 4

static const char *const home_names[] = {
    [HOME_HEAP] = "heap",     [HOME_STACK] = "stack", [HOME_STATIC] = "static",
    [HOME_SHARED] = "shared", [HOME_FILE] = "file",   [HOME_UNKNOWN] = "unknown",
};

static const char *const status_names[] = {
    [HOLDER_UNKNOWN] = "unknown", [HOLDER_NOBODY] = "nobody",   [HOLDER_READERS] = "readers",
    [HOLDER_THREAD] = "thread",   [HOLDER_PROCESS] = "process", [HOLDER_EXITED] = "exited",
};

static void gather(void *state, const struct observed_shot *shot)
{
    ledger_shot(state, shot);
}

static void take_event(void *state, const struct event *event)
{
    ledger_event(state, event);
}

static struct cell id_cell(int32_t id)
{
    return id ? COUNT_CELL(id) : NO_CELL;
}

/* For people: a row that has no place gives its words in the place's column. */
static struct cell words_as_place(const char *words)
{
    return PLACE_CELL(((struct place){.function = words}));
}

static void add_waits(struct row *row, struct lock_account *account,
                      const struct analysis *analysis)
{
    static const struct column columns[] = {
        {.title = ""},     {"share", "", .brief = true}, {.title = ""}, {.key = "site"},
        {.key = "waking"},
    };
    struct sheet *sheet = SHEETS_ADD(&row->nested, "waits", "", columns);
    sheet->limit = DETAILS_SHOWN;
    tally_rank(&account->waits);
    VECTOR_FOR_EACH (entry, &account->waits.ranked) {
        const struct lock_detail *wait = *entry;
        SHEET_ADD_ROW(sheet, TEXT_CELL(wait->waking ? "waking" : "waiter"),
                      ESTIMATE_CELL(analysis_estimate(analysis, &wait->share)),
                      wait->rest ? words_as_place("all others") : PLACE_CELL(wait->place),
                      wait->rest ? NO_CELL : PLACE_CELL(wait->place), FLAG_CELL(wait->waking));
    }
}

static void add_holds(struct row *row, struct ledger *ledger, struct lock_account *account,
                      const struct analysis *analysis)
{
    static const struct column columns[] = {
        {.title = ""},     {"share", "", .brief = true}, {.title = ""},   {.title = ""},
        {.key = "holder"}, {.key = "category"},          {.key = "site"}, {.key = "tid"},
        {.key = "pid"},    {.key = "process"},
    };
    struct sheet *sheet = SHEETS_ADD(&row->nested, "holders", "", columns);
    sheet->limit = DETAILS_SHOWN;
    tally_rank(&account->holds);
    VECTOR_FOR_EACH (entry, &account->holds.ranked) {
        const struct lock_detail *hold = *entry;
        bool seen = hold->status == HOLDER_THREAD;
        AUTO_FREE char *who = lock_holder_text(hold);
        AUTO_FREE char *doing = seen ? xasprintf("%s%s%s", category_label(hold->category),
                                                 who ? ", " : "", who ? who : "")
                                     : NULL;
        SHEET_ADD_ROW(
            sheet, TEXT_CELL("holder"), ESTIMATE_CELL(analysis_estimate(analysis, &hold->share)),
            seen ? PLACE_CELL(hold->place) : words_as_place(table_intern(&ledger->strings, who)),
            TEXT_CELL(doing), TEXT_CELL(status_names[hold->status]),
            seen ? CATEGORY_CELL(hold->category) : NO_CELL,
            seen ? PLACE_CELL(hold->place) : NO_CELL, id_cell(hold->tid), id_cell(hold->pid),
            TEXT_CELL(hold->name));
    }
}

static struct cell held_cell(const struct lock_account *account, const struct analysis *analysis)
{
    if (!account->watched.units)
        return NO_CELL;
    struct estimate held =
        ratio_estimate(&account->held, &account->watched, analysis->options.confidence);
    held.samples = account->held_shots;
    held.threads = held.fraction;
    return ESTIMATE_CELL(held);
}

/* A heading and not columns, which would leave no room for a name such as `pool.shards[3].mutex`.
 */
static char *heading_of(const struct sheet *sheet, const struct row *row,
                        const struct lock_account *account, const struct analysis *analysis)
{
    const struct estimate *share = &sheet_cell(sheet, row, "share")->estimate;
    const struct cell *held = sheet_cell(sheet, row, "held");
    AUTO_FREE char *where = account->process && analysis->processes.count > 1
                                ? xasprintf(", process %d", account->process->pid)
                                : xstrdup("");
    char *text =
        xasprintf("%.1f%% [%.1f, %.1f]  %s (%s%s)\nwaiters: mean %.2f, peak %u",
                  100 * share->fraction, 100 * share->low, 100 * share->high,
                  account->name ? account->name : "locks of unknown address", account->kind, where,
                  sheet_cell(sheet, row, "mean_waiters")->number, account->peak);
    if (held->type == CELL_ESTIMATE) {
        AUTO_FREE char *part =
            xasprintf("held %.0f%% [%.0f, %.0f] of the time", 100 * held->estimate.fraction,
                      100 * held->estimate.low, 100 * held->estimate.high);
        text_append(&text, "; ", part);
    }
    if (account->longest_ns) {
        AUTO_FREE char *longest = duration_text((double)account->longest_ns / SECOND);
        text_append(&text, "; longest wait ", longest);
    }
    return text;
}

static void add_account(struct sheet *sheet, struct ledger *ledger, struct lock_account *account,
                        const struct analysis *analysis)
{
    const struct known_process *process = account->process;
    bool addressed = account->located && process && account->home != HOME_FILE;
    AUTO_FREE char *address = addressed ? xasprintf("0x%" PRIx64, account->address) : NULL;
    struct row *row = SHEET_ADD_ROW(
        sheet, TEXT_CELL(account->name), id_cell(process ? process->pid : 0),
        TEXT_CELL(account->kind), ESTIMATE_CELL(analysis_estimate(analysis, &account->share)),
        NUMBER_CELL(analysis_threads(analysis, account->waiting_s)), COUNT_CELL(account->peak),
        held_cell(account, analysis),
        account->longest_ns ? DURATION_CELL((double)account->longest_ns / SECOND) : NO_CELL,
        TEXT_CELL(process ? process->host : NULL),
        TEXT_CELL(account->located ? home_names[account->home] : NULL), TEXT_CELL(address));
    row->heading = heading_of(sheet, row, account, analysis);
    add_waits(row, account, analysis);
    if (!account->condition)
        add_holds(row, ledger, account, analysis);
}

static void finish(void *state, const struct analysis *analysis, struct view_result *result)
{
    static const struct column columns[] = {
        {.key = "name"},         {.key = "pid"},
        {.key = "kind"},         {.key = "share"},
        {.key = "mean_waiters"}, {.key = "peak_waiters"},
        {.key = "held"},         {.key = "longest_wait_s"},
        {.key = "host"},         {.key = "home"},
        {.key = "address"},
    };
    struct ledger *ledger = state;
    double level = 100 * analysis->options.confidence;
    AUTO_FREE char *title =
        xasprintf("Locks, as shares of %s time with %g%% intervals",
                  analysis->options.include_idle ? "all thread" : "active", level);
    struct sheet *locks = SHEETS_ADD(&result->sheets, "locks", title, columns);
    struct sheet *conditions =
        SHEETS_ADD(&result->sheets, "conditions",
                   "Condition variables (idle), as shares of all thread time", columns);
    tally_rank(&ledger->accounts);
    locks->limit = tally_count_notable(&ledger->accounts, MINOR_LOCK, LOCKS_SHOWN);
    VECTOR_FOR_EACH (entry, &ledger->accounts.ranked) {
        struct lock_account *account = *entry;
        add_account(account->condition ? conditions : locks, ledger, account, analysis);
    }
    /* Idle waits must not push the locks off the screen. */
    conditions->limit = locks->rows.count ? CONDITIONS_BESIDE_LOCKS : LOCKS_SHOWN / 2;
    char *leader = leader_describe(ledger, analysis);
    if (leader)
        VECTOR_PUSH(result->findings, (struct finding){leader, .category = CATEGORY_LOCK});
    if (!locks->rows.count)
        sheet_add_note(locks, "No thread was seen waiting for a lock.");
    if (ledger->forgotten_s > 0)
        warnings_add(result->warnings,
                     "there were too many locks to keep: %" PRIu64
                     " of the least used, with %.1f%% "
                     "of active time, are missing from --show locks; --show stacks has their waits",
                     ledger->forgotten,
                     100 * ledger->forgotten_s / scope_sums(&analysis->scope, BASIS_ACTIVE).sum);
}

static void deinit(void *state)
{
    ledger_deinit(state);
}

const struct view locks_view = {
    .name = "locks",
    .finds = true,
    .state_size = sizeof(struct ledger),
    .shot = gather,
    .event = take_event,
    .finish = finish,
    .deinit = deinit,
};
