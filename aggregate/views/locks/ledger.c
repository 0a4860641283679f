#include "aggregate/views/locks/ledger.h"

#include "base/clock.h"

#include <string.h>

#define MOST_ACCOUNTS 4096 /* then the lesser half is forgotten */
#define MOST_DETAILS 40000
#define MOST_DETAILS_OF_ONE 512
#define MOST_ALIASES 100000

/* Where a thread's previous sample was counted. */
struct recent_entry {
    struct lock_account *account;
    struct lock_detail *wait;
};

struct alias {
    struct lock_account *account;
};

static void close_account(struct ledger *ledger, struct lock_account *account)
{
    ledger->details -= table_count(&account->waits.entries) + table_count(&account->holds.entries);
    tally_deinit(&account->waits);
    tally_deinit(&account->holds);
    free(account->name);
    table_remove(&ledger->accounts.entries, account);
}

void ledger_deinit(struct ledger *ledger)
{
    TABLE_FOR_EACH (struct lock_account, account, &ledger->accounts.entries)
        close_account(ledger, account);
    tally_deinit(&ledger->accounts);
    holders_deinit(&ledger->holders);
    table_deinit(&ledger->aliases);
    table_deinit(&ledger->strings);
    VECTOR_DEINIT(&ledger->recent);
}

void ledger_event(struct ledger *ledger, const struct event *event)
{
    holders_event(&ledger->holders, event);
    if (event->type == EVENT_RUN_BEGIN) {
        table_deinit(&ledger->aliases);
    } else if (event->type == EVENT_PROCESS_END) {
        TABLE_FOR_EACH (struct alias, alias, &ledger->aliases)
            if (*(const uint64_t *)table_key(alias) == event->process->slot)
                table_remove(&ledger->aliases, alias);
    }
}

static void make_room(struct ledger *ledger)
{
    tally_rank(&ledger->accounts);
    struct lock_account **ranked = (struct lock_account **)ledger->accounts.ranked.items;
    size_t count = ledger->accounts.ranked.count;
    for (size_t i = MOST_ACCOUNTS / 2; i < count; i++)
        ranked[i]->doomed = true;
    TABLE_FOR_EACH (struct alias, alias, &ledger->aliases)
        if (alias->account->doomed)
            table_remove(&ledger->aliases, alias);
    VECTOR_FOR_EACH (recent, &ledger->recent)
        if (recent->account && recent->account->doomed)
            *recent = (struct recent_entry){0};
    for (size_t i = MOST_ACCOUNTS / 2; i < count; i++) {
        ledger->forgotten++;
        ledger->forgotten_s += share_sums(&ranked[i]->share, BASIS_ACTIVE).sum;
        close_account(ledger, ranked[i]);
    }
    ledger->accounts.ranked.count = 0;
}

static bool is_condition_wait(const struct observation *seen)
{
    return seen->verdict.category == CATEGORY_IDLE && seen->sample->lock.home &&
           !strcmp(seen->verdict.kind, "condvar");
}

/* These runtimes park each waiter on a futex of its own, whose address tells nothing. */
static bool is_located(const struct observation *seen)
{
    const char *kind = seen->verdict.kind;
    return seen->sample->lock.home && strcmp(kind, "database") != 0 &&
           strcmp(kind, "monitor") != 0 && strcmp(kind, "gil") != 0;
}

static struct lock_account *find_account(struct ledger *ledger, const struct observation *seen)
{
    const struct lock_use *use = &seen->sample->lock;
    const struct known_process *process = seen->process;
    bool condition = !seen->active;
    if (!is_located(seen))
        return TALLY_ADD(&ledger->accounts, struct lock_account, seen,
                         (uintptr_t)seen->verdict.kind, (uintptr_t)process->name);
    if (!use->home->object)
        return TALLY_ADD(&ledger->accounts, struct lock_account, seen, (uintptr_t)process,
                         use->address, condition);
    /* Files come and go too, so the key holds the text and not a lasting copy of it. */
    AUTO_FREE char *key =
        xasprintf("%d %d %s %jx %p", condition, use->home->kind, use->home->object,
                  (uintmax_t)use->offset, (const void *)process->host);
    return tally_add(&ledger->accounts, key, strlen(key), sizeof(struct lock_account), seen);
}

/* A stack is known only once it has been walked, and a waker may have skipped the DWARF. */
static void describe(struct lock_account *account, const struct observation *seen)
{
    const struct lock_use *use = &seen->sample->lock;
    if (account->share.samples == 1) {
        account->kind = seen->verdict.kind;
        account->located = is_located(seen);
        account->condition = !seen->active;
        account->address = use->address;
        account->process = seen->process;
    }
    if (account->process != seen->process)
        account->process = NULL;
    if (!account->located || account->named_well)
        return;
    bool waits = sample_awaits_lock(seen->sample);
    if (account->name && (!waits || use->home->kind == HOME_HEAP))
        return;
    free(account->name);
    account->name = lock_label(use);
    account->kind = seen->verdict.kind;
    account->home = use->home->kind;
    account->named_well = use->home->kind != HOME_HEAP && waits &&
                          (account->condition || use->state.form != LOCK_OPAQUE);
}

static struct lock_detail *add_detail(struct ledger *ledger, struct tally *tally,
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
        (ledger->details >= MOST_DETAILS || table_count(&tally->entries) >= MOST_DETAILS_OF_ONE) &&
        !table_find(&tally->entries, key, sizeof key);
    struct lock_detail *entry = tally_add(tally, key, full ? 1 : sizeof key, sizeof *entry, seen);
    if (entry->share.samples == 1) {
        struct share share = entry->share;
        *entry = full ? (struct lock_detail){.rest = true} : *detail;
        entry->share = share;
        ledger->details++;
    }
    if (entry->tid != detail->tid)
        entry->tid = 0;
    if (entry->pid != detail->pid)
        entry->pid = 0;
    return entry;
}

static void add_holder(struct ledger *ledger, struct lock_account *account,
                       const struct observation *seen)
{
    struct holder holder = holders_find(&ledger->holders, seen->sample);
    /* A stand-in does not show what the thread did while it had the lock. */
    if (holder.seen && (holder.seen->sample->flags & SAMPLE_STATE_UNSEEN))
        holder = (struct holder){.status = HOLDER_UNKNOWN};
    struct lock_detail detail = {.status = holder.status, .tid = holder.tid, .pid = holder.pid};
    if (holder.seen) {
        detail.place = verdict_place(&holder.seen->verdict);
        detail.category = holder.seen->verdict.category;
        detail.name = holder.seen->process == seen->process ? NULL : holder.seen->process->name;
    } else if (table_count(&ledger->strings) < MOST_DETAILS) {
        detail.name = table_intern(&ledger->strings, holder.name);
    }
    add_detail(ledger, &account->holds, &detail, seen);
}

static void add_waiter(struct ledger *ledger, struct lock_account *account,
                       const struct observation *seen)
{
    if (account->shot != seen->scope->shot)
        account->waiters = 0;
    account->shot = seen->scope->shot;
    if (++account->waiters > account->peak)
        account->peak = account->waiters;
    account->waiting_s += seen->scope->weight;
    int64_t waited_ns = holders_waited_ns(&ledger->holders, seen->sample);
    if (waited_ns > account->longest_ns)
        account->longest_ns = waited_ns;
    if (account->located && !account->condition)
        add_holder(ledger, account, seen);
}

static struct recent_entry enter(struct ledger *ledger, const struct observation *seen)
{
    struct lock_account *account = find_account(ledger, seen);
    describe(account, seen);
    uint64_t key[] = {seen->sample->thread->process->slot, seen->sample->lock.address};
    if (account->located && !account->condition && table_count(&ledger->aliases) < MOST_ALIASES)
        *(struct alias *)table_get(&ledger->aliases, key, sizeof key, sizeof(struct alias), NULL) =
            (struct alias){account};
    struct lock_detail wait = {.place = verdict_place(&seen->verdict),
                               .waking = !sample_awaits_lock(seen->sample)};
    return (struct recent_entry){account, add_detail(ledger, &account->waits, &wait, seen)};
}

static void add_sample(struct ledger *ledger, const struct observation *seen)
{
    struct recent_entry *recent = VECTOR_AT(&ledger->recent, seen->sample->thread->slot);
    if (seen->repeated && recent->account) {
        share_add(&recent->account->share, seen->scope, seen->active);
        share_add(&recent->wait->share, seen->scope, seen->active);
    } else if (seen->verdict.category == CATEGORY_LOCK || is_condition_wait(seen)) {
        *recent = enter(ledger, seen);
    } else {
        *recent = (struct recent_entry){0};
        return;
    }
    if (recent->account->condition || sample_awaits_lock(seen->sample))
        add_waiter(ledger, recent->account, seen);
}

/* Before the shot's samples: the one that shows a lock first would always find it held. */
static void add_readings(struct ledger *ledger, const struct observed_shot *shot)
{
    TABLE_FOR_EACH (struct reading, reading, &ledger->holders.readings) {
        uint64_t key[] = {reading->process->slot, reading->address};
        struct alias *alias = table_find(&ledger->aliases, key, sizeof key);
        if (!alias || alias->account->held_shot == shot->number)
            continue;
        struct lock_account *account = alias->account;
        double weight = (double)shot->shot->weight_ns / SECOND;
        account->held_shot = shot->number;
        ratio_whole_add(&account->watched, weight);
        if (lock_is_held(&reading->lock)) {
            ratio_part_add(&account->held, weight, weight);
            account->held_shots++;
        }
    }
}

void ledger_shot(struct ledger *ledger, const struct observed_shot *shot)
{
    /* In one shot there can be as many as there are threads, which must not be dropped in each. */
    if (table_count(&ledger->accounts.entries) > MOST_ACCOUNTS + shot->count)
        make_room(ledger);
    holders_shot(&ledger->holders, shot);
    add_readings(ledger, shot);
    for (size_t i = 0; i < shot->count; i++)
        add_sample(ledger, shot->observations[i]);
}
