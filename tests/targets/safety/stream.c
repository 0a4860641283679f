/*
 * stream CALL: one thread is in a single endless transfer, whose other end moves slowly. Its
 * return is a fault.
 */
#include "tests/targets/safety/counters.h"
#include "tests/targets/safety/sockets.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>

#define ENDLESS 0x7ff00000
#define PIECE (64 << 10)

static int pair[2];

static FRAME void *transfer(void *call)
{
    char *zeroes = mmap(NULL, ENDLESS, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(zeroes != MAP_FAILED);
    struct iovec halves[] = {{zeroes, ENDLESS / 2}, {zeroes, ENDLESS / 2}};
    for (;;) {
        long moved =
            !strcmp(call, "write")    ? write(pair[1], zeroes, ENDLESS)
            : !strcmp(call, "writev") ? writev(pair[1], halves, 2)
            : !strcmp(call, "send")
                ? send(pair[1], zeroes, ENDLESS, 0)
                : sendmsg(pair[1], &(struct msghdr){.msg_iov = halves, .msg_iovlen = 2}, 0);
        faults += moved != ENDLESS;
    }
    return NULL;
}

/* It begins at the first line, so that the writer can be seen blocked before. */
static void *sip(void *unused)
{
    static char piece[PIECE];
    for (;; rounds++) {
        CHECK(read(pair[0], piece, sizeof piece) > 0);
        usleep(200);
    }
    return unused;
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    if (strstr(argv[1], "write"))
        CHECK(pipe(pair) == 0);
    else
        connected_pair(AF_UNIX, pair);
    start_thread(transfer, argv[1]);
    say_ready();
    await_line();
    start_thread(sip, NULL);
    return answer_with_counts();
}
