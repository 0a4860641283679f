/* Spends its time in the kernel, in the way named by its argument. */
#include "tests/targets/target.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>

static char block[1 << 20];

static FRAME void *await_request(void *fd)
{
    CHECK(read(*(int *)fd, block, 1) == 1);
    return NULL;
}

static FRAME void save_state(int fd)
{
    CHECK(pwrite(fd, block, sizeof block, 0) > 0);
}

static FRAME void send_reply(int fd)
{
    CHECK(write(fd, block, sizeof block) > 0);
}

static FRAME void touch_pages(void)
{
    volatile char *pages =
        mmap(NULL, sizeof block, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t at = 0; at < sizeof block; at += 4096)
        pages[at] = 1;
    munmap((void *)pages, sizeof block);
}

/* The parent of vfork waits in state D. */
static FRAME void await_child(void)
{
    if (!vfork()) { /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
        pause();    /* NOLINT(clang-analyzer-unix.Vfork) */
        _exit(0);
    }
}

int main(int argc, char **argv)
{
    static int requests[2], replies[2];
    int file = open("saved", O_WRONLY | O_CREAT, 0600);
    CHECK(argc == 2 && !pipe(requests) && !socketpair(AF_UNIX, SOCK_STREAM, 0, replies));
    start_thread(await_request, &requests[0]);
    say_ready();
    for (;;) {
        if (!strcmp(argv[1], "file"))
            save_state(file);
        else if (!strcmp(argv[1], "socket"))
            send_reply(replies[0]);
        else if (!strcmp(argv[1], "faults"))
            touch_pages();
        else
            await_child();
    }
}
