#include "sampler/pipeline/process_usage.h"

#include "base/clock.h"
#include "sampler/pipeline/tracked.h"
#include "sampler/proc/files.h"

#define YOUNG SECOND
#define SHORTEST_REFRESH (20 * MILLISECOND) /* the totals move in steps of half this */

static int64_t positive(int64_t ns)
{
    return ns > 0 ? ns : 0;
}

void process_usage_read(struct tracked_process *process)
{
    struct process_usage *usage = &process->usage;
    struct proc_stat stat;
    if (usage->closed || !proc_read_stat(process->program.pid, 0, &stat) ||
        stat.start_ticks != process->start_ticks)
        return;
    meter_note_stat(&usage->meter, &stat);
    usage->parent = stat.parent;
    usage->children =
        (struct cpu_times){ticks_to_ns(stat.children_ticks - stat.children_system_ticks),
                           ticks_to_ns(stat.children_system_ticks)};
    usage->unread_ns = 0;
    usage->bereaved = false;
}

static int64_t sum_of(struct cpu_times times)
{
    return times.user_ns + times.system_ns;
}

void process_usage_begin(struct tracked_process *process, bool from_birth)
{
    struct process_usage *usage = &process->usage;
    usage->first_ns = clock_now();
    usage->meter.reported = usage->meter.latest = (struct usage){.wall_ns = usage->first_ns - 1};
    process_usage_read(process);
    if (from_birth)
        return;
    usage->covered = usage->children;
    usage->nested_ns = sum_of(usage->children);
    usage->meter.reported = usage->meter.latest;
}

void process_usage_note_thread(struct process_usage *usage, const struct usage *before,
                               const struct usage *after)
{
    int64_t span_ns = after->wall_ns - before->wall_ns;
    int64_t since_ns = after->wall_ns - usage->meter.latest.wall_ns;
    int64_t cpu_ns = positive(after->cpu_ns - before->cpu_ns);
    if (since_ns >= span_ns)
        usage->unread_ns += cpu_ns;
    else if (since_ns > 0)
        usage->unread_ns += (int64_t)((double)cpu_ns * (double)since_ns / (double)span_ns);
}

void process_usage_refresh(const struct table *processes)
{
    int64_t now = clock_now();
    TABLE_FOR_EACH (struct tracked_process, process, processes) {
        const struct process_usage *usage = &process->usage;
        if (usage->bereaved ||
            (now - usage->first_ns < YOUNG && usage->unread_ns >= SHORTEST_REFRESH))
            process_usage_read(process);
    }
}

static void post_growth(struct tracked_process *process)
{
    struct message message = {MESSAGE_USAGE, .process = process->program.live};
    if (process->usage.sampled && meter_take(&process->usage.meter, &message.usage))
        queue_post(process->program.run->queue, &message);
}

/* A parent's total can have a child's time before the capture process has told of its end. */
static void close_reaped_children(const struct table *processes,
                                  const struct tracked_process *parent)
{
    TABLE_FOR_EACH (struct tracked_process, child, processes)
        if (child->usage.parent == parent->program.pid && !child->usage.closed && child != parent &&
            !proc_is_process(child->program.pid, child->start_ticks))
            process_usage_close(processes, child);
}

/* The split of a child's last moments was a guess, so only the sum of the two is sure to grow. */
static void settle(const struct table *processes, struct tracked_process *process)
{
    struct process_usage *usage = &process->usage;
    if (sum_of(usage->children) > sum_of(usage->covered))
        close_reaped_children(processes, process);
    struct usage *totals = &usage->meter.latest;
    if (sum_of(usage->children) - usage->nested_ns > totals->children_ns)
        totals->children_ns = sum_of(usage->children) - usage->nested_ns;
    int64_t unseen_ns = positive(sum_of(usage->children) - sum_of(usage->covered));
    int64_t system_ns = positive(usage->children.system_ns - usage->covered.system_ns);
    system_ns = system_ns < unseen_ns ? system_ns : unseen_ns;
    usage->covered.user_ns += unseen_ns - system_ns;
    usage->covered.system_ns += system_ns;
    totals->unseen_user_ns += unseen_ns - system_ns;
    totals->unseen_system_ns += system_ns;
}

void process_usage_post(const struct table *processes, struct tracked_process *process)
{
    if (process->usage.closed)
        return;
    settle(processes, process);
    post_growth(process);
}

/* In the proportion of its time so far. */
static void add_last_moments(struct process_usage *usage)
{
    struct usage *totals = &usage->meter.latest;
    double so_far = (double)(totals->user_ns + totals->system_ns);
    int64_t system_ns =
        so_far > 0 ? (int64_t)((double)usage->unread_ns * (double)totals->system_ns / so_far) : 0;
    totals->user_ns += usage->unread_ns - system_ns;
    totals->system_ns += system_ns;
    meter_note_time(&usage->meter, clock_now());
}

/* What could not be reported, for want of a sample, is left for the parent to find unseen. */
static void tell_parent(struct process_usage *parent, const struct process_usage *child)
{
    const struct usage *reported = &child->meter.reported, *latest = &child->meter.latest;
    parent->covered.user_ns += reported->user_ns + child->covered.user_ns -
                               (latest->unseen_user_ns - reported->unseen_user_ns);
    parent->covered.system_ns += reported->system_ns + child->covered.system_ns -
                                 (latest->unseen_system_ns - reported->unseen_system_ns);
    parent->nested_ns += child->nested_ns + reported->children_ns;
    parent->bereaved = true;
}

void process_usage_close(const struct table *processes, struct tracked_process *process)
{
    struct process_usage *usage = &process->usage;
    if (usage->closed)
        return;
    process_usage_read(process);
    usage->closed = true;
    close_reaped_children(processes, process);
    add_last_moments(usage);
    settle(processes, process);
    post_growth(process);
    TABLE_FOR_EACH (struct tracked_process, parent, processes)
        if (parent->program.pid == usage->parent && parent != process)
            tell_parent(&parent->usage, usage);
}
