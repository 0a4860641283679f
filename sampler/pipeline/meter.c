#include "sampler/pipeline/meter.h"

#include "base/clock.h"
#include "sampler/proc/files.h"

#include <unistd.h>

int64_t ticks_to_ns(uint64_t ticks)
{
    return (int64_t)ticks * (SECOND / sysconf(_SC_CLK_TCK));
}

static void note_stat(struct usage *totals, const struct proc_stat *stat)
{
    totals->user_ns = ticks_to_ns(stat->user_ticks);
    totals->system_ns = ticks_to_ns(stat->system_ticks);
    totals->minor_faults = stat->minor_faults;
    totals->major_faults = stat->major_faults;
}

static void note_schedstat(struct usage *totals, const struct proc_schedstat *schedstat)
{
    totals->cpu_ns = (int64_t)schedstat->cpu_ns;
    totals->queued_ns = (int64_t)schedstat->queued_ns;
}

void meter_note_stat(struct meter *meter, const struct proc_stat *stat)
{
    meter->latest.wall_ns = clock_now();
    note_stat(&meter->latest, stat);
}

void meter_read(struct meter *meter, pid_t pid, pid_t tid)
{
    struct usage *totals = &meter->latest;
    struct proc_stat stat;
    if (!proc_read_stat(pid, tid, &stat))
        return;
    meter_note_stat(meter, &stat);
    char text[PROC_STATUS_SIZE];
    struct proc_schedstat schedstat;
    if (proc_read(pid, tid, "schedstat", text, sizeof text) && parse_schedstat(text, &schedstat))
        note_schedstat(totals, &schedstat);
    proc_read(pid, tid, "sched", text, sizeof text);
    parse_field(text, "se.nr_migrations", 10, &totals->migrations);
    if (parse_field(text, "nr_voluntary_switches", 10, &totals->voluntary_switches)) {
        parse_field(text, "nr_involuntary_switches", 10, &totals->involuntary_switches);
        return;
    }
    proc_read(pid, tid, "status", text, sizeof text);
    parse_field(text, "voluntary_ctxt_switches", 10, &totals->voluntary_switches);
    parse_field(text, "nonvoluntary_ctxt_switches", 10, &totals->involuntary_switches);
}

void meter_note_sample(struct meter *meter, const struct raw_sample *raw)
{
    if (raw->listed_state == STATE_UNREADABLE || raw->time_ns < meter->latest.wall_ns)
        return;
    meter->latest.wall_ns = raw->time_ns;
    if (raw->stat.state)
        note_stat(&meter->latest, &raw->stat);
    note_schedstat(&meter->latest, &raw->schedstat);
}

void meter_note_time(struct meter *meter, int64_t now_ns)
{
    if (now_ns > meter->latest.wall_ns)
        meter->latest.wall_ns = now_ns;
}

bool meter_take(struct meter *meter, struct usage *growth)
{
    const struct usage *before = &meter->reported, *now = &meter->latest;
    bool started = before->wall_ns;
    /* Totals fall when an execve puts another thread in the leader's place. */
#define GROWTH(member) .member = (now->member > before->member ? now->member - before->member : 0)
    *growth = (struct usage){GROWTH(wall_ns),
                             GROWTH(user_ns),
                             GROWTH(system_ns),
                             GROWTH(children_ns),
                             GROWTH(unseen_user_ns),
                             GROWTH(unseen_system_ns),
                             GROWTH(cpu_ns),
                             GROWTH(queued_ns),
                             GROWTH(voluntary_switches),
                             GROWTH(involuntary_switches),
                             GROWTH(migrations),
                             GROWTH(minor_faults),
                             GROWTH(major_faults)};
#undef GROWTH
    meter->reported = meter->latest;
    return started && growth->wall_ns;
}
