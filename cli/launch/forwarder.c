#include "cli/launch/forwarder.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define RETRY_PERIOD (10 * MILLISECOND)
#define FIRST_QUEUED_SIGNAL 32 /* the kernel merges pending signals of each number below it */

struct unpaired_signal {
    struct signal_info info; /* its number is 0 once it has been dealt with */
    int64_t time_ns;
};

static void add(struct unpaired_signals *list, const struct signal_info *signal)
{
    if (list->first > list->all.count / 2) {
        list->all.count -= list->first;
        memmove(list->all.items, list->all.items + list->first,
                list->all.count * sizeof *list->all.items);
        list->first = 0;
    }
    VECTOR_PUSH(&list->all, (struct unpaired_signal){*signal, clock_now()});
    list->counts[signal->number]++;
}

static struct unpaired_signal *oldest(const struct unpaired_signals *list)
{
    return list->first < list->all.count ? &list->all.items[list->first] : NULL;
}

static void drop(struct unpaired_signals *list, struct unpaired_signal *signal)
{
    list->counts[signal->info.number]--;
    signal->info.number = 0;
    while (oldest(list) && !oldest(list)->info.number)
        list->first++;
}

/*
 * Drops the first that came after `since_ns`, and all that the kernel could have merged with it.
 * Returns the index that follows the last of them, or 0 if there was none.
 */
static size_t drop_matching(struct unpaired_signals *list, const struct signal_info *signal,
                            int64_t since_ns)
{
    bool queued = signal->number >= FIRST_QUEUED_SIGNAL;
    size_t end = 0;
    for (size_t i = list->first; i < list->all.count && list->counts[signal->number]; i++) {
        struct unpaired_signal *other = &list->all.items[i];
        if (other->info.number != signal->number || other->time_ns <= since_ns ||
            (queued && (other->info.code != signal->code || other->info.value != signal->value)))
            continue;
        drop(list, other);
        end = i + 1;
        if (queued)
            break;
    }
    return end;
}

void forwarder_init(struct forwarder *forwarder, pid_t command)
{
    *forwarder = (struct forwarder){.command = command};
}

void forwarder_deinit(struct forwarder *forwarder)
{
    VECTOR_DEINIT(&forwarder->launchers.all);
    VECTOR_DEINIT(&forwarder->relays.all);
}

static bool undoes(int number, int other)
{
    return number == SIGCONT ? is_job_control_stop(other)
                             : is_job_control_stop(number) && other == SIGCONT;
}

/* The launcher's signals below the index `end` came before this one. */
static void on_pair(struct forwarder *forwarder, int number, size_t end)
{
    /* An earlier stop or SIGCONT must not overtake the one that the command has just had. */
    struct unpaired_signals *list = &forwarder->launchers;
    bool job_control = number == SIGCONT || is_job_control_stop(number);
    for (size_t i = list->first; job_control && i < end; i++)
        if (undoes(number, list->all.items[i].info.number))
            drop(list, &list->all.items[i]);
    /* In the launcher's place, a command's call to lead a group would have left it in this one. */
    if (getpgrp() == getpid() && getpgid(forwarder->command) == forwarder->command)
        killpg(forwarder->command, number);
}

void forwarder_launcher_got(struct forwarder *forwarder, const struct signal_info *signal)
{
    if (drop_matching(&forwarder->relays, signal, 0))
        on_pair(forwarder, signal->number, forwarder->launchers.all.count);
    else
        add(&forwarder->launchers, signal);
}

void forwarder_relay_got(struct forwarder *forwarder, const struct signal_info *signal)
{
    /* A group's members get a signal at one time, so the newest are the likeliest partners. */
    size_t end = drop_matching(&forwarder->launchers, signal, forwarder->synced_ns);
    end = end ? end : drop_matching(&forwarder->launchers, signal, 0);
    if (end)
        on_pair(forwarder, signal->number, end);
    else
        add(&forwarder->relays, signal);
}

/* False if the receiver's queue is full. */
static bool send_signal(pid_t pid, const struct signal_info *signal)
{
    if (signal->code != SI_QUEUE) {
        kill(pid, signal->number);
        return true;
    }
    siginfo_t info = {.si_signo = signal->number, .si_code = SI_QUEUE};
    info.si_pid = signal->sender;
    info.si_uid = signal->user;
    memcpy(&info.si_value, &signal->value, sizeof info.si_value);
    return syscall(SYS_rt_sigqueueinfo, pid, signal->number, &info) == 0 || errno != EAGAIN;
}

void forwarder_flush(struct forwarder *forwarder)
{
    int64_t now_ns = clock_now();
    forwarder->retry_ns = 0;
    struct unpaired_signal *signal;
    while ((signal = oldest(&forwarder->launchers)) &&
           signal->time_ns + PAIRING_WINDOW <= forwarder->synced_ns) {
        if (!send_signal(forwarder->command, &signal->info)) {
            forwarder->retry_ns = now_ns + RETRY_PERIOD;
            break;
        }
        drop(&forwarder->launchers, signal);
    }
    while ((signal = oldest(&forwarder->relays)) && signal->time_ns + PAIRING_WINDOW <= now_ns) {
        /* What the command sends to its parent is meant for the caller. */
        if (signal->info.sender == forwarder->command && getppid() > 1)
            send_signal(getppid(), &signal->info);
        drop(&forwarder->relays, signal);
    }
}

int64_t forwarder_sync_deadline(const struct forwarder *forwarder)
{
    const struct unpaired_signals *list = &forwarder->launchers;
    if (!oldest(list))
        return INT64_MAX;
    if (list->all.items[list->all.count - 1].time_ns > forwarder->synced_ns)
        return 0;
    return forwarder->retry_ns ? forwarder->retry_ns : oldest(list)->time_ns + PAIRING_WINDOW;
}

int64_t forwarder_flush_deadline(const struct forwarder *forwarder)
{
    const struct unpaired_signal *signal = oldest(&forwarder->relays);
    return signal ? signal->time_ns + PAIRING_WINDOW : INT64_MAX;
}

bool forwarder_holds(const struct forwarder *forwarder, int number)
{
    return forwarder->launchers.counts[number];
}
