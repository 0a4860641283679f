/* Programs that mostly wait: for a reason that slows them down, or for lack of work. */
#include "causes.h"

#include <netinet/in.h>
#include <semaphore.h>
#include <sys/socket.h>

#define CONNECTIONS 10

static struct sockaddr_in address = {.sin_family = AF_INET};
static struct queue decoded = QUEUE, enriched = QUEUE;
static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t journal_lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t turns;
static int listener, connections[CONNECTIONS], connections_taken;

static FRAME void render(long microseconds)
{
    compute_us(microseconds);
}

static void listen_on_loopback(void)
{
    socklen_t size = sizeof address;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    listener = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(!bind(listener, (struct sockaddr *)&address, size) && !listen(listener, 64));
    CHECK(!getsockname(listener, (struct sockaddr *)&address, &size));
}

static int connect_to_it(void)
{
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(!connect(fd, (struct sockaddr *)&address, sizeof address));
    return fd;
}

static void *answer_slowly(void *fd)
{
    char byte;
    while (read((intptr_t)fd, &byte, 1) == 1 && !usleep(30000) &&
           write((intptr_t)fd, &byte, 1) == 1)
        continue;
    return NULL;
}

static void fork_backend(void)
{
    listen_on_loopback();
    if (!fork())
        for (;;)
            start_thread(answer_slowly, (void *)(intptr_t)accept(listener, NULL, NULL));
    close(listener);
    for (int i = 0; i < CONNECTIONS; i++)
        connections[i] = connect_to_it();
}

static FRAME void ask_backend(void)
{
    static __thread int fd;
    char byte = 1;
    fd = fd ? fd : connections[__atomic_fetch_add(&connections_taken, 1, __ATOMIC_RELAXED)];
    CHECK(send(fd, &byte, 1, 0) == 1 && recv(fd, &byte, 1, 0) == 1);
}

THREAD(serve, ask_backend(); render(100))

static void backend(void)
{
    fork_backend();
    start_threads(6, serve);
}

/* Nothing in its name says what it waits for. */
static FRAME void admit(void)
{
    sem_wait(&turns);
    NO_TAIL_CALL();
}

THREAD(serve_in_turn, admit(); ask_backend(); sem_post(&turns); usleep(500); render(100))

static void gate(void)
{
    fork_backend();
    sem_init(&turns, 0, 2);
    start_threads(10, serve_in_turn);
}

static FRAME void enrich_remotely(void)
{
    usleep(10000);
    NO_TAIL_CALL();
}

THREAD(decode, render(100); queue_put(&decoded))
THREAD(enrich, queue_take(&decoded); enrich_remotely(); queue_put(&enriched))
THREAD(encode, queue_take(&enriched); render(300))

static void pipeline(void)
{
    start_threads(2, decode);
    start_threads(1, enrich);
    start_threads(2, encode);
}

static FRAME void look_up(void)
{
    pthread_mutex_lock(&cache_lock);
    pthread_mutex_unlock(&cache_lock);
    NO_TAIL_CALL();
}

static FRAME void checkpoint(void)
{
    pthread_mutex_lock(&cache_lock);
    usleep(400000);
    pthread_mutex_unlock(&cache_lock);
    NO_TAIL_CALL();
}

THREAD(client, look_up(); render(200); usleep(2000))
THREAD(checkpointer, await_line(); checkpoint())

static void stall(void)
{
    start_threads(4, client);
    start_threads(1, checkpointer);
}

static FRAME void replicate(void)
{
    pthread_mutex_lock(&journal_lock);
    ask_backend();
    pthread_mutex_unlock(&journal_lock);
    NO_TAIL_CALL();
}

THREAD(commit, replicate(); usleep(500))

static void convoy(void)
{
    fork_backend();
    start_threads(5, commit);
}

static FRAME void *await_answer(void *unused)
{
    char byte;
    CHECK(recv(connections[0], &byte, 1, 0) == 1);
    return unused;
}

static void hang(void)
{
    listen_on_loopback();
    connections[0] = connect_to_it();
    start_threads(2, await_answer);
}

static FRAME void retry_later(void)
{
    usleep(20000);
    NO_TAIL_CALL();
}

THREAD(poller, retry_later(); render(1000))

static void sleeper(void)
{
    start_threads(1, poller);
}

static FRAME void write_log(int fd)
{
    static char block[1 << 16];
    CHECK(write(fd, block, sizeof block) > 0);
}

static int log_pipe[2];
THREAD(logger, render(100); write_log(log_pipe[1]))

static void slow_reader(void)
{
    static char block[1 << 16];
    CHECK(!pipe(log_pipe));
    if (!fork()) {
        close(log_pipe[1]);
        while (read(log_pipe[0], block, sizeof block) > 0)
            usleep(20000);
        _exit(0);
    }
    close(log_pipe[0]);
    start_threads(1, logger);
}

static FRAME void *answer(void *fd)
{
    char byte;
    while (recv((intptr_t)fd, &byte, 1, 0) == 1) {
        render(2000);
        CHECK(send((intptr_t)fd, &byte, 1, 0) == 1);
    }
    return NULL;
}

THREAD(acceptor, start_thread(answer, (void *)(intptr_t)accept(listener, NULL, NULL)))
THREAD(visitor, ask_backend(); usleep(30000))

static FRAME void *serve_pair(void *unused)
{
    int pair[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    while (read(pair[0], &(char){0}, 1) == 1)
        continue;
    return unused;
}

static void idle_pair(void)
{
    start_threads(2, serve_pair);
}

static void idle_server(void)
{
    listen_on_loopback();
    start_threads(1, acceptor);
}

static void calm_server(void)
{
    listen_on_loopback();
    for (int i = 0; i < 3; i++)
        connections[i] = connect_to_it();
    if (!fork()) {
        start_threads(3, visitor);
        pause();
    }
    start_threads(1, acceptor);
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {
        {"backend", backend},         {"gate", gate},
        {"pipeline", pipeline},       {"stall", stall},
        {"convoy", convoy},           {"hang", hang},
        {"sleeper", sleeper},         {"slow-reader", slow_reader},
        {"idle-server", idle_server}, {"idle-pair", idle_pair},
        {"calm-server", calm_server}, {NULL, NULL},
    };
    return count == 2 ? run_scenario(scenarios, arguments[1]) : 2;
}
