/*
 * dead_ends CALL CHANNEL [blocked]: each transfer is short by nature, since the other end closes
 * or the file reaches RLIMIT_FSIZE. The count, the signal and the error that the next call reports
 * must be those that the kernel gives. With "blocked", the signal is looked for among the pending.
 * With "asleep", the other end closes only once nothing else can wake the transfer.
 */
#include "tests/targets/safety/channels.h"

#include <netinet/tcp.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/resource.h>

#define FILE_LIMIT (512 << 10)
#define SIZE (900 << 10)
#define SUPPLIED 60000

static int pair[2];
static sem_t opened;

static pid_t transferring;

static bool is_asleep(pid_t tid)
{
    char path[64], text[64] = "";
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", tid);
    int fd = open(path, O_RDONLY);
    CHECK(read(fd, text, sizeof text - 1) > 0 && close(fd) == 0);
    return strstr(text, ") S ");
}

/* Full, and with no acknowledgement still to come that would make room. */
static bool stays_full(void)
{
    struct tcp_info info;
    setsockopt(pair[0], IPPROTO_TCP, TCP_QUICKACK, &(int){1}, sizeof(int));
    CHECK(getsockopt(pair[1], IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) == 0);
    return !info.tcpi_unacked && poll(&(struct pollfd){pair[1], POLLOUT, 0}, 1, 0) == 0;
}

static void *hang_up(void *unused)
{
    for (;;) {
        sem_wait(&opened);
        int fd = pair[receives()];
        for (int piece = 0; receives() && piece < SUPPLIED / 4000; piece++)
            CHECK(write(fd, pattern, 4000) == 4000);
        if (!receives())
            poll(&(struct pollfd){fd, POLLIN, 0}, 1, -1);
        usleep(300);
        for (int looks = 0; given("asleep") && looks < 3; usleep(300))
            looks = stays_full() && is_asleep(transferring) ? looks + 1 : 0;
        setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
        close(fd);
    }
    return unused;
}

static bool was_raised(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    EXPECT(sigismember(&mask, number) == given("blocked") && !sigismember(&mask, SIGUSR1), number);
    return handled || sigtimedwait(&set, NULL, &(struct timespec){0}) == number;
}

/* sendfile goes on until a write fails, whereas copy_file_range lessens its size beforehand. */
static void fill_file(void)
{
    int fd = memfd_create("limited", 0);
    long result = send_pattern(fd, 0, SIZE);
    EXPECT(result == FILE_LIMIT, result);
    EXPECT(was_raised(SIGXFSZ) == given("sendfile"), result);
    close(fd);
}

static void outlive_other_end(void)
{
    static char bytes[SIZE];
    open_channel(pair);
    int fd = pair[!receives()];
    sem_post(&opened);
    long result = receives() ? receive(fd, bytes, SIZE) : send_pattern(fd, 0, SIZE);
    EXPECT(result > 0 && result < SIZE, result);
    bool raised = was_raised(SIGPIPE);
    if (!given("sendfile")) /* which raises it or not, by where the end finds it */
        EXPECT(raised == given("pipe"), result);
    if (given("tcp")) {
        result = receives() ? receive(fd, bytes, SIZE) : send_pattern(fd, 0, SIZE);
        EXPECT(result == -ECONNRESET, result);
    }
    close(fd);
}

static FRAME void *transfer(void *unused)
{
    int number = given("file") ? SIGXFSZ : SIGPIPE;
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    handle(number, 0);
    transferring = gettid();
    pthread_sigmask(given("blocked") ? SIG_BLOCK : SIG_UNBLOCK, &set, NULL);
    for (;; rounds++) {
        handled = 0;
        if (given("file"))
            fill_file();
        else
            outlive_other_end();
    }
    return unused;
}

int main(int argc, char **argv)
{
    CHECK(argc > 2);
    words = argv;
    make_pattern();
    if (given("file"))
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){FILE_LIMIT, FILE_LIMIT});
    sem_init(&opened, 0, 0);
    start_thread(hang_up, NULL);
    start_thread(transfer, NULL);
    return answer_with_counts();
}
