#include "cli/signals/relay.h"

#include "base/clock.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Slurm and systemd signal a job's processes one by one. */
#define STRAGGLE (50 * MILLISECOND)

static bool reached_witness(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    struct timespec patience = clock_timespec(STRAGGLE);
    return TEMP_FAILURE_RETRY(sigtimedwait(&set, NULL, &patience)) == number;
}

/* Runs with every signal blocked, until stackshot's end closes the pipes. */
static _Noreturn void witness(int signals, int introduction)
{
    /* Under stackshot's name, a signal sent by that name would seem to be the group's. */
    prctl(PR_SET_NAME, "signal-relay");
    pid_t command;
    if (read(introduction, &command, sizeof command) != sizeof command)
        _exit(0);
    int number;
    while (read(signals, &number, sizeof number) == sizeof number)
        if (!reached_witness(number) || getpgid(command) != getpgrp())
            kill(command, number);
    _exit(0);
}

void relay_init(struct relay *relay)
{
    int signals[2] = {-1, -1}, introduction[2] = {-1, -1};
    bool piped = pipe2(signals, O_CLOEXEC) == 0 && pipe2(introduction, O_CLOEXEC) == 0;
    sigset_t all, old;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &old);
    *relay = (struct relay){
        .witness = piped ? fork() : -1, .signals = signals[1], .introduction = introduction[1]};
    if (relay->witness == 0) {
        close(signals[1]);
        close(introduction[1]);
        witness(signals[0], introduction[0]);
    }
    sigprocmask(SIG_SETMASK, &old, NULL);
    cleanup_close(&signals[0]);
    cleanup_close(&introduction[0]);
    if (piped)
        fcntl(relay->signals, F_SETFL, O_NONBLOCK);
}

void relay_deinit(struct relay *relay)
{
    cleanup_close(&relay->signals);
    cleanup_close(&relay->introduction);
    /* Its pid is safe to use only while it is a child that nobody has waited for. */
    if (relay->witness > 0 && waitpid(relay->witness, NULL, WNOHANG) == 0) {
        kill(relay->witness, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(relay->witness, NULL, 0));
    }
}

void relay_introduce(struct relay *relay, pid_t command)
{
    relay->command = command;
    if (relay->witness > 0 && write(relay->introduction, &command, sizeof command) < 0)
        relay->witness = -1;
}

void relay_signal(const struct relay *relay, int number, int code)
{
    if (relay->witness > 0 && write(relay->signals, &number, sizeof number) == sizeof number)
        return;
    if (relay->command > 0 && code != SI_KERNEL)
        kill(relay->command, number);
}
