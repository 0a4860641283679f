#include "cli/signals/forwarder.h"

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

void forwarder_init(struct forwarder *forwarder)
{
    int signals[2] = {-1, -1}, introduction[2] = {-1, -1};
    bool piped = pipe2(signals, O_CLOEXEC) == 0 && pipe2(introduction, O_CLOEXEC) == 0;
    sigset_t all, old;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &old);
    *forwarder = (struct forwarder){
        .witness = piped ? fork() : -1, .signals = signals[1], .introduction = introduction[1]};
    if (forwarder->witness == 0) {
        close(signals[1]);
        close(introduction[1]);
        witness(signals[0], introduction[0]);
    }
    sigprocmask(SIG_SETMASK, &old, NULL);
    cleanup_close(&signals[0]);
    cleanup_close(&introduction[0]);
    if (piped)
        fcntl(forwarder->signals, F_SETFL, O_NONBLOCK);
}

void forwarder_deinit(struct forwarder *forwarder)
{
    cleanup_close(&forwarder->signals);
    cleanup_close(&forwarder->introduction);
    /* Its pid is safe to use only while it is a child that nobody has waited for. */
    if (forwarder->witness > 0 && waitpid(forwarder->witness, NULL, WNOHANG) == 0) {
        kill(forwarder->witness, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(forwarder->witness, NULL, 0));
    }
}

void forwarder_introduce(struct forwarder *forwarder, pid_t command)
{
    forwarder->command = command;
    if (forwarder->witness > 0 && write(forwarder->introduction, &command, sizeof command) < 0)
        forwarder->witness = -1;
}

void forwarder_signal(const struct forwarder *forwarder, int number, int code)
{
    if (forwarder->witness > 0 &&
        write(forwarder->signals, &number, sizeof number) == sizeof number)
        return;
    if (forwarder->command > 0 && code != SI_KERNEL)
        kill(forwarder->command, number);
}
