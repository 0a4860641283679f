/* Raises the alarm for each process that died of a signal, whatever the report shows. */
#include "aggregate/ranks/rank_set.h"
#include "aggregate/views/locks/label.h"
#include "aggregate/views/view.h"
#include "base/text.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>

#define CRASHES_TOLD 3
#define MOST_CRASHES 100000

struct crash {
    struct fatal_signal signal;
    const struct known_process *process;
    char *thread;
    struct place place;
    struct place leaf;    /* of a fault, if it lies beneath that */
    bool in_handler;      /* which had interrupted `place` */
    struct place handler; /* if that is the program's own */
};

struct crashes {
    VECTOR(struct crash) all;
};

static const struct {
    int number;
    const char *name, *meaning;
} signals[] = {
    {SIGSEGV, "SIGSEGV", "invalid address"},
    {SIGBUS, "SIGBUS", "bus error"},
    {SIGILL, "SIGILL", "illegal instruction"},
    {SIGFPE, "SIGFPE", "arithmetic error"},
    {SIGABRT, "SIGABRT", NULL},
    {SIGQUIT, "SIGQUIT", NULL},
    {SIGTRAP, "SIGTRAP", "trap"},
    {SIGSYS, "SIGSYS", "forbidden system call"},
    {SIGXCPU, "SIGXCPU", "out of CPU time"},
    {SIGXFSZ, "SIGXFSZ", "file too large"},
};

static char *name_of(const struct fatal_signal *signal)
{
    for (size_t i = 0; i < ARRAY_LENGTH(signals); i++)
        if (signals[i].number == signal->number)
            return xstrdup(signals[i].name);
    return xasprintf("signal %d", signal->number);
}

static const char *meaning_of(const struct fatal_signal *signal)
{
    static const char *const arithmetic[] = {
        [FPE_INTDIV] = "integer division by zero",
        [FPE_FLTDIV] = "floating-point division by zero",
        [FPE_FLTOVF] = "floating-point overflow",
        [FPE_FLTUND] = "floating-point underflow",
        [FPE_FLTINV] = "invalid floating-point operation",
    };
    if (signal->origin != SIGNAL_FAULT && signal->origin != SIGNAL_KERNEL)
        return NULL;
    if (signal->stack_overflow)
        return "stack overflow";
    if (signal->number == SIGFPE && (size_t)signal->code < ARRAY_LENGTH(arithmetic) &&
        arithmetic[signal->code])
        return arithmetic[signal->code];
    if (signal->number == SIGSEGV && signal->code == SEGV_ACCERR)
        return "forbidden access";
    for (size_t i = 0; i < ARRAY_LENGTH(signals); i++)
        if (signals[i].number == signal->number)
            return signals[i].meaning;
    return NULL;
}

/* Other faults give the address of the instruction. */
static bool has_address(const struct fatal_signal *signal)
{
    return signal->origin == SIGNAL_FAULT &&
           (signal->number == SIGSEGV || signal->number == SIGBUS);
}

static struct place place_of_frame(const struct frame *frame)
{
    return (struct place){.function = frame->function, .file = frame->file, .line = frame->line};
}

/* In a static program, or in gdb's text, no module tells that these are the C library's. */
static bool only_aborts(const struct frame *frame)
{
    static const char *const names[] = {
        "raise", "gsignal", "abort", "malloc_printerr*", "munmap_chunk", "unlink_chunk*", NULL};
    return frame->language == LANGUAGE_NATIVE && text_matches_any(names, frame->function);
}

/* The program's own frame, from `start` outwards, with what it had called. A bad call has none. */
static struct place place_from(const struct observed_shot *shot, const struct stack *stack,
                               uint32_t start, uint32_t *index)
{
    const struct frame *first = stack->frames[start];
    start += !first->module && (first->flags & FRAME_NAMELESS) && start + 1 < stack->depth;
    struct site site = classifier_site_from(shot->classifier, stack, start);
    for (uint32_t above = start;
         only_aborts(site.frame) && site.index >= above && site.index + 1 < stack->depth;) {
        above = site.index + 1;
        site = classifier_site_from(shot->classifier, stack, above);
    }
    struct place place = verdict_place(&(struct verdict){.category = CATEGORY_USER, .site = &site});
    const struct frame *called = site.index > start ? stack->frames[site.index - 1] : NULL;
    if (!place.call && called && !(called->flags & (FRAME_NAMELESS | FRAME_SIGNAL)))
        place.call = site.frame->callee ? site.frame->callee : called->function;
    *index = site.index;
    return place;
}

/* A handler that reports a fault and raises it again is not where the program went wrong. */
static void locate(const struct observed_shot *shot, const struct stack *stack, struct crash *crash)
{
    uint32_t start = 0, index, handler;
    bool faulted = crash->signal.origin == SIGNAL_FAULT || crash->signal.origin == SIGNAL_KERNEL;
    for (uint32_t i = 0; !faulted && crash->signal.origin != SIGNAL_SENT && i + 1 < stack->depth;
         i++)
        start = stack->frames[i]->flags & FRAME_SIGNAL ? i + 1 : start;
    crash->place = place_from(shot, stack, start, &index);
    crash->in_handler = start;
    place_from(shot, stack, 0, &handler);
    if (handler < start)
        crash->handler = place_of_frame(stack->frames[handler]);
    const struct frame *leaf = stack->frames[start];
    if ((faulted || start) && index > start && text_compare(leaf->function, crash->place.call))
        crash->leaf = place_of_frame(leaf);
}

static void gather(void *state, const struct observed_shot *shot)
{
    struct crashes *crashes = state;
    for (size_t i = 0; shot->run->dumped && i < shot->shot->count; i++) {
        const struct thread *thread = shot->shot->samples[i]->thread;
        const struct observation *seen = shot->by_slot[thread->slot];
        const struct fatal_signal *signal = &thread->process->signal;
        if (!signal->number || signal->tid != thread->tid || !seen->process ||
            crashes->all.count == MOST_CRASHES)
            continue;
        struct crash crash = {*signal, seen->process, .thread = xstrdup(thread->name)};
        if (seen->stack)
            locate(shot, seen->stack, &crash);
        VECTOR_PUSH(&crashes->all, crash);
    }
}

static bool is_from_outside(const struct crash *crash)
{
    return crash->signal.origin == SIGNAL_SENT && crash->signal.sender != crash->process->pid;
}

static char *tell_signal(const struct crash *crash)
{
    const struct fatal_signal *signal = &crash->signal;
    char *text = name_of(signal);
    const char *meaning = meaning_of(signal);
    AUTO_FREE char *more = NULL;
    if (is_from_outside(crash))
        more = signal->sender ? xasprintf("(sent by process %d)", signal->sender)
                              : xstrdup("(sent from outside)");
    else if (meaning && has_address(signal) && !signal->stack_overflow)
        more = xasprintf("(%s%s 0x%" PRIx64 ")", meaning,
                         text_ends_with(meaning, "address") ? "" : " at", signal->address);
    else if (meaning)
        more = xasprintf("(%s)", meaning);
    if (more)
        text_append(&text, " ", more);
    return text;
}

static void add_place(char **text, const char *before, const struct place *place)
{
    AUTO_FREE char *where = lock_place_text(place);
    AUTO_FREE char *line = xasprintf("%s %s%s%s.", before, where, place->caller ? " < " : "",
                                     place->caller ? place->caller : "");
    text_append(text, "\n", line);
}

/* Processes that died of one signal at one place. */
struct crash_group {
    const struct crash *first;
    size_t count;
    struct rank_set ranks;
};

static char *tell_who(const struct crash_group *group)
{
    const struct known_process *process = group->first->process;
    AUTO_FREE char *ranks =
        group->ranks.count == group->count ? rank_set_phrase(&group->ranks) : NULL;
    if (ranks)
        return xasprintf("%s of %s", ranks, process->name);
    AUTO_FREE char *one =
        process->pid ? xasprintf("%s (%d)", process->name, process->pid) : xstrdup(process->name);
    if (group->count > 1)
        return xasprintf("%s and %zu more", one, group->count - 1);
    return xstrdup(one);
}

static char *tell(const struct crash_group *group)
{
    const struct crash *crash = group->first;
    bool sent = crash->signal.origin == SIGNAL_SENT;
    AUTO_FREE char *who = tell_who(group);
    AUTO_FREE char *signal = tell_signal(crash);
    char *text =
        xasprintf("%s: %s died of %s.", is_from_outside(crash) ? "Killed" : "Crash", who, signal);
    AUTO_FREE char *thread = !crash->signal.tid ? xstrdup("It was in")
                                                : xasprintf("Thread %d%s was in", crash->signal.tid,
                                                            sent ? ", which took the signal," : "");
    add_place(&text, thread, &crash->place);
    if (crash->leaf.function)
        add_place(&text, "  Its innermost frame is", &crash->leaf);
    if (crash->handler.function)
        add_place(&text, "  A signal handler then ended the process, in", &crash->handler);
    else if (crash->in_handler)
        text_append(&text, "\n", "  A signal handler then ended the process.");
    return text;
}

static void add_row(struct view_table *table, const struct crash *crash)
{
    const struct fatal_signal *signal = &crash->signal;
    const struct known_process *process = crash->process;
    AUTO_FREE char *name = name_of(signal);
    AUTO_FREE char *address = has_address(signal) ? xasprintf("0x%" PRIx64, signal->address) : NULL;
    VIEW_TABLE_ADD_ROW(
        table, TEXT_CELL(name), COUNT_CELL(signal->number), TEXT_CELL(meaning_of(signal)),
        TEXT_CELL(address), signal->sender ? COUNT_CELL(signal->sender) : NO_CELL,
        COUNT_CELL(process->pid), COUNT_CELL(signal->tid), TEXT_CELL(crash->thread),
        process->rank == NO_RANK ? NO_CELL : COUNT_CELL(process->rank), TEXT_CELL(process->host),
        crash->place.function ? PLACE_CELL(crash->place) : NO_CELL);
}

/* One that failed by itself is the likely reason why others were killed. */
static int compare_crashes(const void *left, const void *right)
{
    const struct crash *a = left, *b = right;
    int order = is_from_outside(a) - is_from_outside(b);
    order = order ? order
                  : (a->process->rank > b->process->rank) - (a->process->rank < b->process->rank);
    return order ? order : (a->signal.tid > b->signal.tid) - (a->signal.tid < b->signal.tid);
}

static void join_group(struct table *groups, const struct crash *crash)
{
    bool sent = is_from_outside(crash);
    uint64_t key[] = {(uint64_t)crash->signal.number, sent, (uintptr_t)crash->process->name,
                      sent ? 0 : (uintptr_t)crash->place.function, sent ? 0 : crash->place.line};
    struct crash_group *group = table_get(groups, key, sizeof key, sizeof *group, NULL);
    group->first = group->count++ ? group->first : crash;
    if (crash->process->rank != NO_RANK)
        rank_set_add(&group->ranks, crash->process->rank);
}

static void raise_alarm(struct view_result *result, char *text)
{
    VECTOR_PUSH(&result->findings,
                (struct finding){text, CATEGORY_USER, .alarm = true, .crash = true});
}

static void finish(void *state, const struct analysis *analysis, struct view_result *result)
{
    static const struct column columns[] = {
        {.key = "signal"}, {.key = "number"}, {.key = "reason"}, {.key = "address"},
        {.key = "sender"}, {.key = "pid"},    {.key = "tid"},    {.key = "name"},
        {.key = "rank"},   {.key = "host"},   {.key = "site"},
    };
    struct crashes *crashes = state;
    if (!analysis->sampling.dumped)
        return;
    struct view_table *table = VIEW_TABLES_ADD(&result->tables, "crashes", NULL, columns);
    struct table groups = {0};
    VECTOR_SORT(&crashes->all, compare_crashes);
    VECTOR_FOR_EACH (crash, &crashes->all) {
        add_row(table, crash);
        join_group(&groups, crash);
    }
    size_t untold = 0;
    TABLE_FOR_EACH (struct crash_group, group, &groups) {
        if (result->findings.count < CRASHES_TOLD)
            raise_alarm(result, tell(group));
        else
            untold += group->count;
        rank_set_deinit(&group->ranks);
    }
    if (untold)
        raise_alarm(result, xasprintf("... and %zu more died; -f json has all.", untold));
    table_deinit(&groups);
}

static void deinit(void *state)
{
    struct crashes *crashes = state;
    VECTOR_FOR_EACH (crash, &crashes->all)
        free(crash->thread);
    VECTOR_DEINIT(&crashes->all);
}

const struct view crashes_view = {
    .name = "crashes",
    .hidden = true,
    .finds = true,
    .alarms = true,
    .state_size = sizeof(struct crashes),
    .shot = gather,
    .finish = finish,
    .deinit = deinit,
};
