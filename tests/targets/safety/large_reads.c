/* Reads megabytes from /dev/zero, which never blocks, and which any interrupt cuts short. */
#include "tests/targets/safety/counters.h"

#include <fcntl.h>

static FRAME void *read_zeroes(void *unused)
{
    static char bytes[1 << 20];
    for (int fd = open("/dev/zero", O_RDONLY);; rounds++)
        faults += read(fd, bytes, sizeof bytes) != sizeof bytes;
    return unused;
}

int main(void)
{
    start_thread(read_zeroes, NULL);
    return answer_with_counts();
}
