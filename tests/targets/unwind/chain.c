/* A plain stack, for each way of linking and installing a program. */
#include "tests/targets/unwind/chain.h"

int main(void)
{
    outer();
    return 0;
}
