#include "aggregate/views/locks/count_totals.h"
#include "aggregate/views/locks/label.h"

#include "base/clock.h"

#include <inttypes.h>
#include <math.h>

struct place count_place(const struct site *site)
{
    return verdict_place(
        &(struct verdict){.category = CATEGORY_LOCK, .site = site->frame ? site : NULL});
}

char *count_lock_name(const struct kept_lock *lock)
{
    const struct counted_lock *facts = &lock->facts;
    struct lock_use use = {&facts->home, .address = facts->address, .offset = facts->offset};
    return facts->group ? NULL : lock_label(&use);
}

static double seconds(int64_t ns)
{
    return (double)ns / SECOND;
}

static void add_figures(struct count_sums *sums, const struct kept_count *count)
{
    const struct lock_figures *figures = &count->figures;
    sums->acquisitions += figures->acquisitions;
    sums->contended += figures->contended;
    sums->holds += figures->estimated_holds
                       ? (double)(figures->acquisitions + figures->reacquisitions) - figures->nested
                       : figures->timed_holds;
    sums->reacquisitions += figures->reacquisitions;
    sums->failed_tries += figures->failed_tries;
    sums->owner_changes += figures->owner_changes;
    sums->estimated_holds += figures->estimated_holds;
    sums->waits += figures->waits;
    sums->timeouts += figures->timeouts;
    sums->signals += figures->signals;
    sums->broadcasts += figures->broadcasts;
    sums->unheard += figures->unheard;
    sums->hold_s += seconds(figures->hold_ns);
    sums->wait_s += seconds(figures->wait_ns);
    sums->busy_s += seconds(count->reading ? figures->busy_ns : figures->hold_ns);
    sums->longest_hold_s = fmax(sums->longest_hold_s, seconds(figures->longest_hold_ns));
    sums->longest_wait_s = fmax(sums->longest_wait_s, seconds(figures->longest_wait_ns));
}

struct site_key count_site_key(const struct site *site)
{
    const struct frame *frame = site->frame;
    if (!frame)
        return (struct site_key){0};
    return (struct site_key){frame->function, frame->file, frame->line};
}

/* A caller is named only if it is the only one. */
static void merge_place(struct place *place, const struct site *site, bool first)
{
    struct place other = count_place(site);
    if (first)
        *place = other;
    else if (place->caller != other.caller)
        place->caller = NULL;
}

static void add_to_site(struct count_totals *totals, struct lock_total *total,
                        const struct kept_count *count)
{
    struct {
        struct site_key site;
        const struct lock_total *total;
        uint64_t reading;
    } key = {count_site_key(&count->site), total, count->reading};
    bool added;
    struct site_total *site = table_get(&totals->sites, &key, sizeof key, sizeof *site, &added);
    if (added)
        VECTOR_PUSH(&total->sites, site);
    site->reading = count->reading;
    merge_place(&site->place, &count->site, added);
    add_figures(&site->sums, count);
}

/* Locks that follow one another in one place in memory, and are made alike, share a row. */
static void add_count(struct count_totals *totals, const struct kept_count *count, bool by_maker)
{
    const struct kept_lock *lock = count->lock;
    const struct counted_lock *facts = &lock->facts;
    struct {
        struct site_key made;
        uint64_t kind, run, pid, address, offset;
        const char *home;
    } key = {count_site_key(&lock->made), .kind = facts->kind};
    if (!by_maker) {
        key.run = lock->run;
        key.pid = facts->pid;
        key.address = facts->address;
        key.offset = facts->offset;
        key.home = facts->home.name;
    }
    bool added;
    struct lock_total *total = table_get(&totals->totals, &key, sizeof key, sizeof *total, &added);
    if (added) {
        total->first = lock;
        total->name = by_maker ? NULL : count_lock_name(lock);
        VECTOR_PUSH(by_maker ? &totals->by_maker : &totals->by_lock, total);
    }
    merge_place(&total->made, &lock->made, added);
    const void *member[] = {total, lock};
    table_get(&totals->members, member, sizeof member, 0, &added);
    total->locks += added && !facts->group;
    total->has_group |= facts->group;
    add_figures(&total->sums, count);
    add_to_site(totals, total, count);
}

static int compare_sums(const void *left, const void *right)
{
    const struct count_sums *a = *(const struct count_sums *const *)left;
    const struct count_sums *b = *(const struct count_sums *const *)right;
    if (a->wait_s != b->wait_s)
        return a->wait_s < b->wait_s ? 1 : -1;
    uint64_t calls_a = a->acquisitions + a->signals + a->broadcasts;
    uint64_t calls_b = b->acquisitions + b->signals + b->broadcasts;
    return (calls_a < calls_b) - (calls_a > calls_b);
}

void count_totals_init(struct count_totals *totals, const struct lock_counts *counts)
{
    *totals = (struct count_totals){0};
    VECTOR_FOR_EACH (count, &counts->counts) {
        add_count(totals, count, false);
        add_count(totals, count, true);
    }
    size_t kept = 0;
    VECTOR_FOR_EACH (total, &totals->by_maker)
        if ((*total)->locks > 1 || (*total)->has_group)
            totals->by_maker.items[kept++] = *total;
    totals->by_maker.count = kept;
    VECTOR_SORT(&totals->by_lock, compare_sums);
    VECTOR_SORT(&totals->by_maker, compare_sums);
    TABLE_FOR_EACH (struct lock_total, total, &totals->totals)
        VECTOR_SORT(&total->sites, compare_sums);
}

void count_totals_deinit(struct count_totals *totals)
{
    TABLE_FOR_EACH (struct lock_total, total, &totals->totals) {
        free(total->name);
        VECTOR_DEINIT(&total->sites);
    }
    table_deinit(&totals->totals);
    table_deinit(&totals->sites);
    table_deinit(&totals->members);
    VECTOR_DEINIT(&totals->by_lock);
    VECTOR_DEINIT(&totals->by_maker);
}
