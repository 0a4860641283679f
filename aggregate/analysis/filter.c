#include "aggregate/analysis/filter.h"

#include "base/clock.h"
#include "base/limits.h"
#include "base/text.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"
#define BIT(kind) (1u << (kind))
#define SAMPLE_BITS (BIT(FILTER_FROM) - 1)
#define NOTABLE_UNDECIDED 0.02

struct stack_match {
    uint64_t serial;
    bool within; /* the function of --within */
};

const char *filter_name(enum filter_kind kind)
{
    static const char *const names[] = {"thread", "rank", "within", "category",
                                        "phase",  "from", "to"};
    return names[kind];
}

static const char *read_rank(const char *text, int64_t *rank)
{
    size_t length = strspn(text, DIGITS);
    *rank = strtoll(text, NULL, 10);
    return length && *rank <= LIMIT_RANK ? text + length : NULL;
}

static struct error *add_ranks(struct filter *filter, const char *word)
{
    struct rank_range range;
    const char *rest = read_rank(word, &range.low);
    range.high = range.low;
    if (rest && *rest == '-')
        rest = read_rank(rest + 1, &range.high);
    if (!rest || *rest || range.low > range.high)
        return error_create(ERROR_USAGE,
                            "--rank cannot be '%s': give ranks and ranges, such as 0,4-7", word);
    VECTOR_PUSH(&filter->ranks, range);
    return NULL;
}

static struct error *add_word(struct filter *filter, enum filter_kind kind, const char *word,
                              const struct rules *rules)
{
    if (kind == FILTER_RANK)
        return add_ranks(filter, word);
    if (kind == FILTER_PHASE) {
        VECTOR_PUSH(&filter->phases, word);
        return NULL;
    }
    if (kind == FILTER_THREAD) {
        VECTOR_PUSH(&filter->threads, word);
        return NULL;
    }
    struct selection *selection = VECTOR_AT(&filter->categories, filter->categories.count);
    return rules_find_kind(rules, word, &selection->category, &selection->kind);
}

static struct error *add_list(struct filter *filter, enum filter_kind kind,
                              const struct rules *rules)
{
    AUTO_FREE char *list = xstrdup(filter->given[kind]);
    for (char *rest = list; rest;)
        TRY(add_word(filter, kind, table_intern(&filter->words, strsep(&rest, ",")), rules));
    return NULL;
}

struct error *filter_init(struct filter *filter, const char *const *given,
                          const struct rules *rules)
{
    *filter = (struct filter){.earliest_run_ns = INT64_MAX};
    for (enum filter_kind kind = 0; kind < FILTER_COUNT; kind++) {
        filter->given[kind] = given[kind] ? text_clean(given[kind]) : NULL;
        filter->any |= given[kind] != NULL;
    }
    TRY(add_list(filter, FILTER_THREAD, rules));
    TRY(add_list(filter, FILTER_RANK, rules));
    TRY(add_list(filter, FILTER_CATEGORY, rules));
    TRY(add_list(filter, FILTER_PHASE, rules));
    return window_init(&filter->window, given[FILTER_FROM], given[FILTER_TO]);
}

void filter_deinit(struct filter *filter)
{
    for (enum filter_kind kind = 0; kind < FILTER_COUNT; kind++)
        free(filter->given[kind]);
    table_deinit(&filter->words);
    VECTOR_DEINIT(&filter->threads);
    VECTOR_DEINIT(&filter->phases);
    VECTOR_DEINIT(&filter->ranks);
    VECTOR_DEINIT(&filter->categories);
    VECTOR_DEINIT(&filter->stacks);
}

void filter_begin_run(struct filter *filter, const struct run *run)
{
    window_anchor(&filter->window, run->start_unix_ns);
    if (run->start_unix_ns < filter->earliest_run_ns)
        filter->earliest_run_ns = run->start_unix_ns;
}

bool filter_passes_shot(struct filter *filter, int64_t unix_ns)
{
    if (!filter->saw_shot || unix_ns < filter->first_ns)
        filter->first_ns = unix_ns;
    if (!filter->saw_shot || unix_ns > filter->last_ns)
        filter->last_ns = unix_ns;
    filter->saw_shot = true;
    bool from = unix_ns >= filter->window.begin_ns;
    bool to = !filter->given[FILTER_TO] || unix_ns < filter->window.end_ns;
    filter->ever_passed |= (from ? BIT(FILTER_FROM) : 0) | (to ? BIT(FILTER_TO) : 0);
    return from && to;
}

static bool passes_thread(const struct filter *filter, const struct thread *thread)
{
    VECTOR_FOR_EACH (word, &filter->threads) {
        bool number = !(*word)[strspn(*word, DIGITS)];
        if (!strcmp(*word, thread->name) ||
            (number ? strtoll(*word, NULL, 10) == thread->tid : !fnmatch(*word, thread->name, 0)))
            return true;
    }
    return !filter->threads.count;
}

static bool passes_rank(const struct filter *filter, int32_t rank)
{
    VECTOR_FOR_EACH (range, &filter->ranks)
        if (range->low <= rank && rank <= range->high)
            return true;
    return !filter->ranks.count;
}

static bool passes_phase(const struct filter *filter, const char *phase)
{
    VECTOR_FOR_EACH (word, &filter->phases)
        if (phase ? text_matches(*word, phase) : !strcmp(*word, NO_PHASE))
            return true;
    return !filter->phases.count;
}

bool selection_holds(const struct selection *selection, const struct verdict *verdict)
{
    return selection->category == verdict->category &&
           (!selection->kind || !strcasecmp(selection->kind, verdict->kind));
}

static bool passes_category(const struct filter *filter, const struct verdict *verdict)
{
    VECTOR_FOR_EACH (selection, &filter->categories)
        if (selection_holds(selection, verdict))
            return true;
    return !filter->categories.count;
}

/* Namespaces and classes may be left out, but those of template arguments do not count. */
static bool names_function(const char *pattern, const char *name)
{
    int nesting = 0;
    for (const char *at = name; at && *at; at++) {
        bool begins = at == name || (!nesting && at - name >= 2 && at[-1] == ':' && at[-2] == ':');
        if (begins && text_matches(pattern, at))
            return true;
        nesting += (*at == '<') - (*at == '>');
    }
    return false;
}

static bool is_within(const char *pattern, const struct stack *stack, const struct site *site)
{
    for (uint32_t i = 0; i < stack->depth; i++)
        if (names_function(pattern, stack->frames[i]->function) ||
            names_function(pattern, stack->frames[i]->callee))
            return true;
    return names_function(pattern, site->mpi);
}

static bool passes_within(struct filter *filter, const struct observation *seen)
{
    const char *pattern = filter->given[FILTER_WITHIN];
    if (!pattern || !seen->stack)
        return !pattern;
    struct stack_match *match = VECTOR_AT(&filter->stacks, seen->stack->id);
    if (match->serial != seen->stack->serial)
        *match = (struct stack_match){seen->stack->serial,
                                      is_within(pattern, seen->stack, seen->verdict.site)};
    return match->within;
}

bool filter_passes_sample(struct filter *filter, const struct observation *seen)
{
    if (!filter->any)
        return true;
    const struct thread *thread = seen->sample->thread;
    int32_t rank = seen->thread_rank ? seen->thread_rank->rank
                   : seen->owner     ? seen->owner->rank
                                     : thread->process->rank;
    unsigned passed = (passes_thread(filter, thread) ? BIT(FILTER_THREAD) : 0) |
                      (passes_rank(filter, rank) ? BIT(FILTER_RANK) : 0) |
                      (passes_within(filter, seen) ? BIT(FILTER_WITHIN) : 0) |
                      (passes_phase(filter, seen->sample->phase) ? BIT(FILTER_PHASE) : 0) |
                      (passes_category(filter, &seen->verdict) ? BIT(FILTER_CATEGORY) : 0);
    filter->ever_passed |= passed;
    filter->saw_rank |= rank != NO_RANK;
    filter->undecided += passed == (SAMPLE_BITS & ~BIT(FILTER_WITHIN)) &&
                         (!seen->stack || seen->stack->end != STACK_ROOT);
    return passed == SAMPLE_BITS;
}

bool filter_passes_usage(const struct filter *filter, const struct usage *usage, int64_t unix_ns)
{
    const struct window *window = &filter->window;
    if (window_is_set(window) &&
        (window_add(window->begin_ns, usage->wall_ns) > unix_ns || unix_ns >= window->end_ns))
        return false;
    return passes_rank(filter, usage->process->rank) &&
           (usage->thread ? passes_thread(filter, usage->thread) : !filter->threads.count);
}

/* A time of day is given with the date that it was taken to mean. */
static char *one_text(const struct filter *filter, enum filter_kind kind)
{
    const struct window *window = &filter->window;
    AUTO_FREE char *dated = NULL;
    if (window->anchored && kind == FILTER_FROM && window->from.form == MOMENT_TIME_OF_DAY)
        dated = window_clock_text(window->begin_ns);
    if (window->anchored && kind == FILTER_TO && window->to.form == MOMENT_TIME_OF_DAY)
        dated = window_clock_text(window->end_ns);
    return xasprintf("--%s %s", filter_name(kind), dated ? dated : filter->given[kind]);
}

char *filter_text(const struct filter *filter)
{
    char *text = NULL;
    for (enum filter_kind kind = 0; kind < FILTER_COUNT; kind++) {
        AUTO_FREE char *one = filter->given[kind] ? one_text(filter, kind) : NULL;
        if (one)
            text_append(&text, " ", one);
    }
    return text;
}

static char *advice_on(const struct filter *filter, enum filter_kind kind)
{
    static const char *const hints[] = {
        [FILTER_THREAD] = "--show threads lists the threads",
        [FILTER_RANK] = "no process has that rank",
        [FILTER_WITHIN] = "--show functions lists the names, and * stands for any text",
        [FILTER_CATEGORY] = "no thread was seen in it",
        [FILTER_PHASE] = "--show phases lists those that the program named",
    };
    if (kind == FILTER_RANK && !filter->saw_rank)
        return xstrdup("no process has a rank");
    if (kind < FILTER_FROM)
        return xstrdup(hints[kind]);
    AUTO_FREE char *first = window_clock_text(filter->first_ns);
    AUTO_FREE char *last = window_clock_text(filter->last_ns);
    AUTO_FREE char *length =
        duration_text(((double)filter->last_ns - (double)filter->first_ns) / SECOND);
    return xasprintf("the shots span %s, from %s to %s", length, first, last);
}

static void warn_of_nothing(const struct filter *filter, struct warnings *warnings)
{
    bool blamed = false;
    for (enum filter_kind kind = 0; kind < FILTER_COUNT; kind++) {
        if (!filter->given[kind] || (filter->ever_passed & BIT(kind)))
            continue;
        AUTO_FREE char *text = one_text(filter, kind);
        AUTO_FREE char *advice = advice_on(filter, kind);
        warnings_add(warnings, "%s matches nothing: %s", text, advice);
        blamed = true;
    }
    if (!blamed)
        warnings_add(warnings, "each filter matches some samples, but together they match nothing");
}

void filter_warn(const struct filter *filter, uint64_t passed, struct warnings *warnings)
{
    if (!filter->any || !filter->saw_shot)
        return;
    if (!passed)
        warn_of_nothing(filter, warnings);
    if (filter->undecided > NOTABLE_UNDECIDED * passed)
        warnings_add(warnings,
                     "%" PRIu64 " samples are left out although they may be within %s: their "
                     "stacks are cut or missing",
                     filter->undecided, filter->given[FILTER_WITHIN]);
    const struct window *window = &filter->window;
    bool relative = (window->from.form && window->from.form != MOMENT_DATE) ||
                    (window->to.form && window->to.form != MOMENT_DATE);
    if (relative && window_add(filter->earliest_run_ns, SECOND) < window->origin_ns) {
        AUTO_FREE char *origin = window_clock_text(window->origin_ns);
        warnings_add(warnings,
                     "--from and --to go by the first run read, which began at %s, but another "
                     "began earlier; name that one first, or give dates",
                     origin);
    }
}
