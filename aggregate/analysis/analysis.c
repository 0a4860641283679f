#include "aggregate/analysis/analysis.h"

#include "aggregate/analysis/unnumbered.h"
#include "base/clock.h"

#include <math.h>
#include <string.h>

#define NEARLY_ALL 0.9

struct analysis *analysis_create(struct rules *rules, const struct analysis_options *options)
{
    struct analysis *analysis = NEW(struct analysis);
    analysis->options = *options;
    analysis->scope.series = &analysis->snapshots.series;
    analysis->classifier = classifier_create(rules);
    analysis->retention.catalog = analysis->roles.catalog = &analysis->catalog;
    analysis->process_table.strings = &analysis->catalog.strings;
    analysis->roles.classifier = analysis->classifier;
    analysis->lock_counts =
        (struct lock_counts){&analysis->catalog, .classifier = analysis->classifier};
    analysis->shown_frames = (struct shown_frames){options->frames, &analysis->catalog,
                                                   .classifier = analysis->classifier};
    return analysis;
}

static void forget_thread(struct observation **thread)
{
    if (*thread)
        stack_release((*thread)->stack);
    free(*thread);
    *thread = NULL;
}

static void forget_threads(struct analysis *analysis)
{
    VECTOR_FOR_EACH (thread, &analysis->threads)
        forget_thread(thread);
    VECTOR_DEINIT(&analysis->threads);
}

void analysis_destroy(struct analysis *analysis)
{
    if (!analysis)
        return;
    forget_threads(analysis);
    VECTOR_DEINIT(&analysis->admitted);
    VECTOR_DEINIT(&analysis->processes);
    table_deinit(&analysis->run_ids);
    process_table_deinit(&analysis->process_table);
    classifier_destroy(analysis->classifier);
    shown_frames_deinit(&analysis->shown_frames);
    purposes_deinit(&analysis->purposes);
    pool_table_deinit(&analysis->pools);
    retention_deinit(&analysis->retention);
    catalog_deinit(&analysis->catalog);
    lock_counts_deinit(&analysis->lock_counts);
    roles_deinit(&analysis->roles);
    thread_ranks_deinit(&analysis->thread_ranks);
    cgroup_table_deinit(&analysis->cgroups);
    bias_deinit(&analysis->bias);
    snapshots_deinit(&analysis->snapshots);
    sampling_deinit(&analysis->sampling);
    free(analysis);
}

static void list_process(struct analysis *analysis, struct known_process *process)
{
    if (process->listed)
        return;
    process->listed = true;
    process->id = analysis->processes.count;
    VECTOR_PUSH(&analysis->processes, process);
}

static struct observation *know_thread(struct analysis *analysis, const struct thread *thread)
{
    struct observation **slot = VECTOR_AT(&analysis->threads, thread->slot);
    if (!*slot) {
        *slot = NEW(struct observation);
        (*slot)->thread_serial = ++analysis->threads_seen;
        (*slot)->scope = &analysis->scope;
    }
    return *slot;
}

/* Returns whether the thread's process counts as another than before. */
static bool know_process(struct analysis *analysis, struct observation *observation,
                         const struct process *process)
{
    struct known_process *before = observation->process;
    if (before && !before->group)
        return false;
    observation->process =
        process_table_get(&analysis->process_table, analysis->run, process, analysis->run_shots,
                          roles_is_rank(&analysis->roles, process));
    if (!observation->process->group)
        roles_attach(&analysis->roles, process, observation->process);
    return observation->process != before;
}

static void note_ranks(struct analysis *analysis, struct observation *observation)
{
    const struct site *site = observation->verdict.site;
    const struct thread *thread = observation->sample->thread;
    struct known_process *process = observation->process;
    if (site && site->rank_thread && !observation->thread_rank && !process->group && thread->tid &&
        thread->process->rank == NO_RANK)
        observation->thread_rank = thread_ranks_get(&analysis->thread_ranks, process, thread->tid);
    if (site && site->communication && !observation->thread_rank)
        process->communicates = true;
}

static void classify(struct analysis *analysis, struct observation *observation)
{
    struct sample facts = *observation->sample;
    stack_release(observation->stack);
    facts.stack = catalog_stack(&analysis->catalog, facts.stack);
    observation->verdict = classifier_judge(analysis->classifier, &facts);
    facts.stack = observation->stack =
        shown_frames_choose(&analysis->shown_frames, facts.stack, &observation->verdict);
    stack_hold(observation->stack);
    note_ranks(analysis, observation);
    observation->active = observation->verdict.category != CATEGORY_IDLE;
    observation->purpose = purposes_judge(&analysis->purposes, &facts, &observation->verdict);
}

/* A thread's entry is the first that its stacks showed. */
static void join_pool(struct analysis *analysis, struct observation *observation)
{
    const struct thread *thread = observation->sample->thread;
    const struct thread_pool *before = observation->pool;
    const struct site *site = observation->verdict.site;
    const char *entry = before ? before->entry : NULL;
    bool found = !entry && site && site->entry && (!before || before->name);
    if (before && !found && observation->renames == thread->renames)
        return;
    observation->renames = thread->renames;
    observation->pool = pool_table_get(&analysis->pools, observation->process->name, thread->name,
                                       found ? site->entry->function : entry);
    observation->repeated &= observation->pool == before;
}

/* A single shot is shown whole, however many its threads. */
static void retain(struct analysis *analysis, struct observation *observation)
{
    const struct stack *before = observation->retained.stack;
    observation->retained = retention_add(&analysis->retention, observation->stack,
                                          observation->verdict.site, analysis->scope.shot == 1);
    observation->repeated &= observation->retained.stack == before;
}

/* The one place where samples are left out. `sample` is NULL for a thread that was not read. */
static struct observation *admit(struct analysis *analysis, const struct sample *sample,
                                 bool in_window)
{
    struct filter *filter = analysis->options.filter;
    struct observation *observation = know_thread(analysis, sample->thread);
    bool classified = sample->repeated && observation->sample && !analysis->new_evidence;
    bool moved = know_process(analysis, observation, sample->thread->process);
    observation->owner = roles_owner(&analysis->roles, sample->thread->process);
    observation->repeated = classified && observation->passed && !moved;
    observation->sample = sample->state == STATE_UNREADABLE ? NULL : sample;
    if (observation->sample && !classified)
        classify(analysis, observation);
    observation->passed =
        observation->sample && filter_passes_sample(filter, observation) && in_window;
    if (observation->passed)
        join_pool(analysis, observation);
    if (observation->passed && analysis->options.keeps_stacks)
        retain(analysis, observation);
    if (observation->passed || !filter->any)
        list_process(analysis, observation->process);
    if (observation->passed && observation_is_thread_rank(observation))
        list_process(analysis, observation->thread_rank);
    return observation;
}

static void add_to_whole(struct analysis *analysis, const struct observation *seen, double weight)
{
    const struct verdict *verdict = &seen->verdict;
    shot_time_add(&analysis->whole, weight, seen->active);
    if (verdict->category == CATEGORY_SPIN && verdict->site &&
        (verdict->site->communication || verdict->site->gpu))
        bias_add_either_mode(&analysis->bias, seen->sample);
}

static void note_time(struct known_process *process, int64_t unix_ns)
{
    if (!process->last_ns || unix_ns < process->first_ns)
        process->first_ns = unix_ns;
    if (unix_ns > process->last_ns)
        process->last_ns = unix_ns;
}

static void add_to_scopes(struct analysis *analysis, const struct observation *seen)
{
    struct scope *scope = &analysis->scope;
    scope_add(&analysis->unfiltered, seen->active);
    scope_follow(&seen->process->scope, scope);
    if (!seen->passed)
        return;
    note_time(seen->process, analysis->now_ns);
    scope_add_observation(scope, seen);
    scope_add_observation(&seen->process->scope, seen);
    if (observation_is_thread_rank(seen)) {
        note_time(seen->thread_rank, analysis->now_ns);
        scope_follow(&seen->thread_rank->scope, scope);
    }
    VECTOR_PUSH(&analysis->admitted, seen);
}

/* Samples at other times than the filters' are still classified, for the check of bias. */
static void admit_all(struct analysis *analysis, const struct shot *shot, bool in_window)
{
    double weight = (double)shot->weight_ns / SECOND;
    if (in_window) {
        snapshots_add_shot(&analysis->snapshots, analysis->run, shot);
        scope_enter_shot(&analysis->scope, analysis->scope.shot + 1, weight);
        scope_follow(&analysis->unfiltered, &analysis->scope);
    }
    analysis->admitted.count = 0;
    for (size_t i = 0; i < shot->count; i++) {
        const struct observation *seen = admit(analysis, shot->samples[i], in_window);
        if (seen->sample)
            add_to_whole(analysis, seen, weight);
        if (seen->sample && in_window)
            add_to_scopes(analysis, seen);
    }
}

static void observe_shot(struct analysis *analysis, const struct shot *shot)
{
    struct scope *scope = &analysis->scope;
    const struct selection *asked = analysis->options.asked;
    const struct observation **admitted = analysis->admitted.items;
    size_t count = analysis->admitted.count;
    for (size_t i = 0; i < count; i++) {
        const struct verdict *verdict = &admitted[i]->verdict;
        share_add(&analysis->categories[verdict->category], scope, admitted[i]->active);
        share_add(&analysis->passed, &analysis->unfiltered, admitted[i]->active);
        if (verdict->category == CATEGORY_SPIN)
            analysis->awaited_s[category_awaited(CATEGORY_SPIN, verdict->kind)] += scope->weight;
        if (verdict->rule->may_be_lock)
            share_add(&analysis->unclassified, scope, admitted[i]->active);
        if (asked && selection_holds(asked, verdict))
            share_add(&analysis->asked, scope, admitted[i]->active);
    }
    for (enum category category = 0; category < CATEGORY_COUNT; category++)
        changes_add(&analysis->changes, category, shot->time_ns, &analysis->categories[category],
                    scope, analysis_basis(analysis, category));
    analysis->shot =
        (struct observed_shot){analysis->run,
                               shot,
                               scope->shot,
                               count,
                               admitted,
                               &analysis->options,
                               (const struct observation *const *)analysis->threads.items,
                               &analysis->catalog,
                               analysis->classifier};
}

/* A run counts for the part of it that lies within the filters' time, if it has shots there. */
static int64_t counted_start(const struct analysis *analysis)
{
    int64_t begin_ns = analysis->options.filter->window.begin_ns;
    return analysis->run->start_unix_ns > begin_ns ? analysis->run->start_unix_ns : begin_ns;
}

static void count_run(struct analysis *analysis)
{
    struct run part = *analysis->run;
    part.start_unix_ns = counted_start(analysis);
    if (!analysis->counted)
        sampling_accept(&analysis->sampling, &(struct event){EVENT_RUN_BEGIN, .run = &part});
    analysis->counted = true;
}

static void end_run(struct analysis *analysis, const struct run_end *end)
{
    const struct window *window = &analysis->options.filter->window;
    struct run_end part = *end;
    if (!analysis->counted)
        return;
    if (window_is_set(window)) {
        int64_t end_ns = window_add(analysis->run->start_unix_ns, end->duration_ns);
        end_ns = end_ns < window->end_ns ? end_ns : window->end_ns;
        if (__builtin_sub_overflow(end_ns, counted_start(analysis), &part.duration_ns) ||
            part.duration_ns < 0)
            part.duration_ns = 0;
    }
    sampling_accept(&analysis->sampling, &(struct event){EVENT_RUN_END, .end = &part});
    changes_end_run(&analysis->changes);
}

static bool accept_shot(struct analysis *analysis, const struct event *event)
{
    analysis->now_ns = shot_unix_ns(analysis->run, event->shot);
    bool in_window = filter_passes_shot(analysis->options.filter, analysis->now_ns);
    analysis->run_shots++;
    admit_all(analysis, event->shot, in_window);
    if (!in_window)
        return false;
    count_run(analysis);
    sampling_accept(&analysis->sampling, event);
    observe_shot(analysis, event->shot);
    return true;
}

static void begin_run(struct analysis *analysis, const struct run *run)
{
    bool added = true;
    if (run->id)
        table_get(&analysis->run_ids, run->id, strlen(run->id), 0, &added);
    analysis->skipping = !added;
    analysis->run = run;
    forget_threads(analysis);
    snapshots_begin_run(&analysis->snapshots);
    catalog_begin_run(&analysis->catalog);
    process_table_begin_run(&analysis->process_table);
    analysis->run_shots = 0;
    analysis->counted = false;
    analysis->now_ns = run->start_unix_ns;
    filter_begin_run(analysis->options.filter, run);
    if (added && !window_is_set(&analysis->options.filter->window))
        count_run(analysis);
}

static bool accept_resources(struct analysis *analysis, const struct resources *reading)
{
    const struct window *window = &analysis->options.filter->window;
    int64_t unix_ns = window_add(analysis->run->start_unix_ns, reading->time_ns);
    if (window_is_set(window) && (unix_ns < window->begin_ns || unix_ns >= window->end_ns))
        return false;
    cgroup_table_add(&analysis->cgroups, &analysis->catalog.strings, analysis->run, reading);
    return true;
}

bool analysis_accept(struct analysis *analysis, const struct event *event)
{
    if (event->type == EVENT_RUN_BEGIN)
        begin_run(analysis, event->run);
    /* Only a warning, such as that of a damaged file, means anything between runs. */
    bool wanted = analysis->run ? !analysis->skipping : event->type == EVENT_WARNING;
    if (event->type == EVENT_RUN_END) {
        if (wanted)
            end_run(analysis, event->end);
        analysis->run = NULL;
    }
    catalog_trim(&analysis->catalog);
    event = wanted ? roles_filter(&analysis->roles, event) : NULL;
    if (!event)
        return false;
    bias_accept(&analysis->bias, event);
    analysis->new_evidence = classifier_accept(analysis->classifier, event);
    lock_counts_accept(&analysis->lock_counts, analysis->run, event);
    if (event->type == EVENT_SHOT)
        return accept_shot(analysis, event);
    if (event->type == EVENT_RESOURCES)
        return accept_resources(analysis, event->resources);
    if (event->type == EVENT_USAGE)
        return filter_passes_usage(analysis->options.filter, event->usage, analysis->now_ns);
    if (event->type == EVENT_THREAD_END)
        forget_thread(VECTOR_AT(&analysis->threads, event->thread->slot));
    if (event->type == EVENT_PROCESS_END)
        process_table_end_process(&analysis->process_table, event->process);
    if (event->type != EVENT_RUN_BEGIN && event->type != EVENT_RUN_END)
        sampling_accept(&analysis->sampling, event);
    return true;
}

void analysis_finish(struct analysis *analysis, struct warnings *warnings)
{
    const struct filter *filter = analysis->options.filter;
    filter_warn(filter, analysis->passed.samples, warnings);
    analysis->sampling.throttled = cgroup_most_throttled(&analysis->cgroups);
    sampling_finish(&analysis->sampling, warnings);
    if (!roles_warn(&analysis->roles, warnings) && !filter->saw_shot)
        warnings_add(warnings, "the run ended before its first shot; try a higher --rate");
    unnumbered_warn(analysis->processes.items, analysis->processes.count, analysis->sampling.dumped,
                    warnings);
    retention_warn(&analysis->retention, warnings);
    process_table_warn(&analysis->process_table, warnings);
    snapshots_finish(&analysis->snapshots, warnings);
    if (!analysis->sampling.dumped)
        changes_warn(&analysis->changes, analysis_label(analysis, analysis->changes.category),
                     warnings);
    analysis->misplaced_s =
        bias_check(&analysis->bias, analysis->whole.active, analysis->sampling.paused,
                   analysis->sampling.run_s, warnings);
}

const char *analysis_label(const struct analysis *analysis, enum category category)
{
    const double *seconds = analysis->awaited_s;
    double all = share_sums(&analysis->categories[CATEGORY_SPIN], BASIS_ALL).sum;
    if (category != CATEGORY_SPIN ||
        seconds[AWAITED_GPU] + seconds[AWAITED_COLLECTIVE] <= (1 - NEARLY_ALL) * all)
        return category_label(category);
    enum awaited most =
        seconds[AWAITED_GPU] > seconds[AWAITED_COLLECTIVE] ? AWAITED_GPU : AWAITED_COLLECTIVE;
    return seconds[most] >= NEARLY_ALL * all ? awaited_label(most, false) : "waiting or spinning";
}

bool analysis_passed_nothing(const struct analysis *analysis)
{
    return analysis->options.filter->any && !analysis->passed.samples;
}

bool analysis_saw_activity(const struct analysis *analysis)
{
    return scope_sums(&analysis->scope, BASIS_ACTIVE).sum > 0;
}

bool analysis_has_several_programs(const struct analysis *analysis)
{
    VECTOR_FOR_EACH (process, &analysis->processes)
        if ((*process)->name != analysis->processes.items[0]->name)
            return true;
    return false;
}

enum basis analysis_basis(const struct analysis *analysis, enum category category)
{
    return analysis->options.include_idle || category == CATEGORY_IDLE ? BASIS_ALL : BASIS_ACTIVE;
}

enum basis analysis_shown_basis(const struct analysis *analysis)
{
    return analysis_basis(analysis,
                          analysis_saw_activity(analysis) ? CATEGORY_USER : CATEGORY_IDLE);
}

double analysis_threads(const struct analysis *analysis, double seconds)
{
    double covered = analysis->scope.seconds;
    return covered > 0 ? seconds / covered * analysis->snapshots.concurrency : 0;
}

static struct estimate estimate_in(const struct analysis *analysis, const struct share *share,
                                   const struct scope *scope, enum basis basis)
{
    struct estimate estimate = share_estimate(share, scope, basis, analysis->options.confidence);
    if (scope == &analysis->scope || scope == &analysis->unfiltered)
        estimate.threads *= analysis->snapshots.concurrency;
    return estimate;
}

struct estimate analysis_estimate(const struct analysis *analysis, const struct share *share)
{
    bool idle = share->samples && !share->active_samples;
    return estimate_in(analysis, share, &analysis->scope,
                       analysis_basis(analysis, idle ? CATEGORY_IDLE : CATEGORY_USER));
}

struct estimate analysis_estimate_on(const struct analysis *analysis, const struct share *share,
                                     enum basis basis)
{
    return estimate_in(analysis, share, &analysis->scope, basis);
}

struct estimate analysis_estimate_in_step(const struct analysis *analysis, double seconds,
                                          double whole_s)
{
    uint64_t shots = analysis->scope.shot, snapshots = analysis->snapshots.series.count;
    double covered = analysis->scope.seconds;
    if (!(covered > 0 && whole_s > 0))
        return (struct estimate){.high = 1};
    /* Less than one thread's worth of time was not there in every shot. */
    double units = snapshots > 1 ? (double)snapshots : (double)shots * fmin(whole_s / covered, 1);
    units = fmax(round(units), 1);
    double part = fmin(fmax(seconds / whole_s, 0), 1) * units;
    struct estimate estimate = ratio_estimate(&(struct ratio_part){part, part, part},
                                              &(struct ratio_whole){(uint64_t)units, units, units},
                                              analysis->options.confidence);
    estimate.samples = (uint64_t)llround(fmax(seconds, 0) / covered * (double)shots);
    estimate.threads = analysis_threads(analysis, seconds);
    return estimate;
}

struct estimate analysis_passed(const struct analysis *analysis)
{
    return estimate_in(analysis, &analysis->passed, &analysis->unfiltered,
                       analysis_shown_basis(analysis));
}

struct estimate analysis_category_in(const struct analysis *analysis, const struct share *share,
                                     const struct scope *scope, enum category category)
{
    return analysis_category_on(analysis, share, scope, category,
                                analysis_basis(analysis, category));
}

static struct estimate widen(const struct analysis *analysis, struct estimate estimate,
                             const struct scope *scope, enum category category, enum basis basis)
{
    if (scope_sums(&analysis->scope, basis).sum <= 0)
        return estimate;
    double bias = analysis->misplaced_s / shot_time_on(analysis->whole, basis);
    estimate = doubt_widen(&scope->doubt, estimate, category, basis == BASIS_ACTIVE,
                           scope_sums(scope, basis).sum);
    estimate.low = fmax(estimate.low - bias, 0);
    estimate.high = fmin(estimate.high + bias, 1);
    return estimate;
}

struct estimate analysis_category_on(const struct analysis *analysis, const struct share *share,
                                     const struct scope *scope, enum category category,
                                     enum basis basis)
{
    return widen(analysis, estimate_in(analysis, share, scope, basis), scope, category, basis);
}

struct estimate analysis_allow_for_bias(const struct analysis *analysis, struct estimate estimate,
                                        enum category category, enum basis basis)
{
    return widen(analysis, estimate, &analysis->scope, category, basis);
}

struct estimate analysis_category(const struct analysis *analysis, enum category category)
{
    return analysis_category_in(analysis, &analysis->categories[category], &analysis->scope,
                                category);
}

struct estimate analysis_asked(const struct analysis *analysis)
{
    return analysis_category_in(analysis, &analysis->asked, &analysis->scope,
                                analysis->options.asked->category);
}

double analysis_untold(const struct analysis *analysis, enum category category)
{
    return doubt_untold(&analysis->scope.doubt, category,
                        scope_sums(&analysis->scope, analysis_basis(analysis, category)).sum);
}

struct unclassified_time analysis_unclassified(const struct analysis *analysis)
{
    enum basis basis = analysis_basis(analysis, CATEGORY_LOCK);
    double more = share_sums(&analysis->unclassified, BASIS_ALL).sum;
    if (more <= 0)
        return (struct unclassified_time){0};
    double lock = share_sums(&analysis->categories[CATEGORY_LOCK], basis).sum;
    double whole = scope_sums(&analysis->scope, basis).sum;
    double counted = share_sums(&analysis->unclassified, basis).sum;
    double raised = (lock + more) / (whole + more - counted);
    return (struct unclassified_time){analysis_threads(analysis, more),
                                      raised - (whole > 0 ? lock / whole : 0)};
}

static bool is_precise(const struct analysis *analysis, const struct share *share,
                       enum category category, double half_width)
{
    enum basis basis = analysis_basis(analysis, category);
    struct ratio_part part = share_sums(share, basis);
    struct ratio_whole whole = scope_sums(&analysis->scope, basis);
    return ratio_is_precise(&part, &whole, analysis->options.confidence, half_width);
}

bool analysis_is_precise(const struct analysis *analysis, double half_width)
{
    if (analysis->options.asked)
        return is_precise(analysis, &analysis->asked, analysis->options.asked->category,
                          half_width);
    /* In a program that only waits, the shares of active time would never narrow. */
    enum category first = analysis_saw_activity(analysis) ? 0 : CATEGORY_IDLE;
    for (enum category category = first; category < CATEGORY_COUNT; category++)
        if (!is_precise(analysis, &analysis->categories[category], category, half_width))
            return false;
    return true;
}
