/* Each process's memory, I/O and counts: three narrow tables for people, and one for programs. */
#include "aggregate/views/resources/resources.h"
#include "base/clock.h"
#include "base/text.h"

#include <math.h>

#define ROWS_SHOWN 10
#define SHORTEST_FOR_RATE 60 /* seconds: an hour's growth cannot be told from less */
#define MOST_BYTES 0x1p62

typedef VECTOR(const struct account *) account_list;

static struct cell bytes_cell(bool known, double bytes)
{
    return known ? BYTES_CELL(fmin(fmax(bytes, -MOST_BYTES), MOST_BYTES)) : NO_CELL;
}

static struct cell io_cell(const struct account *account, enum io_kind kind)
{
    return bytes_cell(account->last_io.unix_ns, account_io(account, kind));
}

static struct cell count_cell(const struct account *account, enum counter counter)
{
    const struct counters *counters = &account->counters;
    return counters->offered >> counter & 1 && counters->counted_ns
               ? COUNT_CELL(counters->counts[counter] & INT64_MAX)
               : NO_CELL;
}

static char *label_of(const struct account *account)
{
    const struct known_process *process = account->process;
    if (process->rank != NO_RANK)
        return xasprintf("rank %d", process->rank);
    return process->group ? xasprintf("%s (short-lived)", process->name)
                          : xasprintf("%s (%d)", process->name, process->pid);
}

static void add_whole_table(const account_list *accounts, struct view_tables *tables)
{
    static const struct column columns[] = {
        {.key = "host"},
        {.key = "pid"},
        {.key = "name"},
        {.key = "rank"},
        {.key = "cpus"},
        {.key = "settings"},
        {.key = "resident_bytes"},
        {.key = "peak_bytes"},
        {.key = "swap_bytes"},
        {.key = "growth_bytes"},
        {.key = "span_s"},
        {.key = "read_bytes"},
        {.key = "written_bytes"},
        {.key = "disk_read_bytes"},
        {.key = "disk_written_bytes"},
        {.key = "with_children"},
        {.key = "counted_s"},
        {.key = "cycles"},
        {.key = "instructions"},
        {.key = "cache_misses"},
        {.key = "branch_misses"},
    };
    struct view_table *table = VIEW_TABLES_ADD(tables, "resources", NULL, columns);
    VECTOR_FOR_EACH (each, accounts) {
        const struct account *account = *each;
        const struct known_process *process = account->process;
        const struct memory_point *last = &account->last_memory;
        double growth, seconds, counted = (double)account->counters.counted_ns / SECOND;
        bool grew = account_growth(account, &growth, &seconds);
        VIEW_TABLE_ADD_ROW(
            table, TEXT_CELL(process->host), process->group ? NO_CELL : COUNT_CELL(process->pid),
            TEXT_CELL(process->name),
            process->rank == NO_RANK ? NO_CELL : COUNT_CELL(process->rank),
            TEXT_CELL(account->cpus), TEXT_CELL(account->settings),
            bytes_cell(last->unix_ns, (double)last->use.resident),
            bytes_cell(account->peak, (double)account->peak),
            bytes_cell(last->unix_ns, (double)last->use.swap), bytes_cell(grew, growth),
            grew ? DURATION_CELL(seconds) : NO_CELL, io_cell(account, IO_READ),
            io_cell(account, IO_WRITTEN), io_cell(account, IO_DISK_READ),
            io_cell(account, IO_DISK_WRITTEN), FLAG_CELL(account->reaped),
            counted > 0 ? DURATION_CELL(counted) : NO_CELL, count_cell(account, COUNTER_CYCLES),
            count_cell(account, COUNTER_INSTRUCTIONS), count_cell(account, COUNTER_CACHE_MISSES),
            count_cell(account, COUNTER_BRANCH_MISSES));
    }
}

static int compare_by(const void *left, const void *right, double (*size)(const struct account *))
{
    const struct account *a = *(const struct account *const *)left;
    const struct account *b = *(const struct account *const *)right;
    if (size(a) != size(b))
        return size(a) > size(b) ? -1 : 1;
    return (a->process->id > b->process->id) - (a->process->id < b->process->id);
}

static double memory_size(const struct account *account)
{
    return (double)account->peak;
}

static double io_size(const struct account *account)
{
    return fmax(account_io(account, IO_READ), account_io(account, IO_DISK_READ)) +
           fmax(account_io(account, IO_WRITTEN), account_io(account, IO_DISK_WRITTEN));
}

static int compare_memory(const void *left, const void *right)
{
    return compare_by(left, right, memory_size);
}

static int compare_io(const void *left, const void *right)
{
    return compare_by(left, right, io_size);
}

static void add_memory(const account_list *accounts, struct view_tables *tables)
{
    static const struct column columns[] = {
        {.title = ""},       {.title = "resident"}, {.title = "peak"},    {.title = "swap"},
        {.title = "growth"}, {.title = "within"},   {.title = "an hour"},
    };
    struct view_table *table = VIEW_TABLES_ADD(tables, NULL, "Memory", columns);
    table->limit = ROWS_SHOWN;
    VECTOR_FOR_EACH (each, accounts) {
        const struct account *account = *each;
        const struct memory_point *last = &account->last_memory;
        AUTO_FREE char *label = label_of(account);
        double growth, seconds;
        bool grew = account_growth(account, &growth, &seconds);
        if (account->peak)
            VIEW_TABLE_ADD_ROW(
                table, TEXT_CELL(label), bytes_cell(last->unix_ns, (double)last->use.resident),
                BYTES_CELL(account->peak), bytes_cell(last->unix_ns, (double)last->use.swap),
                bytes_cell(grew, growth), grew ? DURATION_CELL(seconds) : NO_CELL,
                seconds >= SHORTEST_FOR_RATE ? bytes_cell(true, growth / seconds * 3600) : NO_CELL);
    }
    if (!table->rows.count)
        view_table_add_note(table, "No reading: the processes ended too soon, or the recording is "
                                   "from a release that took none.");
}

static void add_io(const account_list *accounts, double seconds, struct view_tables *tables)
{
    static const struct column columns[] = {
        {.title = ""},          {.title = "read"},    {.title = "written"},
        {.title = "from disk"}, {.title = "to disk"},
    };
    AUTO_FREE char *span = duration_text(seconds);
    AUTO_FREE char *title = xasprintf("I/O within %s", span);
    struct view_table *table = VIEW_TABLES_ADD(tables, NULL, title, columns);
    table->limit = ROWS_SHOWN;
    double sums[IO_KINDS] = {0};
    size_t known = 0, busy = 0;
    VECTOR_FOR_EACH (account, accounts) {
        known += (*account)->last_io.unix_ns != 0;
        busy += io_size(*account) > 0;
        for (enum io_kind kind = 0; kind < IO_KINDS; kind++)
            sums[kind] += account_io(*account, kind);
    }
    if (busy > 1)
        VIEW_TABLE_ADD_ROW(table, TEXT_CELL("all"), bytes_cell(true, sums[IO_READ]),
                           bytes_cell(true, sums[IO_WRITTEN]), bytes_cell(true, sums[IO_DISK_READ]),
                           bytes_cell(true, sums[IO_DISK_WRITTEN]));
    for (size_t i = 0; i < busy; i++) {
        const struct account *account = accounts->items[i];
        AUTO_FREE char *label = label_of(account);
        if (account->reaped)
            text_append(&label, " ", "and its children");
        VIEW_TABLE_ADD_ROW(table, TEXT_CELL(label), io_cell(account, IO_READ),
                           io_cell(account, IO_WRITTEN), io_cell(account, IO_DISK_READ),
                           io_cell(account, IO_DISK_WRITTEN));
    }
    if (known && !busy)
        view_table_add_note(table,
                            "Nothing was read or written. The kernel leaves out send and recv.");
}

static struct cell ratio_cell(const struct counters *counters, enum counter part,
                              enum counter whole, double scale, char **text)
{
    if (!(counters->offered >> part & 1) || !counters->counts[whole])
        return NO_CELL;
    *text =
        xasprintf("%.2f", scale * (double)counters->counts[part] / (double)counters->counts[whole]);
    return TEXT_CELL(*text);
}

static void add_counters(const account_list *accounts, struct view_tables *tables)
{
    static const struct column columns[] = {
        {.title = ""},
        {.title = "counted"},
        {.title = "cycles"},
        {.title = "instructions"},
        {.title = "IPC"},
        {.title = "cache misses"},
        {.title = "branch misses"},
    };
    static const char *const reasons[] = {
        [COUNTERS_NOT_ASKED] = "Not counted: give --counters when sampling.",
        [COUNTERS_COUNTING] = "Nothing was counted: no thread ran with a counter.",
        [COUNTERS_UNSUPPORTED] =
            "Not available: perf offers none here, as in many virtual machines.",
        [COUNTERS_DENIED] =
            "Not permitted: see kernel.perf_event_paranoid, and any seccomp filter.",
        [COUNTERS_IN_USE] = "Left alone where a process uses counters itself.",
        [COUNTERS_PAST_LIMIT] = "Some threads were not counted: there is room for 64 on a host.",
    };
    struct view_table *table = VIEW_TABLES_ADD(tables, NULL, "Hardware counters", columns);
    table->limit = ROWS_SHOWN;
    enum counters_state worst = COUNTERS_NOT_ASKED;
    VECTOR_FOR_EACH (each, accounts) {
        const struct counters *counters = &(*each)->counters;
        worst = counters->state > worst ? counters->state : worst;
        if (!counters->counted_ns)
            continue;
        AUTO_FREE char *label = label_of(*each), *ipc = NULL, *cache = NULL, *branch = NULL;
        VIEW_TABLE_ADD_ROW(
            table, TEXT_CELL(label), DURATION_CELL((double)counters->counted_ns / SECOND),
            count_cell(*each, COUNTER_CYCLES), count_cell(*each, COUNTER_INSTRUCTIONS),
            ratio_cell(counters, COUNTER_INSTRUCTIONS, COUNTER_CYCLES, 1, &ipc),
            ratio_cell(counters, COUNTER_CACHE_MISSES, COUNTER_INSTRUCTIONS, 1000, &cache),
            ratio_cell(counters, COUNTER_BRANCH_MISSES, COUNTER_INSTRUCTIONS, 1000, &branch));
    }
    if (table->rows.count)
        view_table_add_note(table, "In user code. Misses are for each 1,000 instructions.");
    if (accounts->count && (worst != COUNTERS_COUNTING || !table->rows.count))
        view_table_add_note(table, "%s", reasons[worst]);
}

void process_tables_add(const struct accounts *accounts, struct view_tables *tables)
{
    account_list listed = {0};
    TABLE_FOR_EACH (const struct account, account, &accounts->all)
        if (account->process->listed && account->course.count)
            VECTOR_PUSH(&listed, account);
    VECTOR_SORT(&listed, compare_memory);
    add_whole_table(&listed, tables);
    add_memory(&listed, tables);
    VECTOR_SORT(&listed, compare_io);
    add_io(&listed, (double)(accounts->last_ns - accounts->first_ns) / SECOND, tables);
    VECTOR_SORT(&listed, compare_memory);
    add_counters(&listed, tables);
    VECTOR_DEINIT(&listed);
}
