#include "cli/launch/launch.h"

#include "cli/launch/channel.h"
#include "cli/launch/relay.h"
#include "cli/terminal/message.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

struct start {
    const struct launch *launch;
    int report; /* a pipe to main: the command's pid, then errno unless execve closes it */
};

static void block_all_signals(sigset_t *old)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, old);
}

void launch_init(struct launch *launch, char *const command[])
{
    *launch = (struct launch){.command = command, .launcher = getpid()};
    prctl(PR_GET_PDEATHSIG, &launch->parent_death_signal);
    block_all_signals(&launch->mask);
    /* With SIGCHLD ignored, the kernel would throw the command's status away. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &launch->on_child);
}

static struct error *execution_error(const char *name, int number)
{
    if (number == ENOENT)
        return error_create(ERROR_FAILED, "%s: command not found; check its name, or give its path",
                            name);
    return error_create(ERROR_FAILED, "cannot run %s: %s; it must be an executable file", name,
                        strerror(number));
}

void launch_execute(const struct launch *launch, int report)
{
    sigaction(SIGCHLD, &launch->on_child, NULL);
    sigprocmask(SIG_SETMASK, &launch->mask, NULL);
    execvp(launch->command[0], launch->command);
    int number = errno;
    if (report < 0 || write(report, &number, sizeof number) < 0)
        message_error(execution_error(launch->command[0], number));
    _exit(number == ENOENT ? 127 : 126);
}

static void pass_barrier(const struct launch *launch)
{
    close(launch->barrier[1]);
    char byte;
    TEMP_FAILURE_RETRY(read(launch->barrier[0], &byte, 1));
    close(launch->barrier[0]);
}

static _Noreturn void become_command(const struct start *start)
{
    const struct launch *launch = start->launch;
    channel_send(launch->channel, &(struct packet){.type = PACKET_RELAY, .value = getppid()});
    struct packet packet = {.type = PACKET_STARTED, .value = getpid()};
    if (!channel_send(launch->channel, &packet))
        _exit(1);
    pass_barrier(launch);
    /* No SIGPIPE if main has died: this process has a reading end too. */
    bool told = write(start->report, &packet.value, sizeof packet.value) > 0;
    launch_execute(launch, told ? start->report : -1);
}

static _Noreturn void become_relay(const struct start *start)
{
    const struct launch *launch = start->launch;
    close(launch->control);
    pid_t command = fork();
    if (command == 0)
        become_command(start);
    if (command < 0)
        _exit(1);
    relay_rename(launch->command);
    int kept[] = {launch->channel, launch->barrier[0], launch->barrier[1]};
    descriptors_release_all(kept, ARRAY_LENGTH(kept));
    /* Those that came before the fork never reached the command, so the launcher must send them. */
    int signals = signal_queue_open();
    for (struct signal_info signal; signal_queue_read(signals, &signal);)
        continue;
    cleanup_close(&signals);
    /* So that its first packet follows the command's. */
    pass_barrier(launch);
    relay_run(launch, launch->channel, command);
}

/* In the capture process, which then closes the rest of its descriptors, in no set order. */
static void fork_relay(void *argument)
{
    const struct start *start = argument;
    if (fork() == 0)
        become_relay(start);
    descriptors_release_inherited(NULL, 0);
}

static bool read_number(int fd, int *number)
{
    return TEMP_FAILURE_RETRY(read(fd, number, sizeof *number)) == sizeof *number;
}

struct error *launch_start(const struct launch *launch, const descriptor_list *kept,
                           struct capture_process **capture, pid_t *pid)
{
    const char *name = launch->command[0];
    int report[2];
    if (pipe2(report, O_CLOEXEC))
        return error_from_errno(errno, "cannot sample %s", name);
    AUTO_CLOSE int reading = report[0];
    if (descriptors_include(kept, STDOUT_FILENO))
        channel_send(launch->channel, &(struct packet){.type = PACKET_KEEPS_STDOUT});
    block_all_signals(NULL);
    struct error *error =
        capture_process_create(fork_relay, &(struct start){launch, report[1]}, capture);
    close(report[1]);
    if (error)
        return error;
    descriptors_release_inherited(kept->items, kept->count);
    close(launch->channel);
    close(launch->barrier[0]);
    close(launch->barrier[1]);

    int number;
    if (!read_number(reading, pid))
        return error_create(ERROR_FAILED, "cannot start a process for %s (see ulimit -u)", name);
    return read_number(reading, &number) ? execution_error(name, number) : NULL;
}
