#include "sampler/capture_process.h"

#include "base/memory.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

struct capture_process {
    pid_t pid;
    int socket;
};

static _Noreturn void serve(int socket)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setsid();
    dup2(socket, 0);
    syscall(SYS_close_range, 1, ~0U, 0);
    char byte;
    while (read(0, &byte, 1) > 0)
        continue;
    _exit(0);
}

struct error *capture_process_create(void (*prologue)(void *), void *argument,
                                     struct capture_process **process)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair))
        return error_from_errno(errno, "cannot start the capture process");
    AUTO_CLOSE int theirs = pair[1];
    pid_t pid = fork();
    if (pid < 0) {
        cleanup_close(&pair[0]);
        return error_from_errno(errno, "cannot start the capture process (see ulimit -u)");
    }
    if (pid == 0) {
        close(pair[0]);
        if (prologue)
            prologue(argument);
        serve(theirs);
    }
    *process = NEW(struct capture_process);
    **process = (struct capture_process){pid, pair[0]};
    return NULL;
}

void capture_process_destroy(struct capture_process *process)
{
    if (!process)
        return;
    close(process->socket);
    TEMP_FAILURE_RETRY(waitpid(process->pid, NULL, 0));
    free(process);
}
