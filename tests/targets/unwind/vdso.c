/* Spends its time in the vDSO. */
#include "tests/targets/target.h"

static FRAME void read_clock(void)
{
    while (now_ns() > 0)
        continue;
}

int main(void)
{
    say_ready();
    read_clock();
    return 0;
}
