#include "aggregate/views/resources/accounts.h"

#include "aggregate/analysis/cgroups.h"
#include "aggregate/analysis/window.h"
#include "base/clock.h"

#include <math.h>
#include <string.h>

#define THINNEST_SLICE (250 * MILLISECOND)
#define MOST_SLICES 12
#define SHORTEST_SPAN (50 * MILLISECOND)

#define MOST_GENERATIONS 32 /* a recording's parents may form a loop */

/*
 * The kernel adds a child's I/O to its parent's when that waits for it. The child's end and the
 * parent's reading can come in either order, so the two amounts are matched whenever one grows.
 */
struct parent {
    struct account *account;
    int32_t parent;
    bool ended;                 /* or ran execve: the next shot tells which */
    double owed[IO_KINDS];      /* what ended children's accounts have */
    double inherited[IO_KINDS]; /* growth of its totals that may be its children's */
};

static struct parent *parent_of(struct accounts *accounts, const struct process *process)
{
    struct parent *parent =
        table_get(&accounts->parents, &process->pid, sizeof process->pid, sizeof *parent, NULL);
    parent->parent = process->parent;
    return parent;
}

static void match(struct parent *parent, enum io_kind kind)
{
    /* One that ignores SIGCHLD never waits, and inherits nothing. */
    if (!parent->account || !parent->account->reaped)
        return;
    double matched = fmin(parent->owed[kind], parent->inherited[kind]);
    parent->owed[kind] -= matched;
    parent->inherited[kind] -= matched;
    parent->account->children_io[kind] += matched;
}

/* Returns the parent, or NULL if it is not sampled. */
static struct parent *owe(struct accounts *accounts, int32_t pid, enum io_kind kind, double bytes)
{
    struct parent *parent = table_find(&accounts->parents, &pid, sizeof pid);
    if (parent) {
        parent->owed[kind] += bytes;
        match(parent, kind);
    }
    return parent;
}

static void pass_up(struct accounts *accounts, struct parent *ended, enum io_kind kind)
{
    for (int generation = 0; ended && ended->ended && generation < MOST_GENERATIONS; generation++) {
        double bytes = ended->owed[kind];
        ended->owed[kind] = 0;
        ended = owe(accounts, ended->parent, kind, bytes);
    }
}

/* What an ended parent was not seen to inherit has gone on to its own parent. */
static void forget_ended(struct accounts *accounts)
{
    if (!accounts->any_ended)
        return;
    accounts->any_ended = false;
    TABLE_FOR_EACH (struct parent, parent, &accounts->parents)
        for (enum io_kind kind = 0; kind < IO_KINDS; kind++)
            pass_up(accounts, parent, kind);
    TABLE_FOR_EACH (struct parent, parent, &accounts->parents)
        if (parent->ended)
            table_remove(&accounts->parents, parent);
}

void accounts_deinit(struct accounts *accounts)
{
    TABLE_FOR_EACH (struct account, account, &accounts->all)
        VECTOR_DEINIT(&account->course);
    table_deinit(&accounts->all);
    table_deinit(&accounts->parents);
    VECTOR_DEINIT(&accounts->live);
}

void accounts_add_shot(struct accounts *accounts, const struct observed_shot *shot)
{
    accounts->run = shot->run;
    accounts->keeps_courses = shot->options->prints_resources;
    accounts->strings = &shot->catalog->strings;
    for (size_t i = 0; i < shot->shot->count; i++) {
        const struct thread *thread = shot->shot->samples[i]->thread;
        struct live_account *live = VECTOR_AT(&accounts->live, thread->process->slot);
        if (!live->process)
            parent_of(accounts, thread->process)->ended = false;
        live->process = shot->by_slot[thread->slot]->process;
    }
    forget_ended(accounts);
}

/* A process that leaves its group for an entry of its own starts afresh. */
static struct account *account_of(struct accounts *accounts, struct live_account *live)
{
    if (!live->account || live->account->process != live->process) {
        live->account =
            table_get(&accounts->all, &live->process, sizeof(void *), sizeof *live->account, NULL);
        live->account->process = live->process;
    }
    return live->account;
}

static void note_time(struct accounts *accounts, int64_t unix_ns)
{
    if (!accounts->first_ns || unix_ns < accounts->first_ns)
        accounts->first_ns = unix_ns;
    if (unix_ns > accounts->last_ns)
        accounts->last_ns = unix_ns;
    if (!accounts->slice_ns)
        accounts->slice_ns = THINNEST_SLICE;
    while ((accounts->last_ns - accounts->first_ns) / accounts->slice_ns >= MOST_SLICES)
        accounts->slice_ns *= 2;
}

/* Slices begin at multiples of their width, so the result does not hang on the order of runs. */
static void add_to_course(struct account *account, struct course_point point, int64_t slice_ns)
{
    VECTOR_PUSH(&account->course, point);
    struct course_point *points = account->course.items;
    size_t at = account->course.count - 1, kept = 0;
    for (; at && points[at - 1].unix_ns > point.unix_ns; at--)
        points[at] = points[at - 1];
    points[at] = point;
    for (size_t i = 0; i < account->course.count; i++)
        if (i + 1 == account->course.count ||
            points[i].unix_ns / slice_ns != points[i + 1].unix_ns / slice_ns)
            points[kept++] = points[i];
    account->course.count = kept;
}

#define KEEP_ENDS(first, last, point)                              \
    do {                                                           \
        if (!(first).unix_ns || (point).unix_ns < (first).unix_ns) \
            (first) = (point);                                     \
        if ((point).unix_ns >= (last).unix_ns)                     \
            (last) = (point);                                      \
    } while (0)

static void add_io(struct live_account *live, struct parent *parent, int64_t unix_ns,
                   const struct resources *reading)
{
    struct account *account = live->account;
    if (parent->account != account)
        memset(parent->inherited, 0, sizeof parent->inherited);
    parent->account = account;
    struct io_point before = live->last_io, now = {.unix_ns = unix_ns};
    bool from_zero = !before.unix_ns && reading->flags & RESOURCES_NEW;
    bool reaped = (before.unix_ns || from_zero) && reading->reaped_faults != live->reaped_faults;
    account->reaped |= reaped;
    for (enum io_kind kind = 0; kind < IO_KINDS; kind++) {
        now.bytes[kind] = reading->io[kind];
        uint64_t grown =
            before.unix_ns || from_zero ? total_growth(before.bytes[kind], now.bytes[kind]) : 0;
        parent->inherited[kind] += (double)grown;
        match(parent, kind);
        if (account->process->group)
            account->last_io.bytes[kind] += grown;
    }
    live->last_io = now;
    live->reaped_faults = reading->reaped_faults;
    if (account->process->group) {
        account->first_io.unix_ns = account->last_io.unix_ns = unix_ns;
        return;
    }
    struct io_point zero = {.unix_ns = unix_ns};
    if (from_zero)
        KEEP_ENDS(account->first_io, account->last_io, zero);
    KEEP_ENDS(account->first_io, account->last_io, now);
}

static void add_counters(struct counters *sums, const struct counters *read)
{
    sums->state = read->state > sums->state ? read->state : sums->state;
    sums->offered |= read->offered;
    sums->counted_ns = window_add(sums->counted_ns, read->counted_ns);
    for (enum counter counter = 0; counter < COUNTER_KINDS; counter++)
        sums->counts[counter] += read->counts[counter];
}

static void add_levels(struct accounts *accounts, struct account *account, int64_t unix_ns,
                       const struct resources *reading)
{
    struct memory_point memory = {unix_ns, reading->memory};
    if (reading->flags & RESOURCES_MEMORY)
        KEEP_ENDS(account->first_memory, account->last_memory, memory);
    struct descendants_point below = {unix_ns, reading->descendants};
    below.sums.busiest = table_intern(accounts->strings, below.sums.busiest);
    /* Those of a process that has exited have gone to another parent. */
    if (reading->flags & RESOURCES_MEMORY ||
        below.sums.cpu_ns > account->last_descendants.sums.cpu_ns)
        KEEP_ENDS(account->first_descendants, account->last_descendants, below);
}

static void add_reading(struct accounts *accounts, const struct resources *reading)
{
    struct live_account *live = VECTOR_AT(&accounts->live, reading->process->slot);
    if (!live->process)
        return;
    struct account *account = account_of(accounts, live);
    int64_t unix_ns = window_add(accounts->run->start_unix_ns, reading->time_ns + 1);
    note_time(accounts, unix_ns);
    if (unix_ns >= account->read_ns && reading->cpus) {
        account->read_ns = unix_ns;
        account->cpus = table_intern(accounts->strings, reading->cpus);
        account->settings = table_intern(accounts->strings, reading->settings);
    }
    account->peak = reading->memory.peak > account->peak ? reading->memory.peak : account->peak;
    if (reading->flags & RESOURCES_IO)
        add_io(live, parent_of(accounts, reading->process), unix_ns, reading);
    add_counters(&account->counters, &reading->counters);
    struct course_point point = {.unix_ns = unix_ns};
    if (!account->process->group) {
        add_levels(accounts, account, unix_ns, reading);
        struct memory_use use =
            reading->flags & RESOURCES_MEMORY ? reading->memory : account->last_memory.use;
        point.resident = use.resident;
        point.swap = use.swap;
    }
    const struct io_point *io = account->process->group ? &account->last_io : &live->last_io;
    for (enum io_kind kind = 0; kind < IO_KINDS; kind++)
        point.io[kind] = (double)io->bytes[kind] - account->children_io[kind];
    if (accounts->keeps_courses)
        add_to_course(account, point, accounts->slice_ns);
}

static void end_process(struct accounts *accounts, const struct process *process)
{
    struct live_account *live = VECTOR_AT(&accounts->live, process->slot);
    parent_of(accounts, process)->ended = accounts->any_ended = true;
    for (enum io_kind kind = 0; kind < IO_KINDS; kind++)
        owe(accounts, process->parent, kind, (double)live->last_io.bytes[kind]);
    if (live->account)
        live->account->ended = true;
    *live = (struct live_account){0};
}

void accounts_accept(struct accounts *accounts, const struct event *event)
{
    if (event->type == EVENT_RESOURCES) {
        add_reading(accounts, event->resources);
    } else if (event->type == EVENT_USAGE && !event->usage->thread) {
        struct live_account *live = VECTOR_AT(&accounts->live, event->usage->process->slot);
        if (live->process)
            account_of(accounts, live)->cpu_s +=
                (double)(event->usage->user_ns + event->usage->system_ns) / SECOND;
    } else if (event->type == EVENT_PROCESS_END) {
        end_process(accounts, event->process);
    } else if (event->type == EVENT_RUN_END) {
        forget_ended(accounts);
        VECTOR_DEINIT(&accounts->live);
        table_deinit(&accounts->parents);
    }
}

double account_io(const struct account *account, enum io_kind kind)
{
    uint64_t grown = total_growth(account->first_io.bytes[kind], account->last_io.bytes[kind]);
    return fmax((double)grown - account->children_io[kind], 0);
}

bool account_growth(const struct account *account, double *bytes, double *seconds)
{
    const struct memory_point *first = &account->first_memory, *last = &account->last_memory;
    *bytes = (double)last->use.resident - (double)first->use.resident;
    *seconds = (double)(last->unix_ns - first->unix_ns) / SECOND;
    return last->unix_ns - first->unix_ns >= SHORTEST_SPAN;
}

double account_descendant_cpus(const struct account *account, double *seconds)
{
    const struct descendants_point *first = &account->first_descendants;
    const struct descendants_point *last = &account->last_descendants;
    *seconds = (double)total_growth(first->sums.cpu_ns, last->sums.cpu_ns) / SECOND;
    int64_t span_ns = last->unix_ns - first->unix_ns;
    return span_ns >= SHORTEST_SPAN ? *seconds * SECOND / (double)span_ns : 0;
}
