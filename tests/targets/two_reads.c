/* Waits in a read of a timer, then works for as long in reads of /dev/zero, and so on. */
#include "tests/targets/target.h"

#include <fcntl.h>
#include <sys/timerfd.h>

enum {
    TURN_NS = 50000
};

int main(void)
{
    static char buffer[1 << 18];
    int timer = timerfd_create(CLOCK_MONOTONIC, 0), zeroes = open("/dev/zero", O_RDONLY);
    CHECK(timer >= 0 && zeroes >= 0 && read(zeroes, buffer, sizeof buffer) > 0);
    say_ready();
    for (;;) {
        struct itimerspec once = {.it_value.tv_nsec = TURN_NS};
        CHECK(timerfd_settime(timer, 0, &once, NULL) == 0 && read(timer, buffer, 8) == 8);
        for (int64_t end = now_ns() + TURN_NS; now_ns() < end;)
            CHECK(read(zeroes, buffer, sizeof buffer) > 0);
    }
}
