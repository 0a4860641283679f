#include "cli/launch/launcher.h"

#include "base/clock.h"
#include "cli/launch/close_watch.h"
#include "cli/launch/descriptors.h"
#include "cli/launch/forwarder.h"
#include "cli/launch/relay.h"
#include "cli/status.h"
#include "cli/terminal/message.h"
#include "sampler/proc/files.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* How long the report may take before a repeated SIGINT or SIGTERM gives up on it. */
#define FORCED_EXIT_DELAY SECOND

struct launcher {
    const struct launch *launch;
    struct launch_processes processes;
    int signals;
    struct forwarder forwarder;
    struct close_watch watch;
    descriptor_list locked;
    int64_t asked_ns; /* when the PACKET_SYNC that is unanswered was sent; or 0 */
    int64_t interrupted_ns, ended_ns;
    int stop_signal; /* that has stopped the command, and is yet to stop the launcher; or 0 */
    int command_status, main_status;
};

static void tell_main(const struct launcher *launcher, enum packet_type type, int value)
{
    /* One that is stopped reads nothing, and must not hold up the launcher. */
    struct pollfd room = {launcher->processes.control, POLLOUT, 0};
    if (poll(&room, 1, 0) > 0)
        channel_send(room.fd, &(struct packet){.type = type, .value = value});
}

static void tell_relay(const struct launcher *launcher, enum packet_type type)
{
    channel_send(launcher->processes.channel, &(struct packet){.type = type});
}

/* Only then, since SIGCONT discards a pending SIGTSTP. */
static void continue_if_stopped(pid_t pid)
{
    struct proc_stat stat;
    if (pid && proc_read_stat(pid, pid, &stat) && stat.state == 'T')
        kill(pid, SIGCONT);
}

/* A SIGSTOP to the group stops them too, and the SIGCONT may have come to the launcher alone. */
static void continue_helpers(const struct launcher *launcher)
{
    continue_if_stopped(launcher->processes.main);
    continue_if_stopped(launcher->processes.relay);
}

static void stop_self(int number)
{
    struct sigaction old;
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    bool changed = sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, &old) == 0;
    kill(getpid(), number);
    sigprocmask(SIG_UNBLOCK, &one, NULL);
    sigprocmask(SIG_BLOCK, &one, NULL);
    if (changed && old.sa_handler != SIG_DFL)
        sigaction(number, &old, NULL);
}

static void on_interrupt(struct launcher *launcher, int number)
{
    int64_t now_ns = clock_now();
    if (!launcher->interrupted_ns)
        launcher->interrupted_ns = now_ns;
    tell_main(launcher, PACKET_FINISH, number);
    /* The way out when an output blocks for ever. */
    if (launcher->processes.main && launcher->ended_ns &&
        now_ns - launcher->ended_ns > FORCED_EXIT_DELAY &&
        now_ns - launcher->interrupted_ns > FORCED_EXIT_DELAY)
        kill(launcher->processes.main, SIGKILL);
}

static bool is_ignored(int number)
{
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

static void on_signal(struct launcher *launcher, const struct signal_info *signal)
{
    int number = signal->number;
    bool from_child = number == SIGCHLD && signal->code > 0;
    bool from_relay = launcher->processes.relay && signal->sender == launcher->processes.relay;
    if (from_child || from_relay || signal->sender == launcher->launch->launcher)
        return;
    if ((number == SIGINT || number == SIGTERM) && !is_ignored(number))
        on_interrupt(launcher, number);
    if (!launcher->ended_ns)
        forwarder_launcher_got(&launcher->forwarder, signal);
    else if (is_job_control_stop(number) && !is_ignored(number))
        stop_self(number);
    else if (number == SIGCONT)
        continue_helpers(launcher);
}

static void take_signals(struct launcher *launcher)
{
    for (struct signal_info signal; signal_queue_read(launcher->signals, &signal);)
        on_signal(launcher, &signal);
}

static void on_command_status(struct launcher *launcher, int status)
{
    if (launcher->ended_ns)
        return;
    launcher->stop_signal = WIFSTOPPED(status) ? WSTOPSIG(status) : 0;
    tell_main(launcher, is_job_control_stop(launcher->stop_signal) ? PACKET_SUSPEND : PACKET_RESUME,
              0);
    if (WIFSTOPPED(status) || WIFCONTINUED(status))
        return;
    launcher->command_status = status;
    launcher->ended_ns = clock_now();
    close_watch_deinit(&launcher->watch);
    VECTOR_FOR_EACH (fd, &launcher->locked)
        if (*fd != STDERR_FILENO)
            descriptor_release(*fd);
    continue_helpers(launcher);
}

static void release_standard_descriptor(struct launcher *launcher, int fd)
{
    if (descriptors_include(&launcher->locked, fd))
        return;
    close_watch_remove(&launcher->watch, fd);
    descriptor_release(fd);
}

static void on_main_end(struct launcher *launcher, int status)
{
    launcher->main_status = status;
    launcher->processes.main = 0;
    close(launcher->processes.control);
    launcher->processes.control = -1;
    if (WIFSIGNALED(status))
        message("the sampler died (%s), and its outputs are unfinished; %s is unaffected",
                strsignal(WTERMSIG(status)), launcher->launch->command[0]);
    release_standard_descriptor(launcher, STDOUT_FILENO);
    release_standard_descriptor(launcher, STDERR_FILENO);
}

/* As a subreaper, it also gets the command's orphans. */
static void reap_children(struct launcher *launcher)
{
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED)) > 0;) {
        bool ended = WIFEXITED(status) || WIFSIGNALED(status);
        if (pid == launcher->processes.command)
            on_command_status(launcher, status);
        else if (pid == launcher->processes.main && ended)
            on_main_end(launcher, status);
    }
}

/* The command is the launcher's own child now, but its signals still need a second receiver. */
static void replace_relay(struct launcher *launcher)
{
    struct launch_processes *processes = &launcher->processes;
    close(processes->channel);
    processes->channel = -1;
    processes->relay = 0;
    launcher->asked_ns = 0;
    int ends[2];
    if (launcher->ended_ns || !channel_create(ends))
        return;
    pid_t pid = fork();
    if (pid == 0) {
        relay_rename(launcher->launch->command);
        descriptors_release_all(&ends[1], 1);
        relay_run(launcher->launch, ends[1], 0);
    }
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return;
    }
    processes->relay = pid;
    processes->channel = ends[0];
}

static void take_packets(struct launcher *launcher)
{
    while (launcher->processes.relay) {
        struct packet packet;
        enum receipt receipt = channel_receive(launcher->processes.channel, &packet);
        if (receipt == RECEIPT_END)
            replace_relay(launcher);
        if (receipt != RECEIPT_PACKET)
            return;
        take_signals(launcher);
        if (packet.type == PACKET_STATUS) {
            on_command_status(launcher, packet.value);
        } else if (packet.type == PACKET_SYNCED) {
            launcher->forwarder.synced_ns = launcher->asked_ns;
            launcher->asked_ns = 0;
        } else if (!launcher->ended_ns) {
            forwarder_relay_got(&launcher->forwarder, &packet.signal);
        }
    }
}

static void forward_signals(struct launcher *launcher)
{
    struct forwarder *forwarder = &launcher->forwarder;
    int64_t now_ns = clock_now();
    if (!launcher->processes.relay)
        forwarder->synced_ns = now_ns;
    bool held_continue = forwarder_holds(forwarder, SIGCONT);
    forwarder_flush(forwarder);
    if (held_continue && !forwarder_holds(forwarder, SIGCONT))
        launcher->stop_signal = 0;
    if (launcher->processes.relay && !launcher->asked_ns &&
        forwarder_sync_deadline(forwarder) <= now_ns) {
        launcher->asked_ns = now_ns;
        tell_relay(launcher, PACKET_SYNC);
    }
}

/* Not while it holds a signal, which may be the one that continues the command. */
static void mirror_stop(struct launcher *launcher)
{
    if (!launcher->stop_signal || forwarder_sync_deadline(&launcher->forwarder) != INT64_MAX)
        return;
    tell_relay(launcher, PACKET_STOPPING);
    stop_self(launcher->stop_signal);
    launcher->stop_signal = 0;
    tell_relay(launcher, PACKET_RUNNING);
}

static void release_closed(struct launcher *launcher)
{
    for (int fd; (fd = close_watch_take(&launcher->watch)) >= 0;) {
        tell_main(launcher, PACKET_CLOSED, fd);
        descriptor_release(fd);
        VECTOR_FOR_EACH (locked, &launcher->locked)
            if (*locked == fd)
                *locked = launcher->locked.items[--launcher->locked.count];
    }
}

static int64_t earlier(int64_t one_ns, int64_t other_ns)
{
    return one_ns < other_ns ? one_ns : other_ns;
}

/* A relay that leaves PACKET_SYNC unanswered may be stopped. */
static int64_t relay_deadline(const struct launcher *launcher)
{
    return launcher->asked_ns ? launcher->asked_ns + PAIRING_WINDOW
                              : forwarder_sync_deadline(&launcher->forwarder);
}

static void await_event(struct launcher *launcher)
{
    int64_t until_ns = INT64_MAX, now_ns = clock_now();
    if (!launcher->ended_ns) {
        int64_t relay_ns = relay_deadline(launcher);
        if (launcher->asked_ns && relay_ns <= now_ns) {
            continue_helpers(launcher);
            relay_ns = now_ns + PAIRING_WINDOW;
        }
        until_ns = earlier(earlier(relay_ns, close_watch_deadline(&launcher->watch)),
                           forwarder_flush_deadline(&launcher->forwarder));
    }
    struct timespec left = clock_timespec(until_ns > now_ns ? until_ns - now_ns : 0);
    struct pollfd sources[] = {{launcher->signals, POLLIN, 0},
                               {launcher->processes.channel, POLLIN, 0}};
    ppoll(sources, ARRAY_LENGTH(sources), until_ns == INT64_MAX ? NULL : &left, NULL);
}

/* Main keeps stderr for its messages and perhaps stdout for its report, and must be told. */
static void release_descriptors(struct launcher *launcher)
{
    descriptors_list_locked(&launcher->locked);
    descriptor_list kept = {0};
    VECTOR_PUSH(&kept, STDERR_FILENO);
    VECTOR_FOR_EACH (fd, &launcher->locked)
        close_watch_add(&launcher->watch, *fd, false);
    if (descriptor_is_stream(STDERR_FILENO))
        close_watch_add(&launcher->watch, STDERR_FILENO, false);
    /* `sh -c 'exec app >log'` is no reason to do without the report. */
    if (launcher->processes.main_keeps_stdout && descriptor_is_stream(STDOUT_FILENO))
        close_watch_add(&launcher->watch, STDOUT_FILENO, true);
    VECTOR_FOR_EACH (watched, &launcher->watch.descriptors)
        VECTOR_PUSH(&kept, watched->fd);
    descriptors_release_inherited(kept.items, kept.count);
    VECTOR_DEINIT(&kept);
    close(launcher->launch->barrier[1]);
}

static int exit_status(const struct launcher *launcher)
{
    int command = launcher->command_status;
    if (command)
        return WIFSIGNALED(command) ? -WTERMSIG(command) : WEXITSTATUS(command);
    int main = WIFEXITED(launcher->main_status) ? WEXITSTATUS(launcher->main_status) : 0;
    return main == STATUS_THRESHOLD || main == STATUS_HANG ? main : 0;
}

int launcher_run(const struct launch *launch, const struct launch_processes *processes)
{
    struct launcher launcher = {
        .launch = launch, .processes = *processes, .signals = signal_queue_open()};
    forwarder_init(&launcher.forwarder, processes->command);
    close_watch_init(&launcher.watch, processes->command);
    release_descriptors(&launcher);

    while (!launcher.ended_ns || launcher.processes.main) {
        await_event(&launcher);
        take_packets(&launcher);
        take_signals(&launcher);
        reap_children(&launcher);
        if (launcher.ended_ns)
            continue;
        forward_signals(&launcher);
        release_closed(&launcher);
        mirror_stop(&launcher);
    }

    /* Through the relay's, the command's times and peak memory count as this process's. */
    if (launcher.processes.relay) {
        close(launcher.processes.channel);
        TEMP_FAILURE_RETRY(waitpid(launcher.processes.relay, NULL, 0));
    }
    forwarder_deinit(&launcher.forwarder);
    VECTOR_DEINIT(&launcher.locked);
    return exit_status(&launcher);
}
