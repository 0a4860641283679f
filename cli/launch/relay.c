#include "cli/launch/relay.h"

#include "cli/launch/channel.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define RELAY_NAME "signal-relay"
#define CONTINUED_STATUS 0xffff
#define WAKE_PERIOD_MS 10

struct relay {
    int channel, signals;
    pid_t launcher, command;
    bool command_stopped, command_ended, launcher_stopping;
};

void relay_rename(char *const command[])
{
    prctl(PR_SET_NAME, RELAY_NAME);
    char *start = program_invocation_name;
    size_t room = (size_t)(command[0] - start);
    memset(start, 0, room);
    if (room >= sizeof RELAY_NAME)
        memcpy(start, RELAY_NAME, sizeof RELAY_NAME);
}

static void report_signals(const struct relay *relay)
{
    struct packet packet = {.type = PACKET_SIGNAL};
    while (signal_queue_read(relay->signals, &packet.signal))
        if (packet.signal.sender != relay->launcher &&
            (packet.signal.number != SIGCHLD || packet.signal.code <= 0))
            channel_send(relay->channel, &packet);
}

static bool take_change(pid_t command, int options, siginfo_t *info)
{
    info->si_pid = 0;
    return waitid(P_PID, (id_t)command, info, options | WNOHANG) == 0 && info->si_pid;
}

/* The command stays a zombie until the launcher is done, so that its pid means no other. */
static void report_status(struct relay *relay)
{
    if (!relay->command || relay->command_ended)
        return;
    siginfo_t info;
    int status;
    if (take_change(relay->command, WEXITED | WNOWAIT, &info)) {
        relay->command_ended = true;
        status = info.si_code == CLD_EXITED ? W_EXITCODE(info.si_status, 0)
                                            : W_EXITCODE(0, info.si_status);
    } else if (take_change(relay->command, WSTOPPED | WCONTINUED, &info)) {
        status = info.si_code == CLD_CONTINUED ? CONTINUED_STATUS : W_STOPCODE(info.si_status);
    } else {
        return;
    }
    relay->command_stopped = WIFSTOPPED(status);
    channel_send(relay->channel, &(struct packet){.type = PACKET_STATUS, .value = status});
}

/* False once the launcher has gone. */
static bool serve(struct relay *relay)
{
    /* Again and again, since a SIGCONT that comes just before the launcher stops does nothing. */
    bool must_wake = relay->launcher_stopping && relay->command && !relay->command_stopped;
    struct pollfd sources[] = {{relay->channel, POLLIN, 0}, {relay->signals, POLLIN, 0}};
    if (poll(sources, 2, must_wake ? WAKE_PERIOD_MS : -1) == 0)
        kill(relay->launcher, SIGCONT);

    struct packet packet;
    enum receipt receipt = channel_receive(relay->channel, &packet);
    report_signals(relay);
    report_status(relay);
    if (receipt == RECEIPT_PACKET && packet.type == PACKET_SYNC)
        channel_send(relay->channel, &(struct packet){.type = PACKET_SYNCED});
    else if (receipt == RECEIPT_PACKET)
        relay->launcher_stopping = packet.type == PACKET_STOPPING;
    return receipt != RECEIPT_END;
}

void relay_run(const struct launch *launch, int channel, pid_t command)
{
    struct relay relay = {.channel = channel,
                          .signals = signal_queue_open(),
                          .launcher = launch->launcher,
                          .command = command};
    report_status(&relay);
    while (serve(&relay))
        continue;
    /* The caller has arranged that the command cannot outlive it. */
    if (command && launch->parent_death_signal == SIGKILL)
        kill(command, SIGKILL);

    /* Blocked, real-time signals would pile up against the user's limit. */
    for (int number = 1; number < NSIG; number++)
        if (number != SIGCHLD)
            signal(number, SIG_IGN);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (command)
        TEMP_FAILURE_RETRY(waitpid(command, NULL, 0));
    _exit(0);
}
