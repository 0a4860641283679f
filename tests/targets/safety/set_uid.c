/*
 * set_uid SECONDS: a set-uid program that gives up its privilege and starts itself again, over and
 * over from the first line on. At the end it prints how often it has started, and how often without
 * the privilege.
 */
#include "tests/targets/target.h"

#include <sys/prctl.h>

#define PADDING 2000 /* arguments, which execve copies before it looks for a tracer */

int main(int argc, char **argv)
{
    long rounds = argc > 2 ? atol(argv[2]) + 1 : 1;
    long faults = (argc > 2 ? atol(argv[3]) : 0) + (geteuid() == getuid());
    CHECK(setresuid(getuid(), getuid(), getuid()) == 0 && prctl(PR_SET_DUMPABLE, 1) == 0);
    if (rounds == 1) {
        say_ready();
        await_line();
    }
    long end_ns = argc > 2 ? atol(argv[1]) : now_ns() + (long)(atof(argv[1]) * 1e9);
    if (now_ns() > end_ns) {
        printf("%ld %ld\n", rounds, faults);
        return 0;
    }
    burn(200000);
    static char *again[PADDING + 1];
    for (int i = 0; i < PADDING; i++)
        again[i] = argv[0];
    CHECK(asprintf(&again[1], "%ld", end_ns) > 0 && asprintf(&again[2], "%ld", rounds) > 0 &&
          asprintf(&again[3], "%ld", faults) > 0);
    CHECK(execv(argv[0], again) == 0);
}
