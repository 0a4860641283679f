/* The memory and I/O of all the processes together, over time. */
#include "aggregate/views/resources/resources.h"
#include "base/clock.h"

#include <math.h>

#define FEWEST_ROWS 2
#define SNAPSHOT_SKEW (30 * SECOND) /* between the hosts of one snapshot */
#define SHORTEST_ROW (100 * MILLISECOND)
#define MOST_BYTES 0x1p62

struct totals {
    double resident, swap, io[IO_KINDS];
};

static void add_account(struct totals *totals, const struct account *account, int64_t unix_ns)
{
    const struct course_point *point = NULL;
    VECTOR_FOR_EACH (each, &account->course)
        point = each->unix_ns <= unix_ns ? each : point;
    if (!point)
        return;
    for (enum io_kind kind = 0; kind < IO_KINDS; kind++)
        totals->io[kind] += fmax(point->io[kind] - (double)account->first_io.bytes[kind], 0);
    /* One that went between two snapshots has no end on record. */
    int64_t last_ns = account->course.items[account->course.count - 1].unix_ns;
    if (unix_ns - last_ns > (account->ended ? 0 : SNAPSHOT_SKEW))
        return;
    totals->resident += (double)point->resident;
    totals->swap += (double)point->swap;
}

/* When the latest reading of a slice was taken; 0 if it has none. */
static int64_t time_of(const struct accounts *accounts, int64_t slice)
{
    int64_t latest = 0;
    TABLE_FOR_EACH (const struct account, account, &accounts->all)
        VECTOR_FOR_EACH (point, &account->course)
            if (point->unix_ns / accounts->slice_ns == slice && point->unix_ns > latest)
                latest = point->unix_ns;
    return latest;
}

static void add_row(struct view_table *table, const struct accounts *accounts, int64_t unix_ns,
                    int64_t *before_ns, struct totals *before)
{
    struct totals now = {0};
    TABLE_FOR_EACH (const struct account, account, &accounts->all)
        if (account->process->listed)
            add_account(&now, account, unix_ns);
    struct row *row =
        VIEW_TABLE_ADD_ROW(table, DURATION_CELL((double)(unix_ns - accounts->first_ns) / SECOND),
                           COUNT_CELL(unix_ns / SECOND), BYTES_CELL(fmin(now.resident, MOST_BYTES)),
                           BYTES_CELL(fmin(now.swap, MOST_BYTES)));
    if (unix_ns - *before_ns < SHORTEST_ROW)
        return;
    struct cell *rates = &row->cells[table->width - IO_KINDS];
    for (enum io_kind kind = 0; kind < IO_KINDS; kind++) {
        double rate = (now.io[kind] - before->io[kind]) * SECOND / (double)(unix_ns - *before_ns);
        rates[kind] = BYTES_CELL(fmin(fmax(rate, 0), MOST_BYTES));
    }
    *before = now;
    *before_ns = unix_ns;
}

void course_table_add(const struct accounts *accounts, struct view_tables *tables)
{
    static const struct column columns[] = {
        {"after_s", .title = "after"},
        {.key = "unix_s"},
        {"resident_bytes", .title = "resident"},
        {"swap_bytes", .title = "swap"},
        {"read_bytes_per_s", .title = "read/s"},
        {"written_bytes_per_s", .title = "written/s"},
        {"disk_read_bytes_per_s", .title = "from disk/s"},
        {"disk_written_bytes_per_s", .title = "to disk/s"},
    };
    struct view_table *table = VIEW_TABLES_ADD(tables, "resource_trend", "Over time", columns);
    struct totals before = {0};
    int64_t before_ns = accounts->first_ns, width = accounts->slice_ns;
    for (int64_t slice = width ? before_ns / width : 1; width && slice <= accounts->last_ns / width;
         slice++) {
        int64_t unix_ns = time_of(accounts, slice);
        if (unix_ns)
            add_row(table, accounts, unix_ns, &before_ns, &before);
    }
    if (table->rows.count < FEWEST_ROWS) {
        free(table->title);
        table->title = NULL;
    }
}
