#include "aggregate/ranks/hang_text.h"

#include "base/clock.h"
#include "base/text.h"

#include <ctype.h>

#define CLASSES_NAMED 3

const char *progress_state_name(enum progress_state state)
{
    static const char *const names[] = {[PROGRESS_UNKNOWN] = "unknown",
                                        [PROGRESS_MADE] = "progress",
                                        [PROGRESS_WAS_HUNG] = "was-hung",
                                        [PROGRESS_HUNG] = "hung"};
    return names[state];
}

const char *stall_state_name(const struct stall *stall)
{
    static const char *const names[] = {[STALL_FOR_RANKS] = "waiting for other ranks",
                                        [STALL_FOR_GPU] = "waiting for the GPU",
                                        [STALL_FOR_LOCK] = "waiting for a lock",
                                        [STALL_ASLEEP] = "asleep",
                                        [STALL_SPINNING] = "spinning",
                                        [STALL_UNINTERRUPTIBLE] = "in an uninterruptible wait",
                                        [STALL_STOPPED] = "stopped"};
    const char *call = stall->place->call;
    bool in_mpi = stall->state == STALL_FOR_RANKS && call && text_starts_with(call, "MPI");
    return in_mpi ? "waiting in MPI" : names[stall->state];
}

/* Takes over `more`, and makes it a sentence. */
static void add_sentence(char **text, char *more)
{
    if (!more)
        return;
    *more = (char)toupper((unsigned char)*more);
    text_append(text, " ", more);
    text_append(text, "", ".");
    free(more);
}

static char *clock_text(int64_t unix_ns)
{
    char text[sizeof "-2147483648-12-31 23:59:59 UTC"] = "";
    struct tm parts;
    if (gmtime_r(&(time_t){unix_ns / SECOND}, &parts))
        strftime(text, sizeof text, "%F %T UTC", &parts);
    return xstrdup(text);
}

static char *length_text(const struct standstill *still)
{
    return duration_text((double)(still->until_ns - still->since_ns) / SECOND);
}

static char *job_text(const struct world *world)
{
    const struct known_process *any = world->members[0];
    return any->job ? xasprintf("%s in job %s", any->name, any->job) : xstrdup(any->name);
}

static char *class_phrase(const struct rank_class *kin, bool past)
{
    AUTO_FREE char *who = rank_set_phrase(&kin->ranks);
    AUTO_FREE char *where = place_phrase(kin->stall.place);
    bool one = kin->ranks.count == 1;
    AUTO_FREE char *home = one ? xasprintf(" (pid %d on %s)", kin->first->pid,
                                           kin->first->host ? kin->first->host : "its host")
                               : xstrdup("");
    if (kin->stall.state == STALL_FOR_RANKS)
        return xasprintf("%s%s wait%s in %s", who, home, past ? "ed" : one ? "s" : "", where);
    return xasprintf("%s%s %s %s in %s", who, home,
                     past  ? one ? "was" : "were"
                     : one ? "is"
                           : "are",
                     stall_state_name(&kin->stall), where);
}

/* The dead, the outliers, and then the majority. */
static char *classes_phrase(const struct standstill *still, bool past)
{
    char *text = NULL;
    if (still->dead.count) {
        AUTO_FREE char *who = rank_set_phrase(&still->dead);
        text = xasprintf("%s %s exited or died", who,
                         past                     ? "had"
                         : still->dead.count == 1 ? "has"
                                                  : "have");
    }
    size_t count = still->classes.count;
    for (size_t i = 0; i < count; i++) {
        if (i >= CLASSES_NAMED && i < count - 1)
            continue;
        AUTO_FREE char *phrase = class_phrase(still->classes.items[i], past);
        text_append(&text, "; ", phrase);
    }
    if (count > CLASSES_NAMED + 1)
        text_append(&text, "; ", "--show ranks has the rest");
    return text;
}

static char *finalize_phrase(const struct standstill *still)
{
    const struct rank_class *done = NULL;
    bool others = false;
    VECTOR_FOR_EACH (kin, &still->classes) {
        if (!text_compare((*kin)->stall.place->call, "MPI_Finalize"))
            done = done ? done : *kin;
        else
            others |= (*kin)->stall.state == STALL_FOR_RANKS;
    }
    if (!done || !others)
        return NULL;
    AUTO_FREE char *who = rank_set_phrase(&done->ranks);
    return xasprintf("%s reached MPI_Finalize too early, as after an error or an exception: see "
                     "the job's output",
                     who);
}

static char *tell_hang(const struct standstill *still, const char *job)
{
    AUTO_FREE char *length = length_text(still);
    AUTO_FREE char *since = clock_text(still->since_ns);
    char *text = xasprintf("Hang: %s is hung now. It has made no progress for %s, since %s%s.", job,
                           length, since, still->onset_seen ? "" : " or earlier");
    add_sentence(&text, classes_phrase(still, false));
    add_sentence(&text, finalize_phrase(still));
    return text;
}

static char *tell_past_hang(const struct progress *progress, const struct world *world,
                            const char *job)
{
    const struct standstill *past = &progress->past;
    AUTO_FREE char *length = length_text(past);
    AUTO_FREE char *since = clock_text(past->since_ns);
    AUTO_FREE char *until = clock_text(past->until_ns);
    const char *sequel = world->superseded        ? "A later launch has taken its place"
                         : progress->ended        ? "It has ended"
                         : progress->moving.count ? "It is making progress again"
                                                  : "Whether it still is cannot be told yet";
    char *text = xasprintf("%s was hung from %s%s to %s (%s). %s.", job, since,
                           past->onset_seen ? "" : " or earlier", until, length, sequel);
    add_sentence(&text, classes_phrase(past, true));
    return text;
}

static char *tell_progress(const struct progress *progress, const struct world *world,
                           const char *job)
{
    if (world->superseded || progress->ended)
        return xasprintf("%s made progress, was not seen to hang, and has ended.", job);
    AUTO_FREE char *who = rank_set_phrase(&progress->moving);
    bool one = progress->moving.count == 1;
    return xasprintf("%s is making progress: %s %s at work, or keep%s moving from call to call.",
                     job, who, one ? "is" : "are", one ? "s" : "");
}

static const char *reason_for_patience(const struct standstill *still)
{
    switch (still->excuse) {
    case EXCUSE_IO:
        return "may only be waiting for slow I/O";
    case EXCUSE_CHILD:
        return "may only be waiting for a slow child";
    case EXCUSE_OUTSIDE:
        return "may only be waiting for something outside the job";
    case EXCUSE_START:
        return "may still be starting";
    case EXCUSE_POLLS:
    case EXCUSE_REPEATS:
        return "may be getting on between waits";
    case EXCUSE_KERNEL:
    case EXCUSE_NCCL:
        return "may only be waiting for long kernels";
    default:
        return still->weakness == WEAKNESS_SLEEP     ? "may wake from a short sleep"
               : still->weakness == WEAKNESS_TIMEOUT ? "may go on when the wait times out"
                                                     : "may be calling that in a loop";
    }
}

static char *next_for_time(const struct standstill *still)
{
    AUTO_FREE char *needed = duration_text((double)still->needed_ns / SECOND);
    AUTO_FREE char *advice =
        still->needed_ns != NEVER
            ? xasprintf("it is a hang once nothing has changed for %s, in one run or over several "
                        "snapshots",
                        needed)
        : still->excuse == EXCUSE_REPEATS
            ? xstrdup("stacks cannot tell, so see whether the job's output grows")
            : xstrdup("stacks cannot tell, so see whether the job's output grows, or ask the GPU");
    if (!still->slowest)
        return xstrdup(advice);
    AUTO_FREE char *who = rank_set_phrase(&still->slowest->ranks);
    return xasprintf("%s %s; %s", who, reason_for_patience(still), advice);
}

static char *next_for_ranks(const struct standstill *still, const struct world *world)
{
    if (!world->ranks)
        return xstrdup("others may be at work, and the launcher does not say how many there are");
    AUTO_FREE char *who = rank_set_phrase(&still->unsampled);
    return xasprintf("%s may be at work, or dead: only all of %zu ranks can show whether the job "
                     "hangs, so sample every host",
                     who, world->ranks);
}

static char *next_phrase(const struct standstill *still, const struct world *world)
{
    switch (still->obstacle) {
    case OBSTACLE_UNSAMPLED:
        return next_for_ranks(still, world);
    case OBSTACLE_MIXED_LAUNCHES:
        return xstrdup("several launches cannot be told apart: sample one, with -p and --children");
    case OBSTACLE_SUSPENDED:
        return xstrdup("the job is suspended: sample it once it has been resumed");
    case OBSTACLE_NOBODY_WAITS:
        return xstrdup("no rank waits for another: --show waits says what they wait for");
    case OBSTACLE_FEW_SHOTS:
        if (still->until_ns - still->since_ns >= still->needed_ns)
            return xstrdup("too few shots have shown where the ranks are: take more");
        return next_for_time(still);
    default:
        return next_for_time(still);
    }
}

char *progress_next(const struct progress *progress, const struct world *world)
{
    if (progress->state == PROGRESS_HUNG || progress->moving.count || progress->ended ||
        world->superseded)
        return NULL;
    char *text = NULL;
    add_sentence(&text, next_phrase(&progress->now, world));
    return text;
}

static char *tell_doubt(const struct progress *progress, const struct world *world, const char *job)
{
    if (progress->ended || world->superseded)
        return xasprintf("%s has ended, and was not seen to hang.", job);
    const struct standstill *still = &progress->now;
    char *text = xasprintf("Cannot tell yet whether %s hangs.", job);
    if (still->classes.count && still->until_ns > still->since_ns) {
        AUTO_FREE char *length = length_text(still);
        add_sentence(&text, xasprintf("no change was seen for %s", length));
    }
    add_sentence(&text, classes_phrase(still, false));
    add_sentence(&text, finalize_phrase(still));
    return text;
}

char *progress_text(const struct progress *progress, const struct world *world)
{
    AUTO_FREE char *job = job_text(world);
    switch (progress->state) {
    case PROGRESS_HUNG:
        return tell_hang(&progress->now, job);
    case PROGRESS_WAS_HUNG:
        return tell_past_hang(progress, world, job);
    case PROGRESS_MADE:
        return tell_progress(progress, world, job);
    default:
        return tell_doubt(progress, world, job);
    }
}
