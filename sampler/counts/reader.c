#include "sampler/counts/reader.h"

#include "base/clock.h"
#include "base/text.h"

#include <inttypes.h>
#include <math.h>

#define MOST_EVENTS (UINT64_C(1) << 48) /* that a recording takes */
#define MOST_VARIABLES 50000            /* are looked up; the rest go by module and address */

/* One more than the last id in use. */
#define SET_END(set) end_of(__atomic_load_n(&(set).used, __ATOMIC_ACQUIRE), SET_CAPACITY(set))

static uint32_t end_of(uint32_t used, uint32_t capacity)
{
    return used < capacity ? used + 1 : capacity;
}

/* So that the compiler does not read the table again in place of the copy. */
static void copy_once(void *copy, const void *item, size_t size)
{
    __builtin_memcpy(copy, item, size);
    __asm__ volatile("" ::: "memory");
}

void lock_reader_deinit(struct lock_reader *reader)
{
    VECTOR_FOR_EACH (lock, &reader->locks)
        free(*lock);
    VECTOR_DEINIT(&reader->locks);
    table_deinit(&reader->strings);
    counted_code_deinit(&reader->code);
}

static const char *keep(struct lock_reader *reader, const char *raw)
{
    AUTO_FREE char *clean = raw ? text_clean(raw) : NULL;
    return table_intern(&reader->strings, clean);
}

static struct lock_home find_home(struct lock_reader *reader, const struct table_lock *item)
{
    struct counted_code *code = &reader->code;
    if (item->home == HOME_SHARED)
        return (struct lock_home){.kind = HOME_SHARED,
                                  .name = keep(reader, counted_code_path(code, item->module))};
    const struct image *image =
        item->home == HOME_STATIC ? counted_code_image(code, item->module) : NULL;
    if (!image)
        return (struct lock_home){.kind = item->home == HOME_STACK ? HOME_STACK : HOME_HEAP};
    const char *name = reader->lock_count <= MOST_VARIABLES
                           ? symbolizer_variable(code->symbolizer, image, item->offset, true)
                           : NULL;
    return (struct lock_home){.kind = HOME_STATIC,
                              .name = name ? name : keep(reader, text_base_name(image->path)),
                              .variable = name != NULL};
}

static int32_t valid_id(int32_t id)
{
    return id > 0 ? id : 0;
}

static const struct counted_lock *get_lock(struct lock_reader *reader, uint64_t id,
                                           int64_t period_ns)
{
    const struct lock_table *table = reader->code.table;
    if (!id || id >= SET_END(table->locks))
        return NULL;
    struct counted_lock **lock = VECTOR_AT(&reader->locks, id);
    struct table_lock item;
    copy_once(&item, &table->locks.items[id], sizeof item);
    if (*lock || item.kind >= COUNTED_KINDS)
        return *lock;
    *lock = NEW(struct counted_lock);
    **lock = (struct counted_lock){.id = reader->lock_count++,
                                   .kind = item.kind,
                                   .group = item.flags & TABLE_LOCK_GROUP,
                                   .pid = valid_id(item.pid),
                                   .address = item.address,
                                   .offset = item.offset,
                                   .made = counted_code_stack(&reader->code, item.made),
                                   .initialized = item.flags & TABLE_LOCK_INITIALIZED,
                                   .period_ns = period_ns};
    (*lock)->home = find_home(reader, &item);
    return *lock;
}

static bool is_possible(const struct lock_figures *figures)
{
    uint64_t counts = figures->acquisitions | figures->contended | figures->nested |
                      figures->reacquisitions | figures->failed_tries | figures->owner_changes |
                      figures->timed_holds | figures->estimated_holds | figures->waits |
                      figures->timeouts | figures->signals | figures->broadcasts | figures->unheard;
    int64_t times = figures->hold_ns | figures->longest_hold_ns | figures->busy_ns |
                    figures->wait_ns | figures->longest_wait_ns;
    return counts < MOST_EVENTS && times >= 0;
}

static uint64_t calls_in(const struct lock_figures *figures)
{
    return figures->acquisitions + figures->reacquisitions + figures->failed_tries +
           figures->waits + figures->signals + figures->broadcasts;
}

/*
 * The sample of holds is the more precise, but leaves out most of those that are rare and long. The
 * count of ticks leaves out nothing, so it is taken when it is higher by more than its noise.
 */
static int64_t better_sum(int64_t sampled_ns, int64_t coarse_ns)
{
    struct timespec tick = {.tv_nsec = 10 * MILLISECOND};
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    double noise_ns = tick.tv_nsec + 2 * sqrt((double)sampled_ns * tick.tv_nsec);
    return (double)coarse_ns > (double)sampled_ns + noise_ns ? coarse_ns : sampled_ns;
}

static PRINTF_LIKE(2, 3) struct error *warn(struct sink *sink, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    return SINK_SEND(sink, EVENT_WARNING, warning, text);
}

static struct error *send_counts(struct lock_reader *reader, int64_t period_ns, struct sink *sink)
{
    const struct lock_table *table = reader->code.table;
    bool damaged = table->magic != LOCK_MAGIC;
    for (uint32_t id = 1, end = SET_END(table->counts); id < end; id++) {
        struct table_count item;
        copy_once(&item, &table->counts.items[id], sizeof item);
        if (!calls_in(&item.figures))
            continue;
        struct lock_count count = {get_lock(reader, item.key.first, period_ns),
                                   counted_code_stack(&reader->code, item.key.second >> 1),
                                   item.key.second & 1, item.figures};
        if (!count.lock || !is_possible(&count.figures)) {
            damaged = true;
            continue;
        }
        count.figures.hold_ns = better_sum(item.figures.hold_ns, item.coarse_hold_ns);
        count.figures.busy_ns = better_sum(item.figures.busy_ns, item.coarse_busy_ns);
        TRY(SINK_SEND(sink, EVENT_LOCK_COUNT, lock_count, &count));
    }
    return damaged ? warn(sink, "the program wrote over the table of --count-locks, so the counts "
                                "may be wrong; look for a wild pointer")
                   : NULL;
}

static struct error *send_misuses(struct lock_reader *reader, int64_t period_ns, struct sink *sink)
{
    const struct lock_table *table = reader->code.table;
    for (uint32_t id = 1, end = SET_END(table->misuses); id < end; id++) {
        struct table_misuse item;
        copy_once(&item, &table->misuses.items[id], sizeof item);
        if (!item.times || item.times >= MOST_EVENTS || item.kind >= MISUSE_KINDS)
            continue;
        bool order = item.kind == MISUSE_ORDER;
        struct lock_misuse misuse = {.kind = item.kind,
                                     .lock = get_lock(reader, item.locks[0], period_ns),
                                     .tids = {valid_id(item.tids[0]), valid_id(item.tids[1])},
                                     .times = order ? 0 : item.times};
        misuse.other = order ? get_lock(reader, item.locks[1], period_ns) : NULL;
        for (size_t i = 0; i < ARRAY_LENGTH(item.stacks); i++)
            misuse.stacks[i] = counted_code_stack(&reader->code, item.stacks[i]);
        if (misuse.lock && (misuse.other || !order))
            TRY(SINK_SEND(sink, EVENT_LOCK_MISUSE, lock_misuse, &misuse));
    }
    return NULL;
}

static struct error *send_gaps(const struct lock_table *table, struct sink *sink)
{
    uint64_t unplaced = calls_in(&table->counts.items[0].figures);
    if (unplaced)
        TRY(warn(sink, "the table of --count-locks was full: %" PRIu64 " calls are in no row",
                 unplaced));
    if (SET_END(table->frames) == SET_CAPACITY(table->frames))
        TRY(warn(sink, "--count-locks met too many stacks: later ones lack their callers or site"));
    if (table->gaps & TABLE_GAP_ORDERS || table->misuses.items[0].times)
        TRY(warn(sink, "--count-locks met too many pairs of locks or misuses to check them all"));
    if (table->gaps & TABLE_GAP_DEPTH)
        TRY(warn(sink,
                 "a thread held more than %d locks at once: --count-locks counts the further ones, "
                 "but does not time those holds or check what is taken under them",
                 LOCKS_HELD));
    return NULL;
}

struct error *lock_reader_send(struct lock_reader *reader, int64_t period_ns, struct sink *sink)
{
    TRY(send_counts(reader, period_ns, sink));
    TRY(send_misuses(reader, period_ns, sink));
    return send_gaps(reader->code.table, sink);
}
