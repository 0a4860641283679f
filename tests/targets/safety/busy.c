/* Computes in one thread. */
#include "tests/targets/safety/counters.h"

int main(void)
{
    start_thread(compute, NULL);
    return answer_with_counts();
}
