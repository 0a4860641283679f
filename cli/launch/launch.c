#include "cli/launch/launch.h"

#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define NO_STATUS (-1)

struct launch {
    pid_t pid;
    atomic_int status;
};

/* The pipe closes on a successful exec, and carries errno after a failed one. */
static _Noreturn void become(char *const argv[], const struct sigaction *on_child, int report)
{
    sigaction(SIGCHLD, on_child, NULL);
    execvp(argv[0], argv);
    int number = errno;
    _exit(write(report, &number, sizeof number) < 0 ? 126 : 127);
}

struct error *launch_create(char *const argv[], int *failure_status, struct launch **launch)
{
    *failure_status = 126;
    int report[2];
    if (pipe2(report, O_CLOEXEC))
        return error_from_errno(errno, "cannot start %s", argv[0]);
    AUTO_CLOSE int reading = report[0];

    /* With SIGCHLD ignored, the kernel would throw the command's status away. */
    struct sigaction inherited;
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inherited);
    pid_t pid = fork();
    if (pid == 0)
        become(argv, &inherited, report[1]);
    int number = errno;
    close(report[1]);
    if (pid < 0)
        return error_from_errno(number, "cannot start %s", argv[0]);

    if (TEMP_FAILURE_RETRY(read(reading, &number, sizeof number)) == sizeof number) {
        TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
        if (number != ENOENT)
            return error_create(ERROR_FAILED, "cannot run %s: %s; it must be an executable file",
                                argv[0], strerror(number));
        *failure_status = 127;
        return error_create(ERROR_FAILED, "%s: command not found; check its name, or give its path",
                            argv[0]);
    }
    *launch = NEW(struct launch);
    (*launch)->pid = pid;
    (*launch)->status = NO_STATUS;
    return NULL;
}

void launch_destroy(struct launch *launch)
{
    free(launch);
}

pid_t launch_pid(const struct launch *launch)
{
    return launch->pid;
}

int launch_wait(struct launch *launch)
{
    while (launch->status == NO_STATUS) {
        int status;
        if (TEMP_FAILURE_RETRY(waitpid(launch->pid, &status, 0)) < 0)
            return W_EXITCODE(1, 0);
        if (WIFEXITED(status) || WIFSIGNALED(status))
            launch->status = status;
    }
    return launch->status;
}
