#include "sampler/capture_process.h"

#include "base/open_descriptors.h"
#include "sampler/schedule/server.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

struct capture_process {
    pid_t pid;
    struct channel channel;
};

/* Those of earlier runs that had a repair to finish, until they can be reaped. */
static VECTOR(pid_t) lingering;

/* The main process's own handler would go on to report, or to wait for a launched command. */
static _Noreturn void exit_for_want_of_memory(void)
{
    _exit(EXIT_FAILURE);
}

static _Noreturn void become_capture_process(int socket, struct shared_control *control,
                                             pid_t main_pid)
{
    /* Whatever is sent to a whole job must not end a repair. A real fault kills even so. */
    for (int number = 1; number < NSIG; number++)
        signal(number, number == SIGCHLD ? SIG_DFL : SIG_IGN);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setsid();
    /* Not stackshot's name, by which `pkill -9` would end it in the middle of a repair. */
    prctl(PR_SET_NAME, "shot-capture");
    memory_on_exhaustion(exit_for_want_of_memory);
    /* A reader of the caller's pipes would otherwise wait for the longest repair. */
    descriptors_release_all(&socket, 1);
    server_run(socket, control, main_pid);
    _exit(EXIT_SUCCESS);
}

static void reap_lingering(void)
{
    size_t kept = 0;
    VECTOR_FOR_EACH (pid, &lingering)
        if (waitpid(*pid, NULL, WNOHANG) == 0)
            lingering.items[kept++] = *pid;
    lingering.count = kept;
}

struct error *capture_process_create(void (*prologue)(void *), void *argument,
                                     struct capture_process **process)
{
    reap_lingering();
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair))
        return error_from_errno(errno, "cannot start the capture process (see ulimit -n)");
    AUTO_CLOSE int theirs = pair[1];
    struct shared_control *control =
        mmap(NULL, sizeof *control, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (control == MAP_FAILED)
        memory_exhausted();
    control->news.shared = true;
    pid_t main_pid = getpid(), pid = fork();
    if (pid == 0) {
        close(pair[0]);
        if (prologue)
            prologue(argument);
        become_capture_process(theirs, control, main_pid);
    }
    int failure = errno;
    *process = NEW(struct capture_process);
    **process = (struct capture_process){pid, {pair[0], .control = control}};
    if (pid > 0)
        return NULL;
    capture_process_destroy(*process);
    *process = NULL;
    return error_from_errno(failure, "cannot start the capture process (see ulimit -u)");
}

void capture_process_destroy(struct capture_process *process)
{
    if (!process)
        return;
    if (process->pid > 0) {
        char last = 0;
        shutdown(process->channel.socket, SHUT_WR);
        TEMP_FAILURE_RETRY(read(process->channel.socket, &last, 1));
        if (last == SERVER_LINGERS)
            VECTOR_PUSH(&lingering, process->pid);
        else
            TEMP_FAILURE_RETRY(waitpid(process->pid, NULL, 0));
    }
    close(process->channel.socket);
    munmap(process->channel.control, sizeof *process->channel.control);
    free(process);
}

struct channel *capture_process_channel(struct capture_process *process)
{
    return &process->channel;
}
