/* One OpenMP thread waits at a barrier for another, which waits for a line. */
#include "tests/targets/target.h"

int omp_get_thread_num(void);

int main(void)
{
#pragma omp parallel num_threads(2)
    {
        if (omp_get_thread_num() == 0) {
            say_ready();
            await_line();
        }
#pragma omp barrier
        NO_TAIL_CALL();
    }
    return 0;
}
