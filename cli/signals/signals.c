#include "cli/signals/signals.h"

#include "base/clock.h"
#include "base/memory.h"
#include "cli/launch/channel.h"
#include "cli/launch/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

/* Signals closer together than this are one request: timeout(1) sends each twice. */
#define FORCED_EXIT_DELAY SECOND

typedef void handler(int number, siginfo_t *info, void *context);

/* Handlers can be given no argument. They run on the main thread, but for a stop under --live. */
static struct sampler *_Atomic watched;
static int launcher_socket = -1;
static _Atomic bool suspended, stdout_closed;
static _Atomic int interruption;
static _Atomic int64_t interrupted_ns;

static void set_handler(int number, handler *function)
{
    struct sigaction action = {.sa_sigaction = function, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigfillset(&action.sa_mask);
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

static void set_suspended(bool wanted)
{
    if (watched && wanted && !suspended)
        sampler_suspend(watched);
    else if (watched && !wanted && suspended)
        sampler_resume(watched);
    suspended = wanted;
}

static void finish(int number)
{
    if (!interruption) {
        interruption = number;
        interrupted_ns = clock_now();
    }
    set_suspended(false);
    if (watched)
        sampler_finish(watched, END_INTERRUPTED);
}

static void on_finish(int number, siginfo_t *info, void *context)
{
    (void)info, (void)context;
    int saved = errno;
    if (interruption && launcher_socket < 0 && number != SIGHUP &&
        clock_now() - interrupted_ns > FORCED_EXIT_DELAY)
        signals_die(number); /* the way out when an output blocks for ever */
    finish(number);
    errno = saved;
}

static void obey(const struct packet *packet)
{
    if (packet->type == PACKET_FINISH) {
        finish(packet->value);
    } else if (packet->type != PACKET_CLOSED) {
        set_suspended(packet->type == PACKET_SUSPEND && !interruption);
    } else if (packet->value == STDERR_FILENO) {
        descriptor_release(STDERR_FILENO);
    } else if (packet->value == STDOUT_FILENO && !interruption) {
        stdout_closed = true;
        finish(SIGPIPE);
    }
}

/* Anyone may send SIGIO, but only the launcher can write to the socket. */
static void on_launcher_packet(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info, (void)context;
    int saved = errno;
    struct packet packet;
    enum receipt receipt;
    while ((receipt = channel_receive(launcher_socket, &packet)) == RECEIPT_PACKET)
        obey(&packet);
    if (receipt == RECEIPT_END)
        finish(SIGHUP);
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

void signals_catch(void)
{
    static const int stopping[] = {SIGTSTP, SIGTTIN, SIGTTOU};
    for (size_t i = 0; i < ARRAY_LENGTH(stopping); i++)
        handle_unless_ignored(stopping[i], on_stop);
    handle_unless_ignored(SIGTERM, on_finish);
    handle_unless_ignored(SIGHUP, on_finish);
    /* A script's background jobs start with SIGINT ignored, yet scripts end profilers with it. */
    set_handler(SIGINT, on_finish);
}

void signals_follow_launcher(int socket)
{
    launcher_socket = socket;
    /* A real fault kills even when its signal is ignored. */
    for (int number = 1; number < NSIG; number++)
        if (number == SIGINT || number == SIGTERM)
            handle_unless_ignored(number, on_finish);
        else if (number != SIGCHLD)
            signal(number, SIG_IGN);
    set_handler(SIGIO, on_launcher_packet);
    fcntl(socket, F_SETOWN, getpid());
    fcntl(socket, F_SETFL, O_ASYNC);
    raise(SIGIO); /* for what has come already */
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

bool signals_stdout_closed(void)
{
    return stdout_closed;
}

void signals_watch(struct sampler *sampler)
{
    sigset_t all, old;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    watched = sampler;
    if (sampler && interruption)
        sampler_finish(sampler, END_INTERRUPTED);
    else if (sampler && suspended)
        sampler_suspend(sampler);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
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
