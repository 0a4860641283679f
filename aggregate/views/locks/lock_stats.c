#include "aggregate/views/locks/lock_stats.h"

#include "base/clock.h"

#include <string.h>

#define MOST_LOCKS 4096 /* then the lesser half is forgotten */
#define MOST_DETAILS 40000
#define MOST_DETAILS_OF_ONE 512
#define MOST_ALIASES 100000

/* Where a thread's previous sample was counted. */
struct recent_entry {
    struct counted {
        struct lock_entry *lock;
        struct lock_detail *wait;
    } rows[2]; /* by its address or kind, and by its class; either may be empty */
};

struct alias {
    struct lock_entry *lock;
};

static void close_lock(struct lock_stats *stats, struct lock_entry *lock)
{
    stats->details -= table_count(&lock->waits.entries) + table_count(&lock->holds.entries);
    tally_deinit(&lock->waits);
    tally_deinit(&lock->holds);
    free(lock->name);
    table_remove(&stats->locks.entries, lock);
}

void lock_stats_deinit(struct lock_stats *stats)
{
    TABLE_FOR_EACH (struct lock_entry, lock, &stats->locks.entries)
        close_lock(stats, lock);
    tally_deinit(&stats->locks);
    tally_deinit(&stats->unclassified);
    holders_deinit(&stats->holders);
    table_deinit(&stats->aliases);
    table_deinit(&stats->strings);
    VECTOR_DEINIT(&stats->recent);
}

void lock_stats_event(struct lock_stats *stats, const struct event *event)
{
    holders_event(&stats->holders, event);
    if (event->type == EVENT_RUN_BEGIN) {
        table_deinit(&stats->aliases);
    } else if (event->type == EVENT_PROCESS_END) {
        TABLE_FOR_EACH (struct alias, alias, &stats->aliases)
            if (*(const uint64_t *)table_key(alias) == event->process->slot)
                table_remove(&stats->aliases, alias);
    }
}

static void make_room(struct lock_stats *stats)
{
    tally_rank(&stats->locks);
    struct lock_entry **ranked = (struct lock_entry **)stats->locks.ranked.items;
    size_t count = stats->locks.ranked.count;
    for (size_t i = MOST_LOCKS / 2; i < count; i++)
        ranked[i]->evicted = true;
    TABLE_FOR_EACH (struct alias, alias, &stats->aliases)
        if (alias->lock->evicted)
            table_remove(&stats->aliases, alias);
    VECTOR_FOR_EACH (recent, &stats->recent)
        for (size_t i = 0; i < ARRAY_LENGTH(recent->rows); i++)
            if (recent->rows[i].lock && recent->rows[i].lock->evicted)
                *recent = (struct recent_entry){0};
    for (size_t i = MOST_LOCKS / 2; i < count; i++) {
        /* Its class's row still has the time of a word that may be a waiter's own. */
        if (!ranked[i]->class || ranked[i]->exact_s) {
            stats->forgotten++;
            stats->forgotten_s += share_sums(&ranked[i]->share, BASIS_ACTIVE).sum;
        }
        close_lock(stats, ranked[i]);
    }
    stats->locks.ranked.count = 0;
}

static bool is_condition_wait(const struct observation *seen)
{
    return seen->verdict.category == CATEGORY_IDLE && seen->sample->lock.home &&
           !strcmp(seen->verdict.kind, "condvar");
}

static bool is_located(const struct observation *seen)
{
    return seen->sample->lock.home && !seen->verdict.rule->label;
}

static bool is_exact(const struct observation *seen)
{
    return is_located(seen) && !seen->verdict.rule->by_lock_call;
}

/* Functions of no class have little in common, so a lock that is known exactly stays apart. */
static const struct lock_class *class_of(const struct observation *seen)
{
    const struct lock_class *class = seen->verdict.lock_class;
    return !class || seen->verdict.rule->label || (is_exact(seen) && !class->name) ? NULL : class;
}

static bool is_on_condition(const struct stack *stack)
{
    for (uint32_t i = 0; stack && i < stack->depth; i++) {
        const struct frame *frame = stack->frames[i];
        if (strstr(frame->function, "pthread_cond_") ||
            (frame->callee && strstr(frame->callee, "pthread_cond_")))
            return true;
    }
    return false;
}

static struct lock_entry *find_lock(struct lock_stats *stats, const struct observation *seen)
{
    const struct lock_use *use = &seen->sample->lock;
    const struct known_process *process = seen->process;
    bool condition = !seen->active;
    if (!is_located(seen))
        return TALLY_ADD(&stats->locks, struct lock_entry, seen, (uintptr_t)seen->verdict.kind,
                         (uintptr_t)process->name, (uintptr_t)seen->verdict.rule->label, 0);
    /* A waiter's own word serves it for locks of any class. */
    bool may_be_own = !is_exact(seen) && use->home->kind != HOME_STATIC;
    if (!use->home->object)
        return TALLY_ADD(&stats->locks, struct lock_entry, seen, (uintptr_t)process, use->address,
                         may_be_own && class_of(seen) ? (uintptr_t)class_of(seen) : condition);
    /* Files come and go too, so the key holds the text and not a lasting copy of it. */
    AUTO_FREE char *key =
        xasprintf("%d %d %s %jx %p", condition, use->home->kind, use->home->object,
                  (uintmax_t)use->offset, (const void *)process->host);
    return tally_add(&stats->locks, key, strlen(key), sizeof(struct lock_entry), seen);
}

/* A stack is known only once it has been walked, and a waker may have skipped the DWARF. */
static void describe(struct lock_entry *lock, const struct observation *seen)
{
    const struct lock_use *use = &seen->sample->lock;
    if (lock->share.samples == 1) {
        lock->kind = seen->verdict.kind;
        lock->located = is_located(seen);
        lock->condition = !seen->active;
        lock->address = use->address;
        lock->process = seen->process;
        lock->class = class_of(seen);
        lock->on_condition = lock->class && !is_exact(seen) && is_on_condition(seen->stack);
        lock->name = seen->verdict.rule->label ? xstrdup(seen->verdict.rule->label) : NULL;
    }
    if (lock->process != seen->process)
        lock->process = NULL;
    if (lock->class != class_of(seen) || !lock->process)
        lock->class = NULL;
    if (!lock->located || lock->named_well)
        return;
    bool waits = sample_awaits_lock(seen->sample);
    if (lock->name && (!waits || use->home->kind == HOME_HEAP))
        return;
    free(lock->name);
    lock->name = lock_label(use);
    lock->kind = seen->verdict.kind;
    lock->home = use->home->kind;
    lock->variable = use->home->variable;
    lock->named_well = use->home->kind != HOME_HEAP && waits &&
                       (lock->condition || use->state.form != LOCK_OPAQUE);
}

static struct lock_detail *add_detail(struct lock_stats *stats, struct tally *tally,
                                      const struct lock_detail *detail,
                                      const struct observation *seen)
{
    const struct place *place = &detail->place;
    uintptr_t key[] = {(uintptr_t)place->call,   (uintptr_t)place->function,
                       (uintptr_t)place->file,   place->line,
                       (uintptr_t)place->caller, detail->waking,
                       detail->status,           detail->category,
                       (uintptr_t)detail->name};
    bool full =
        (stats->details >= MOST_DETAILS || table_count(&tally->entries) >= MOST_DETAILS_OF_ONE) &&
        !table_find(&tally->entries, key, sizeof key);
    struct lock_detail *entry = tally_add(tally, key, full ? 1 : sizeof key, sizeof *entry, seen);
    if (entry->share.samples == 1) {
        struct share share = entry->share;
        *entry = full ? (struct lock_detail){.rest = true} : *detail;
        entry->share = share;
        stats->details++;
    }
    if (entry->tid != detail->tid)
        entry->tid = 0;
    if (entry->pid != detail->pid)
        entry->pid = 0;
    return entry;
}

static void add_holder(struct lock_stats *stats, struct lock_entry *lock,
                       const struct observation *seen)
{
    struct holder holder = holders_find(&stats->holders, seen->sample);
    /* An imputed sample does not show what the thread did while it had the lock. */
    if (holder.seen && (holder.seen->sample->flags & SAMPLE_STATE_UNSEEN))
        holder = (struct holder){.status = HOLDER_UNKNOWN};
    struct lock_detail detail = {.status = holder.status, .tid = holder.tid, .pid = holder.pid};
    if (holder.seen) {
        detail.place = verdict_place(&holder.seen->verdict);
        detail.category = holder.seen->verdict.category;
        detail.name = holder.seen->process == seen->process ? NULL : holder.seen->process->name;
    } else if (table_count(&stats->strings) < MOST_DETAILS) {
        detail.name = table_intern(&stats->strings, holder.name);
    }
    add_detail(stats, &lock->holds, &detail, seen);
}

static void add_waiter(struct lock_stats *stats, struct lock_entry *lock,
                       const struct observation *seen)
{
    if (lock->shot != seen->scope->shot)
        lock->waiters = 0;
    lock->shot = seen->scope->shot;
    if (++lock->waiters > lock->peak)
        lock->peak = lock->waiters;
    lock->waiting_s += seen->scope->weight;
    int64_t waited_ns = holders_waited_ns(&stats->holders, seen->sample);
    if (waited_ns > lock->longest_ns)
        lock->longest_ns = waited_ns;
    if (lock->located && !lock->condition && !lock->whole_class)
        add_holder(stats, lock, seen);
}

static struct counted count_in(struct lock_stats *stats, struct lock_entry *lock,
                               const struct observation *seen)
{
    struct lock_detail wait = {.place = verdict_place(&seen->verdict),
                               .waking = !sample_awaits_lock(seen->sample)};
    return (struct counted){lock, add_detail(stats, &lock->waits, &wait, seen)};
}

static struct counted enter_lock(struct lock_stats *stats, const struct observation *seen)
{
    struct lock_entry *lock = find_lock(stats, seen);
    describe(lock, seen);
    uint64_t key[] = {seen->sample->thread->process->slot, seen->sample->lock.address};
    if (lock->located && !lock->condition && table_count(&stats->aliases) < MOST_ALIASES)
        *(struct alias *)table_get(&stats->aliases, key, sizeof key, sizeof(struct alias), NULL) =
            (struct alias){lock};
    return count_in(stats, lock, seen);
}

static struct counted enter_class(struct lock_stats *stats, const struct observation *seen)
{
    struct lock_entry *lock = TALLY_ADD(&stats->locks, struct lock_entry, seen,
                                        (uintptr_t)class_of(seen), (uintptr_t)seen->process);
    lock->whole_class = true;
    lock->class = class_of(seen);
    lock->process = seen->process;
    /* A lock may be built on a mutex, and may spin before it sleeps. The sleep names its kind. */
    unsigned say = 1 + !is_exact(seen) + (!is_exact(seen) && seen->sample->syscall);
    if (say > lock->kind_weight) {
        lock->kind = seen->verdict.kind;
        lock->kind_weight = say;
    }
    return count_in(stats, lock, seen);
}

static void add_sample(struct lock_stats *stats, const struct observation *seen)
{
    struct recent_entry *recent = VECTOR_AT(&stats->recent, seen->sample->thread->slot);
    struct counted *rows = recent->rows;
    bool again = seen->repeated && (rows[0].lock || rows[1].lock);
    if (!again) {
        *recent = (struct recent_entry){0};
        if (seen->verdict.category != CATEGORY_LOCK && !is_condition_wait(seen))
            return;
        if (is_located(seen) || !class_of(seen))
            rows[0] = enter_lock(stats, seen);
        if (class_of(seen))
            rows[1] = enter_class(stats, seen);
    }
    for (const struct counted *row = rows; row < rows + ARRAY_LENGTH(recent->rows); row++) {
        if (!row->lock)
            continue;
        if (again) {
            share_add(&row->lock->share, seen->scope, seen->active);
            share_add(&row->wait->share, seen->scope, seen->active);
        }
        if (is_exact(seen) || (rows[0].lock && rows[1].lock && !rows[0].lock->class))
            row->lock->exact_s += seen->scope->weight;
        if (row->lock->condition || sample_awaits_lock(seen->sample))
            add_waiter(stats, row->lock, seen);
    }
}

/* Before the shot's samples: the one that shows a lock first would always find it held. */
static void add_readings(struct lock_stats *stats, const struct observed_shot *shot)
{
    TABLE_FOR_EACH (struct reading, reading, &stats->holders.readings) {
        uint64_t key[] = {reading->process->slot, reading->address};
        struct alias *alias = table_find(&stats->aliases, key, sizeof key);
        if (!alias || alias->lock->held_shot == shot->number)
            continue;
        struct lock_entry *lock = alias->lock;
        double weight = (double)shot->shot->weight_ns / SECOND;
        lock->held_shot = shot->number;
        ratio_whole_add(&lock->watched, weight);
        if (lock_is_held(&reading->lock)) {
            ratio_part_add(&lock->held, weight, weight);
            lock->held_shots++;
        }
    }
}

void lock_stats_shot(struct lock_stats *stats, const struct observed_shot *shot)
{
    /* In one shot there can be as many as there are threads, which must not be dropped in each. */
    if (table_count(&stats->locks.entries) > MOST_LOCKS + shot->count)
        make_room(stats);
    holders_shot(&stats->holders, shot);
    add_readings(stats, shot);
    for (size_t i = 0; i < shot->count; i++)
        add_sample(stats, shot->observations[i]);
}
