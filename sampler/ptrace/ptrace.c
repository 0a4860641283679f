#include "sampler/ptrace/ptrace.h"

#include "base/clock.h"

#include <elf.h>
#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define WATCHDOG_SIGNAL SIGCONT
#define TICK_SIGNAL SIGVTALRM
#define WATCHDOG_INTERVAL (50 * MILLISECOND)
#define BACKUP_INTERVAL (333 * MILLISECOND)

#define OUR_TRACEES (WSTOPPED | WEXITED | __WALL | __WNOTHREAD)
#define SYSCALL_TRAP (SIGTRAP | 0x80)
#define EXEC_TRAP (SIGTRAP | PTRACE_EVENT_EXEC << 8)
/* Without the first, our death in a STOP_SYSCALL would send the thread a real SIGTRAP. */
#define OPTIONS (PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC)

/*
 * Neither waitid nor PTRACE_SEIZE has a timeout, and the latter restarts after any handler. So a
 * timer's handler jumps out of them.
 */
static _Thread_local sigjmp_buf *volatile escape;
/*
 * The tick fires once and is set again by the next wait. If it repeated by itself, then on a
 * machine that delivers signals more slowly than that, its handlers would overflow the stack.
 */
static _Thread_local volatile sig_atomic_t tick_spent;

static _Thread_local int failure_errno;
static _Thread_local const char *failed_call;

static void note_failure(const char *call)
{
    if (!failed_call) {
        failure_errno = errno;
        failed_call = call;
    }
}

bool ptrace_has_failed(void)
{
    return failed_call;
}

struct error *ptrace_failure(void)
{
    return failed_call ? error_from_errno(failure_errno,
                                          "the target was let go, and can be sampled only with "
                                          "--stop none, since %s failed",
                                          failed_call)
                       : NULL;
}

/* ESRCH means that the thread has been killed, or has changed its id. */
static bool succeeded(long result, const char *request)
{
    if (result < 0 && errno != ESRCH)
        note_failure(request);
    return result >= 0;
}

#define REQUEST(request, ...) succeeded(ptrace(request, __VA_ARGS__), #request)

static bool wait_for(idtype_t type, pid_t tid, siginfo_t *info, int options)
{
    int failed = waitid(type, (id_t)tid, info, options);
    if (failed && errno != ECHILD)
        note_failure("waitid");
    return !failed;
}

/* Before 4.7 only waitpid waits for threads, and it takes a signal out of its stop. */
struct error *ptrace_check_kernel(void)
{
    if (waitid(P_PID, (id_t)getpid(), &(siginfo_t){0}, OUR_TRACEES | WNOWAIT | WNOHANG) == 0 ||
        errno == ECHILD)
        return NULL;
    return error_from_errno(errno, "threads cannot be interrupted safely before Linux 4.7, as on "
                                   "RHEL 7; use --stop none, which interrupts none. waitid says");
}

static void on_timer(int signal, siginfo_t *info, void *context)
{
    (void)context;
    if (signal == TICK_SIGNAL)
        tick_spent = true;
    sigjmp_buf *way_out = escape;
    if (way_out && info->si_code == SI_TIMER) {
        escape = NULL;
        siglongjmp(*way_out, signal);
    }
}

void ptrace_install_handlers(void)
{
    struct sigaction action = {.sa_sigaction = on_timer,
                               .sa_flags = SA_SIGINFO | SA_RESTART | SA_NODEFER};
    sigaction(WATCHDOG_SIGNAL, &action, NULL);
    sigaction(TICK_SIGNAL, &action, NULL);
}

static int create_timer(int signal, timer_t *timer)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = signal};
    event._sigev_un._tid = (pid_t)syscall(SYS_gettid);
    return timer_create(CLOCK_MONOTONIC, &event, timer) ? errno : 0;
}

struct error *ptrace_timers_init(struct ptrace_timers *timers)
{
    *timers = (struct ptrace_timers){0};
    int failure = create_timer(WATCHDOG_SIGNAL, &timers->watchdog);
    if (!failure && (failure = create_timer(WATCHDOG_SIGNAL, &timers->backup)))
        timer_delete(timers->watchdog);
    if (!failure && (failure = create_timer(TICK_SIGNAL, &timers->tick))) {
        timer_delete(timers->watchdog);
        timer_delete(timers->backup);
    }
    return failure ? error_from_errno(failure, "cannot create a safety timer (see ulimit -i)")
                   : NULL;
}

void ptrace_timers_deinit(struct ptrace_timers *timers)
{
    timer_delete(timers->watchdog);
    timer_delete(timers->backup);
    timer_delete(timers->tick);
}

static void set_interval(timer_t timer, int64_t interval_ns)
{
    struct timespec interval = clock_timespec(interval_ns);
    timer_settime(timer, 0, &(struct itimerspec){interval, interval}, NULL);
}

/* SIGSTOP discards a pending SIGCONT, and a timer whose signal is discarded never fires again. */
void ptrace_set_watchdog(struct ptrace_timers *timers, bool running)
{
    set_interval(timers->watchdog, running ? WATCHDOG_INTERVAL : 0);
    set_interval(timers->backup, running ? BACKUP_INTERVAL : 0);
}

static void arm_tick(const struct ptrace_timers *timers)
{
    tick_spent = false;
    timer_settime(timers->tick, 0,
                  &(struct itimerspec){.it_value = clock_timespec(timers->tick_ns)}, NULL);
}

void ptrace_set_tick(struct ptrace_timers *timers, int64_t interval_ns)
{
    if (interval_ns == timers->tick_ns)
        return;
    timers->tick_ns = interval_ns;
    arm_tick(timers);
}

int ptrace_seize(pid_t tid)
{
    sigjmp_buf way_out;
    if (failed_call)
        return ECANCELED;
    if (sigsetjmp(way_out, 0))
        return ETIMEDOUT;
    escape = &way_out;
    long failed = ptrace(PTRACE_SEIZE, tid, NULL, (void *)OPTIONS);
    escape = NULL;
    return failed ? errno : 0;
}

bool ptrace_interrupt(pid_t tid)
{
    return REQUEST(PTRACE_INTERRUPT, tid, NULL, NULL);
}

static struct stop decode(const siginfo_t *info)
{
    struct stop stop = {STOP_SIGNAL, info->si_pid, 0};
    if (info->si_code != CLD_TRAPPED && info->si_code != CLD_STOPPED)
        stop.kind = STOP_EXIT;
    else if (info->si_status >> 8 == PTRACE_EVENT_STOP)
        stop.kind = (info->si_status & 0xff) == SIGTRAP ? STOP_INTERRUPT : STOP_GROUP;
    else if (info->si_status == SYSCALL_TRAP)
        stop.kind = STOP_SYSCALL;
    else if (info->si_status == EXEC_TRAP)
        stop.kind = STOP_EXEC;
    else
        stop.signal = info->si_status;
    return stop;
}

struct stop ptrace_wait(struct ptrace_timers *timers)
{
    sigjmp_buf way_out;
    switch (sigsetjmp(way_out, 0)) {
    case TICK_SIGNAL:
        return (struct stop){.kind = STOP_TICK};
    case WATCHDOG_SIGNAL:
        ptrace_set_watchdog(timers, true);
        return (struct stop){.kind = STOP_OVERDUE};
    default:
        break;
    }
    siginfo_t info;
    escape = &way_out;
    if (tick_spent)
        arm_tick(timers);
    bool failed = failed_call || !wait_for(P_ALL, 0, &info, OUR_TRACEES | WNOWAIT);
    escape = NULL;
    if (failed)
        return (struct stop){.kind = STOP_NOBODY};
    struct stop stop = decode(&info);
    if (stop.kind == STOP_EXIT)
        wait_for(P_PID, stop.tid, &info, OUR_TRACEES | WNOHANG);
    return stop;
}

void ptrace_consume_stop(pid_t tid)
{
    wait_for(P_PID, tid, &(siginfo_t){0}, (OUR_TRACEES & ~WEXITED) | WNOHANG);
}

bool ptrace_spin(int64_t longest_ns)
{
    siginfo_t info = {0};
    int64_t end = clock_now() + longest_ns;
    while (wait_for(P_ALL, 0, &info, OUR_TRACEES | WNOWAIT | WNOHANG) && !info.si_pid &&
           clock_now() < end)
        continue;
    return info.si_pid;
}

bool ptrace_is_tracee(pid_t tid)
{
    return wait_for(P_PID, tid, &(siginfo_t){0}, OUR_TRACEES | WNOWAIT | WNOHANG);
}

bool ptrace_get_registers(pid_t tid, struct stop_registers *registers)
{
    struct iovec buffer = {registers, arch.stop_size};
    return REQUEST(PTRACE_GETREGSET, tid, NT_PRSTATUS, &buffer) && buffer.iov_len == arch.stop_size;
}

void ptrace_set_registers(pid_t tid, struct stop_registers *registers)
{
    struct iovec buffer = {registers, arch.stop_size};
    REQUEST(PTRACE_SETREGSET, tid, NT_PRSTATUS, &buffer);
}

/* Unlike process_vm_readv, this also reads code that is mapped for execution alone. */
struct code_at_pc ptrace_read_code(pid_t tid, uint64_t pc)
{
    struct code_at_pc code = {0};
    errno = 0;
    long word = ptrace(PTRACE_PEEKTEXT, tid, (void *)(pc - sizeof code.before), NULL);
    if (!errno)
        memcpy(&code, &word, sizeof code);
    return code;
}

void ptrace_set_call_number(pid_t tid, long number)
{
    enum {
        SYSTEM_CALL_REGSET = 0x404
    }; /* NT_ARM_SYSTEM_CALL, which older headers lack */
    struct iovec buffer = {&(int){(int)number}, sizeof(int)};
    REQUEST(PTRACE_SETREGSET, tid, SYSTEM_CALL_REGSET, &buffer);
}

uint64_t ptrace_swap_mask(pid_t tid, uint64_t blocked)
{
    uint64_t before = 0;
    ptrace(PTRACE_GETSIGMASK, tid, sizeof before, &before);
    ptrace(PTRACE_SETSIGMASK, tid, sizeof blocked, &blocked);
    return before;
}

int ptrace_shared_signal(pid_t tid)
{
    struct __ptrace_peeksiginfo_args first = {.flags = PTRACE_PEEKSIGINFO_SHARED, .nr = 1};
    siginfo_t info;
    return ptrace(PTRACE_PEEKSIGINFO, tid, &first, &info) == 1 ? info.si_signo : 0;
}

bool ptrace_detach(pid_t tid, int signal)
{
    return REQUEST(PTRACE_DETACH, tid, NULL, (void *)(long)signal);
}

void ptrace_resume(pid_t tid, int signal)
{
    REQUEST(PTRACE_CONT, tid, NULL, (void *)(long)signal);
}

void ptrace_resume_to_call(pid_t tid)
{
    REQUEST(PTRACE_SYSCALL, tid, NULL, NULL);
}
