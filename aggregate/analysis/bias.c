#include "aggregate/analysis/bias.h"

#include "aggregate/stats/normal.h"
#include "base/clock.h"

#include <math.h>

#define TOLERANCE 0.03 /* of active time */
#define SURE 0.999     /* so that a healthy run seldom warns */
#define TICK 0.01      /* the longest scheduler tick, and the unit of /proc's CPU times */
#define LATE_SHARE 0.1 /* of running samples, beyond which they are suspect */
/* Ticks miss the end of each call, and can keep step with a program. */
#define TICK_ERROR 0.25
/* The part of a running thread's time that a hypervisor may take, which the kernel leaves out. */
#define STOLEN_SHARE 0.15
/* For rounding, and for what a launched command does before its first shot. */
#define UNSEEN_TICKS 5
#define NOTABLE_CHILDREN 0.2
#define NOTABLE_CHILD_SECONDS 0.1

static double seconds(int64_t ns)
{
    return (double)ns / SECOND;
}

void bias_deinit(struct bias *bias)
{
    VECTOR_DEINIT(&bias->slots);
}

static bool on_cpu(const struct sample *sample)
{
    return sample->state == STATE_RUNNING &&
           !(sample->flags & (SAMPLE_QUEUED | SAMPLE_MODE_UNKNOWN));
}

void bias_add_either_mode(struct bias *bias, const struct sample *sample)
{
    if (on_cpu(sample))
        bias->either_mode += bias->threads.weight;
}

static void add_shot(struct bias *bias, const struct shot *shot)
{
    struct scope *threads = &bias->threads;
    scope_enter_shot(threads, threads->shot + 1, seconds(shot->weight_ns));
    bias->shot_s += threads->weight;
    for (size_t i = 0; i < shot->count; i++)
        if (shot->samples[i]->state != STATE_UNREADABLE)
            scope_add(threads, on_cpu(shot->samples[i]));
    for (size_t i = 0; i < shot->count; i++) {
        const struct sample *sample = shot->samples[i];
        if (sample->state == STATE_UNREADABLE)
            continue;
        struct unaccounted *slot = VECTOR_AT(&bias->slots, sample->thread->slot);
        slot->all += threads->weight;
        if (sample->state != STATE_RUNNING)
            continue;
        slot->running += threads->weight;
        if ((sample->flags & (SAMPLE_MODE_UNKNOWN | SAMPLE_QUEUED)) == SAMPLE_MODE_UNKNOWN)
            bias->mode_unknown += threads->weight;
        if (bias->ordinary_priority || shot->late)
            bias->late += threads->weight;
        /* One that it found in user code was there all along. */
        if ((sample->flags & SAMPLE_REMOTE) && (sample->flags & SAMPLE_IN_KERNEL))
            bias->remote_calls += threads->weight;
        /* Our own timer can wake a thread a little early, which changes no category. */
        if (!(sample->flags & SAMPLE_IN_KERNEL))
            slot->computing += threads->weight;
        share_add(&bias->running, threads, on_cpu(sample));
        if (on_cpu(sample) && (sample->syscall || (sample->flags & SAMPLE_IN_KERNEL)))
            share_add(&bias->in_kernel, threads, true);
    }
}

static void add_thread_usage(struct bias *bias, const struct usage *usage)
{
    double cpu = seconds(usage->cpu_ns), queued = seconds(usage->queued_ns);
    double wall = seconds(usage->wall_ns);
    bias->cpu += cpu;
    bias->queued += queued;
    struct unaccounted *slot = VECTOR_AT(&bias->slots, usage->thread->slot);
    if (wall > 0) {
        bias->matched += slot->all;
        bias->matched_running += slot->running;
        bias->matched_computing += slot->computing;
        bias->most_running += slot->all * fmin((cpu + queued) / wall, 1);
        /* One that waits for a CPU after waking may be seen as still asleep, and rightly. */
        double switches = usage->voluntary_switches + usage->involuntary_switches;
        double preempted = switches ? queued * usage->involuntary_switches / switches : 0;
        bias->least_running += slot->all * fmin((cpu + preempted) / wall, 1);
        /* The kernel brings a running thread's times up to date only at a tick or a switch. */
        bias->stale += slot->running * fmin(TICK / wall, 1);
    }
    *slot = (struct unaccounted){0};
}

static void add_process_usage(struct bias *bias, const struct usage *usage)
{
    double unseen_user = bias->with_children ? seconds(usage->unseen_user_ns) : 0;
    double unseen_system = bias->with_children ? seconds(usage->unseen_system_ns) : 0;
    bias->user += seconds(usage->user_ns) + unseen_user;
    bias->system += seconds(usage->system_ns) + unseen_system;
    bias->children += seconds(usage->children_ns);
}

void bias_accept(struct bias *bias, const struct event *event)
{
    if (event->type == EVENT_SHOT) {
        add_shot(bias, event->shot);
    } else if (event->type == EVENT_USAGE && event->usage->thread) {
        add_thread_usage(bias, event->usage);
    } else if (event->type == EVENT_USAGE) {
        add_process_usage(bias, event->usage);
    } else if (event->type == EVENT_THREAD_END) {
        *VECTOR_AT(&bias->slots, event->thread->slot) = (struct unaccounted){0};
    } else if (event->type == EVENT_RUN_BEGIN) {
        VECTOR_DEINIT(&bias->slots);
        bias->with_children = event->run->children;
        bias->ordinary_priority =
            event->run->priority == PRIORITY_ORDINARY && event->run->stop != STOP_NONE;
    }
}

/* How far the estimate could lie from the truth by chance, on the side of `gap`. */
static double noise_toward(struct estimate estimate, double gap)
{
    return gap > 0 ? estimate.high - estimate.fraction : estimate.fraction - estimate.low;
}

static double check_running(const struct bias *bias, double active, double paused,
                            struct warnings *warnings)
{
    /* A kernel without scheduler statistics reports no CPU time at all. */
    if (bias->matched <= 0 || bias->cpu <= 0)
        return 0;
    bool too_few = bias->matched_running < bias->least_running;
    double sampled = (too_few ? bias->matched_running : bias->matched_computing) / bias->matched;
    double exact = (too_few ? bias->least_running : bias->most_running) / bias->matched;
    double gap = too_few ? exact - sampled : sampled - exact;
    struct estimate estimate = share_estimate(&bias->running, &bias->threads, BASIS_ALL, SURE);
    double all = scope_sums(&bias->threads, BASIS_ALL).sum;
    double noise = noise_toward(estimate, exact - sampled) * sqrt(all / bias->matched) +
                   bias->stale / bias->matched + (too_few ? 0 : (paused + STOLEN_SHARE) * sampled);
    if (gap <= noise || gap * bias->matched <= TOLERANCE * active)
        return 0;
    warnings_add(warnings,
                 "the samples are biased: they show threads running or runnable %.1f%% of the "
                 "time, and the kernel counted %.1f%%. The intervals are widened by the gap",
                 100 * sampled, 100 * exact);
    /* Time that waits for a CPU behind other programs may be missing as well. */
    return too_few ? bias->most_running - bias->matched_running : gap * bias->matched;
}

/* The kernel's split is a sample too, so it overrules ours only where ours is suspect. */
static double check_kernel(const struct bias *bias, double active, struct warnings *warnings)
{
    double cpu = bias->user + bias->system, ticks = cpu / TICK;
    double sampled_cpu = scope_sums(&bias->threads, BASIS_ACTIVE).sum;
    if (ticks < 1 || sampled_cpu <= 0)
        return 0;
    struct estimate sampled = share_estimate(&bias->in_kernel, &bias->threads, BASIS_ACTIVE, SURE);
    double counted = bias->system / cpu, gap = counted - sampled.fraction;
    double between = (counted + sampled.fraction) / 2;
    double tick_noise = normal_two_sided(SURE) * sqrt(between * (1 - between) / ticks) + 1 / ticks;
    double misplaced = fmin(fabs(gap) * sampled_cpu, sampled_cpu - bias->either_mode);
    bool suspect =
        bias->late > LATE_SHARE * sampled_cpu || bias->remote_calls > TOLERANCE * sampled_cpu;
    if (fabs(gap) <= hypot(noise_toward(sampled, gap), tick_noise) ||
        misplaced <= TOLERANCE * active)
        return 0;
    bool beyond_ticks = misplaced > TICK_ERROR * active;
    const char *verdict;
    /* Some page faults look like user code, so too little time in the kernel can be our error. */
    if (suspect || (beyond_ticks && gap > 0)) {
        verdict = ". The intervals are widened by the gap";
    } else if (beyond_ticks) {
        verdict = "; its count is taken at clock ticks, and errs if the program keeps step with "
                  "them";
        misplaced = 0;
    } else {
        return 0;
    }
    warnings_add(
        warnings,
        "the samples put %.0f%% of CPU time in the kernel, but the kernel counted %.0f%%%s",
        100 * sampled.fraction, 100 * counted, verdict);
    return misplaced;
}

/*
 * The processes' totals have that of every thread and reaped child, whether or not a shot met it.
 * What the sampled threads' own totals explain was seen, however the samples have booked it.
 */
static double find_unseen(const struct bias *bias, double active, double run_s)
{
    if (bias->shot_s <= 0 || run_s <= 0)
        return 0;
    double counted = bias->user + bias->system, scale = fmax(run_s / bias->shot_s, 1);
    double all = scope_sums(&bias->threads, BASIS_ALL).sum * scale;
    struct estimate sampled = share_estimate(&bias->running, &bias->threads, BASIS_ALL, SURE);
    double gap = counted - sampled.fraction * all - bias->mode_unknown * scale;
    /* Few shots can miss a whole thread by chance. */
    double noise = fmax(noise_toward(sampled, gap) * all, 0) + UNSEEN_TICKS * TICK;
    gap = fmin(gap, counted - bias->cpu);
    return gap > noise && gap > TOLERANCE * active * scale ? gap : 0;
}

static void check_children(const struct bias *bias, struct warnings *warnings)
{
    double seen = fmax(bias->user + bias->system, scope_sums(&bias->threads, BASIS_ACTIVE).sum);
    double left_out = bias->children - seen;
    if (left_out > NOTABLE_CHILD_SECONDS && left_out > NOTABLE_CHILDREN * bias->children)
        warnings_add(warnings,
                     "child processes used at least %.1f s of CPU time that is not in this report, "
                     "since --children was not given",
                     left_out);
}

double bias_check(struct bias *bias, double active, double paused, double run_s,
                  struct warnings *warnings)
{
    double running = check_running(bias, active, paused, warnings);
    double kernel = check_kernel(bias, active, warnings);
    if (!bias->with_children)
        check_children(bias, warnings);
    bias->unseen = find_unseen(bias, active, run_s);
    if (bias->unseen > 0)
        warnings_add(warnings,
                     "%.2f s of the %.2f s of CPU time that the kernel counted went unseen, in "
                     "threads or child processes that no shot met. The intervals are widened to "
                     "hold it",
                     bias->unseen, bias->user + bias->system);
    return fmax(running, kernel) + bias->unseen;
}
