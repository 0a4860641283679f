#include "cli/signals/signals.h"

#include "base/clock.h"
#include "base/memory.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

/* Signals closer together than this are one request: timeout(1) sends each twice. */
#define IMPATIENCE SECOND

typedef void handler(int number, siginfo_t *info, void *context);

/* Handlers can be given no argument. They run on the main thread, but for a stop under --live. */
static struct sampler *_Atomic watched;
static const struct forwarder *_Atomic forwarder_in_use;
static _Atomic int interruption;
static _Atomic int64_t interrupted_ns;

static void set_handler(int number, handler *function)
{
    struct sigaction action = {.sa_sigaction = function, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigfillset(&action.sa_mask);
    sigdelset(&action.sa_mask, SIGCONT); /* the sampler's */
    sigaction(number, &action, NULL);
}

static void handle_unless_ignored(int number, handler *function)
{
    struct sigaction old;
    if (sigaction(number, NULL, &old) == 0 && old.sa_handler != SIG_IGN)
        set_handler(number, function);
}

static void take_default_action(int number)
{
    sigset_t set, old;
    sigemptyset(&set);
    sigaddset(&set, number);
    signal(number, SIG_DFL);
    raise(number);
    pthread_sigmask(SIG_UNBLOCK, &set, &old);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
}

static void on_write_error(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info, (void)context;
}

static void on_command_signal(int number, siginfo_t *info, void *context)
{
    (void)context;
    int saved = errno;
    if (forwarder_in_use)
        forwarder_signal(forwarder_in_use, number, info->si_code);
    errno = saved;
}

static void on_finish(int number, siginfo_t *info, void *context)
{
    int saved = errno;
    on_command_signal(number, info, context);
    if (!interruption) {
        interruption = number;
        interrupted_ns = clock_now();
    } else if (!forwarder_in_use && number != SIGHUP && clock_now() - interrupted_ns > IMPATIENCE) {
        signals_die(number); /* the way out when an output blocks for ever */
    }
    if (watched)
        sampler_finish(watched, END_INTERRUPTED);
    errno = saved;
}

static void on_stop(int number, siginfo_t *info, void *context)
{
    (void)info, (void)context;
    int saved = errno;
    if (watched)
        sampler_suspend(watched);
    take_default_action(number);
    set_handler(number, on_stop);
    if (watched)
        sampler_resume(watched);
    errno = saved;
}

void signals_survive_write_errors(void)
{
    handle_unless_ignored(SIGPIPE, on_write_error);
    handle_unless_ignored(SIGXFSZ, on_write_error);
}

void signals_catch(const struct forwarder *forwarder)
{
    static const int finishing[] = {SIGINT, SIGTERM, SIGHUP};
    static const int stopping[] = {SIGTSTP, SIGTTIN, SIGTTOU};
    static const int commands[] = {SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM, SIGURG, SIGWINCH, SIGPWR};
    forwarder_in_use = forwarder;
    for (size_t i = 0; i < ARRAY_LENGTH(finishing); i++)
        handle_unless_ignored(finishing[i], on_finish);
    for (size_t i = 0; i < ARRAY_LENGTH(stopping); i++)
        handle_unless_ignored(stopping[i], on_stop);
    for (size_t i = 0; forwarder && i < ARRAY_LENGTH(commands); i++)
        handle_unless_ignored(commands[i], on_command_signal);
    /* A script's background jobs start with SIGINT ignored, yet scripts end profilers with it. */
    if (!forwarder)
        set_handler(SIGINT, on_finish);
}

void signals_forget_forwarder(void)
{
    forwarder_in_use = NULL;
}

void signals_watch(struct sampler *sampler)
{
    watched = sampler;
    if (sampler && interruption)
        sampler_finish(sampler, END_INTERRUPTED);
}

void signals_abandon_sampler(void)
{
    struct sampler *sampler = watched;
    watched = NULL;
    if (sampler)
        sampler_suspend(sampler);
}

int signals_interruption(void)
{
    return interruption;
}

void signals_die(int number)
{
    prctl(PR_SET_DUMPABLE, 0); /* our core could overwrite the command's */
    take_default_action(number);
    _exit(128 + number); /* the first process of a container is immune */
}
