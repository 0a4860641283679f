/*
 * Does what a preloaded library could get wrong, and checks each result. Then prints "checked",
 * and spins on a pipe, a raw eventfd and its input until that has a line.
 */
#include "tests/targets/target.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>

static void make_and_close(void)
{
    int fd = dup(STDERR_FILENO);
    if (fd < 0 || close(fd))
        _exit(99);
}

static void on_alarm(int signal)
{
    (void)signal;
    make_and_close();
}

static void *churn(void *unused)
{
    for (int i = 0; i < 2000; i++)
        make_and_close();
    return unused;
}

static void await_success(pid_t child)
{
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void keep_errno_and_modes(void)
{
    struct stat status;
    CHECK(open("/no/such/file", O_RDONLY) == -1 && errno == ENOENT);
    errno = EDOM;
    int fd = open("made", O_CREAT | O_WRONLY, 0400);
    CHECK(fd >= 0 && errno == EDOM && !fstat(fd, &status) && (status.st_mode & 0777) == 0400);
    CHECK(fcntl(fd, F_DUPFD, 100) == 100 && close(100) == 0 && close(fd) == 0 && errno == EDOM);
    CHECK(unlink("made") == 0 && close(fd) == -1 && errno == EBADF);
}

static void survive_threads_and_signals(void)
{
    signal(SIGALRM, on_alarm);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    pthread_t thread = start_thread(churn, NULL);
    pid_t child = fork();
    churn(NULL);
    if (!child)
        _exit(0);
    pthread_join(thread, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    await_success(child);
}

static void survive_a_short_stack(void)
{
    static ucontext_t fibre, home;
    char *stack = mmap(NULL, 1 << 17, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mprotect(stack + (1 << 16), 1 << 16, PROT_NONE) == 0 && getcontext(&fibre) == 0);
    fibre.uc_stack = (stack_t){.ss_sp = stack, .ss_size = 1 << 16};
    fibre.uc_link = &home;
    makecontext(&fibre, make_and_close, 0);
    CHECK(swapcontext(&home, &fibre) == 0);
}

/* The filter is in force both before and after an exec. */
static void survive_a_filter(void)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    pid_t child = fork();
    if (!child) {
        CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
              !syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &(struct sock_fprog){4, code}));
        make_and_close();
        execlp("cat", "cat", "/dev/null", NULL);
        _exit(1);
    }
    await_success(child);
}

static FRAME void make_pipe(int ends[2])
{
    CHECK(pipe2(ends, O_CLOEXEC) == 0);
}

static FRAME void replace_in_vfork_child(int fd)
{
    pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
    if (!child)
        _exit(dup2(STDERR_FILENO, fd) != fd); /* NOLINT(clang-analyzer-unix.Vfork) */
    await_success(child);
}

int main(void)
{
    for (int fd = STDERR_FILENO + 1; fd < 2000; fd++)
        close(fd);
    keep_errno_and_modes();
    survive_threads_and_signals();
    survive_a_short_stack();
    survive_a_filter();
    int ends[2];
    make_pipe(ends);
    replace_in_vfork_child(ends[0]);
    close(eventfd(0, 0));
    int raw = (int)syscall(SYS_eventfd2, 0, 0);
    puts("checked");
    fflush(stdout);
    struct pollfd entries[] = {{STDIN_FILENO, POLLIN, 0}, {ends[0], POLLIN, 0}, {raw, POLLIN, 0}};
    while (poll(entries, 3, 0) <= 0)
        continue;
    keep_errno_and_modes();
    puts("done");
    return 0;
}
