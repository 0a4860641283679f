#include "cli/launch/startup.h"

#include "base/memory.h"
#include "cli/launch/channel.h"
#include "cli/launch/launcher.h"
#include "cli/terminal/message.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

/* Those that end stackshot before the command has started: a FIFO or a baseline can take long. */
static sigset_t aborting_signals(const struct launch *launch)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < ARRAY_LENGTH(numbers); i++) {
        struct sigaction action;
        sigaction(numbers[i], NULL, &action);
        if (action.sa_handler != SIG_IGN && !sigismember(&launch->mask, numbers[i]))
            sigaddset(&set, numbers[i]);
    }
    return set;
}

/* The launcher's signals stay pending, for whichever process becomes the command. */
static enum receipt await_packet(const struct launch *launch, pid_t main, int channel,
                                 struct packet *packet)
{
    sigset_t aborting = aborting_signals(launch), pending;
    AUTO_CLOSE int signals = signalfd(-1, &aborting, SFD_CLOEXEC);
    struct pollfd sources[] = {{channel, POLLIN, 0}, {signals, POLLIN, 0}};
    enum receipt receipt;
    while ((receipt = channel_receive(channel, packet)) == RECEIPT_NONE) {
        if (poll(sources, 2, -1) <= 0 || !sources[1].revents)
            continue;
        sources[1].fd = -1;
        sigpending(&pending);
        for (int number = 1; number < NSIG; number++)
            if (sigismember(&aborting, number) == 1 && sigismember(&pending, number) == 1)
                kill(main, number);
    }
    return receipt;
}

static _Noreturn void run_unsampled(const struct launch *launch)
{
    prctl(PR_SET_CHILD_SUBREAPER, 0);
    sigset_t aborting = aborting_signals(launch);
    sigprocmask(SIG_UNBLOCK, &aborting, NULL);
    message("%s runs without being sampled", launch->command[0]);
    launch_execute(launch, -1);
}

static int become_launcher(const struct launch *launch, struct launch_processes *processes)
{
    struct packet packet;
    enum receipt receipt;
    while ((receipt = await_packet(launch, processes->main, processes->channel, &packet)) ==
               RECEIPT_PACKET &&
           packet.type != PACKET_REFUSED) {
        if (packet.type == PACKET_KEEPS_STDOUT) {
            processes->main_keeps_stdout = true;
        } else if (packet.type == PACKET_RELAY) {
            processes->relay = packet.value;
        } else if (packet.type == PACKET_STARTED) {
            processes->command = packet.value;
            return launcher_run(launch, processes);
        }
    }
    TEMP_FAILURE_RETRY(waitpid(processes->main, NULL, 0));
    if (receipt == RECEIPT_END)
        run_unsampled(launch);
    return packet.value;
}

bool launch_fork(struct launch *launch, char *const command[], int *status)
{
    launch_init(launch, command);
    /* If the relay is killed, the command becomes this process's child. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    int control[2], channel[2];
    pid_t main = -1;
    if (channel_create(control) && channel_create(channel) && !pipe2(launch->barrier, O_CLOEXEC))
        main = fork();
    if (main < 0) {
        message_error(error_from_errno(errno, "cannot start the sampler (see ulimit -u and -n)"));
        run_unsampled(launch);
    }
    int mine = main == 0;
    close(control[!mine]);
    close(channel[!mine]);
    if (main) {
        close(launch->barrier[0]);
        *status = become_launcher(launch, &(struct launch_processes){.main = main,
                                                                     .control = control[mine],
                                                                     .channel = channel[mine]});
        return true;
    }
    launch->control = control[mine];
    launch->channel = channel[mine];
    sigset_t aborting = aborting_signals(launch);
    sigprocmask(SIG_UNBLOCK, &aborting, NULL);
    return false;
}

void launch_refuse(const struct launch *launch, int status)
{
    channel_send(launch->channel, &(struct packet){.type = PACKET_REFUSED, .value = status});
}
