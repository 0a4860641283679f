#include "sampler/schedule/server.h"

#include "base/clock.h"
#include "sampler/capture/thread_files.h"
#include "sampler/proc/descriptor_limit.h"
#include "sampler/ptrace/tracer.h"
#include "sampler/schedule/pool.h"

#include <malloc.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#define KEPT_FREE_MEMORY (4 << 20)
#define SILENCE (50 * MILLISECOND) /* of the main process, after which it may be stopped */
#define ORDINARY_EXIT (200 * MILLISECOND)
/* SIGKILL follows SIGTERM after 10 s under Docker, and later under Slurm and systemd. */
#define TERMINATION_GRACE (8 * SECOND)
#define MAIN_DIED_SIGNAL SIGUSR1

struct server {
    struct channel channel;
    pid_t main_pid;
    struct pool *pool; /* NULL between runs */
    struct capture_status status;
    request_list requests;
    record_list records;
};

/* For the handler, which can be given no argument. */
static struct server *the_server;

static void on_signal(int signal)
{
    /* A short count is true, whereas our death in a repair would leave a false one. */
    if (signal == SIGTERM) {
        tracers_set_deadline(clock_now() + TERMINATION_GRACE);
    } else if (getppid() != the_server->main_pid) {
        the_server->channel.control->finishing = true;
        futex_event_signal(&the_server->channel.control->news);
    }
}

static void take_signals(struct server *server)
{
    the_server = server;
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigaction(SIGTERM, &action, NULL);
    sigaction(MAIN_DIED_SIGNAL, &action, NULL);
    prctl(PR_SET_PDEATHSIG, MAIN_DIED_SIGNAL);
    ptrace_install_handlers();
}

static void check_on_main(struct channel *channel)
{
    struct server *server = CONTAINER_OF(channel, struct server, channel);
    struct proc_stat stat;
    if (server->pool && proc_read_stat(server->main_pid, server->main_pid, &stat))
        pool_set_paused(server->pool, stat.state == 'T');
}

static void set_socket_timeouts(const struct server *server, int64_t timeout_ns)
{
    struct timeval timeout = {.tv_usec = timeout_ns / MICROSECOND};
    setsockopt(server->channel.socket, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    setsockopt(server->channel.socket, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
}

static void begin_run(struct server *server, const struct run_request *run)
{
    long spare = 0;
    error_destroy(descriptor_limit_reserve(&spare)); /* the main process has checked the limit */
    spare_descriptors_set(spare);
    server->status = (struct capture_status){0};
    server->pool = pool_create(run, server->channel.control);
    set_socket_timeouts(server, SILENCE);
}

static void end_run(struct server *server)
{
    pool_destroy(server->pool);
    server->pool = NULL;
    set_socket_timeouts(server, 0);
    VECTOR_DEINIT(&server->records);
    malloc_trim(0); /* the memory is the job's until the next snapshot */
}

static void await_news(struct server *server, int64_t until_ns)
{
    struct futex_event *news = &server->channel.control->news;
    for (unsigned seen; seen = news->count, !pool_has_news(server->pool) && clock_now() < until_ns;)
        futex_event_wait(news, seen, until_ns);
}

static void serve_requests(struct server *server)
{
    bool queued = false;
    VECTOR_FOR_EACH (request, &server->requests) {
        switch (request->type) {
        case REQUEST_BEGIN_RUN:
            begin_run(server, &request->run);
            break;
        case REQUEST_SURVEY:
            server->status.surveying = pool_survey(server->pool);
            break;
        case REQUEST_SHOTS:
            pool_take_shots(server->pool, &request->shots);
            queued = false;
            break;
        case REQUEST_WAIT:
            if (queued)
                pool_apply_requests(server->pool);
            if (request->wait.cpu_ns)
                pool_charge(server->pool, request->wait.cpu_ns);
            await_news(server, request->wait.until_ns);
            break;
        case REQUEST_END_RUN:
            end_run(server);
            break;
        default:
            pool_queue_request(server->pool, request);
            queued = true;
        }
    }
}

static bool answer(struct server *server)
{
    if (!channel_receive_requests(&server->channel, &server->requests))
        return false;
    if (server->pool)
        pool_set_paused(server->pool, false);
    serve_requests(server);
    if (server->pool)
        pool_collect(server->pool, &server->status, &server->records);
    AUTO_FREE char *warning = descriptor_limit_take_warning();
    if (warning)
        snprintf(server->status.warning, sizeof server->status.warning, "%s", warning);
    return channel_send_reply(&server->channel, &server->status, &server->records);
}

void server_run(int socket, struct shared_control *control, pid_t main_pid)
{
    static struct server server;
    server = (struct server){{socket, control, check_on_main}, .main_pid = main_pid};
    take_signals(&server);
    /* Pages given back after each batch would be faulted in again while the target is paused. */
    mallopt(M_TRIM_THRESHOLD, KEPT_FREE_MEMORY);
    while (answer(&server))
        continue;
    end_run(&server);
    if (pool_await_threads(clock_now() + ORDINARY_EXIT))
        return;
    send(socket, &(char){SERVER_LINGERS}, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
    pool_await_threads(FOR_EVER);
}
