#include "sampler/crew/hold.h"

#include "base/clock.h"

#include <elf.h>
#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define RESCUE_SIGNAL SIGCONT
#define NUDGE_SIGNAL                                                            \
    SIGVTALRM /* one that nobody sends to a job, to be passed on to its command \
               */
#define RESCUE_INTERVAL (50 * MILLISECOND)

#define OUR_TRACEES (WSTOPPED | WEXITED | __WALL | __WNOTHREAD)

/*
 * Neither waitid nor PTRACE_SEIZE has a timeout, and the latter restarts after any handler. So a
 * timer's handler jumps out of them.
 */
static _Thread_local sigjmp_buf *volatile escape;
/*
 * The nudge fires once and is set again by the next wait. If it repeated by itself, then on a
 * machine that delivers signals more slowly than that, its handlers would overflow the stack.
 */
static _Thread_local volatile sig_atomic_t nudge_spent;

static void on_timer(int signal, siginfo_t *info, void *context)
{
    (void)context;
    if (signal == NUDGE_SIGNAL)
        nudge_spent = true;
    sigjmp_buf *way_out = escape;
    if (way_out && info->si_code == SI_TIMER) {
        escape = NULL;
        siglongjmp(*way_out, signal);
    }
}

void hold_install_handlers(void)
{
    struct sigaction action = {.sa_sigaction = on_timer,
                               .sa_flags = SA_SIGINFO | SA_RESTART | SA_NODEFER};
    sigaction(RESCUE_SIGNAL, &action, NULL);
    sigaction(NUDGE_SIGNAL, &action, NULL);
}

static int create_timer(int signal, timer_t *timer)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, signal);
    pthread_sigmask(SIG_UNBLOCK, &one, NULL);
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = signal};
    event._sigev_un._tid = (pid_t)syscall(SYS_gettid);
    return timer_create(CLOCK_MONOTONIC, &event, timer) ? errno : 0;
}

static void set_timer(timer_t timer, int64_t interval_ns)
{
    struct timespec interval = clock_timespec(interval_ns);
    timer_settime(timer, 0, &(struct itimerspec){interval, interval}, NULL);
}

struct error *tracer_init(struct tracer *tracer)
{
    *tracer = (struct tracer){0};
    int failure = create_timer(RESCUE_SIGNAL, &tracer->rescue);
    if (!failure && (failure = create_timer(NUDGE_SIGNAL, &tracer->nudge)))
        timer_delete(tracer->rescue);
    return failure ? error_from_errno(failure, "cannot create a safety timer (see ulimit -i)")
                   : NULL;
}

void tracer_deinit(struct tracer *tracer)
{
    timer_delete(tracer->rescue);
    timer_delete(tracer->nudge);
}

void tracer_begin(struct tracer *tracer)
{
    set_timer(tracer->rescue, RESCUE_INTERVAL);
}

void tracer_end(struct tracer *tracer)
{
    tracer_nudge(tracer, 0);
    tracer->entangled |= tracer->traced > 0;
    if (!tracer->entangled)
        set_timer(tracer->rescue, 0);
}

static void set_nudge(const struct tracer *tracer)
{
    nudge_spent = false;
    timer_settime(tracer->nudge, 0,
                  &(struct itimerspec){.it_value = clock_timespec(tracer->nudge_ns)}, NULL);
}

void tracer_nudge(struct tracer *tracer, int64_t interval_ns)
{
    if (interval_ns == tracer->nudge_ns)
        return;
    tracer->nudge_ns = interval_ns;
    set_nudge(tracer);
}

int tracer_interrupt(struct tracer *tracer, pid_t tid)
{
    sigjmp_buf way_out;
    if (sigsetjmp(way_out, 0)) {
        tracer->entangled = true; /* the call may have succeeded just before the jump */
        return ETIMEDOUT;
    }
    escape = &way_out;
    long failed = ptrace(PTRACE_SEIZE, tid, NULL, NULL);
    escape = NULL;
    if (failed)
        return errno;
    tracer->traced++;
    if (ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) == 0)
        return 0;
    /* Its execve has given it the leader's id, under which it is still traced. */
    tracer->traced--;
    tracer->entangled = true;
    return ESRCH;
}

static struct stop decode(const siginfo_t *info)
{
    struct stop stop = {.tid = info->si_pid};
    if (info->si_code != CLD_TRAPPED && info->si_code != CLD_STOPPED) {
        stop.kind = STOP_EXIT;
        stop.status = info->si_code == CLD_EXITED
                          ? W_EXITCODE(info->si_status, 0)
                          : info->si_status | (info->si_code == CLD_DUMPED ? WCOREFLAG : 0);
    } else if (info->si_status >> 8 == PTRACE_EVENT_STOP) {
        stop.kind = (info->si_status & 0xff) == SIGTRAP ? STOP_INTERRUPT : STOP_GROUP;
    } else {
        stop.kind = STOP_SIGNAL;
        stop.signal = info->si_status;
    }
    return stop;
}

struct stop tracer_wait(struct tracer *tracer)
{
    sigjmp_buf way_out;
    switch (sigsetjmp(way_out, 0)) {
    case NUDGE_SIGNAL:
        return (struct stop){.kind = STOP_NUDGED};
    case RESCUE_SIGNAL:
        return (struct stop){.kind = STOP_OVERDUE};
    default:
        break;
    }
    /* Without WNOWAIT, a signal that the thread was about to take would die with us. */
    siginfo_t info;
    escape = &way_out;
    if (nudge_spent)
        set_nudge(tracer);
    int failed = waitid(P_ALL, 0, &info, OUR_TRACEES | WNOWAIT);
    escape = NULL;
    if (failed) {
        tracer->traced = 0;
        return (struct stop){.kind = STOP_NOBODY};
    }
    struct stop stop = decode(&info);
    if (stop.kind == STOP_EXIT) {
        waitid(P_PID, (id_t)stop.tid, &info, OUR_TRACEES | WNOHANG);
        tracer->traced -= tracer->traced > 0;
    } else if (stop.kind != STOP_SIGNAL && tracer->traced > 1) {
        /* Taken, so that it can stay held while the next wait reports another. */
        waitid(P_PID, (id_t)stop.tid, &info, (OUR_TRACEES & ~WEXITED) | WNOHANG);
    }
    return stop;
}

void tracer_spin(int64_t longest_ns)
{
    siginfo_t info = {0};
    for (int64_t end = clock_now() + longest_ns; !info.si_pid && clock_now() < end;)
        if (waitid(P_ALL, 0, &info, OUR_TRACEES | WNOWAIT | WNOHANG))
            return;
}

bool hold_get_registers(pid_t tid, struct user_regs_struct *registers)
{
    struct iovec buffer = {registers, sizeof *registers};
    return ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &buffer) == 0 &&
           buffer.iov_len == sizeof *registers;
}

void hold_set_registers(pid_t tid, struct user_regs_struct *registers)
{
    ptrace(PTRACE_SETREGSET, tid, NT_PRSTATUS, &(struct iovec){registers, sizeof *registers});
}

void tracer_release(struct tracer *tracer, const struct stop *stop)
{
    if (ptrace(PTRACE_DETACH, stop->tid, NULL, (void *)(long)stop->signal) == 0)
        tracer->traced -= tracer->traced > 0;
}
