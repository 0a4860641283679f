/* Starts and ends short-lived threads as fast as it can. */
#include "tests/targets/safety/counters.h"

#define AT_ONCE 8

static FRAME void *live_briefly(void *token)
{
    burn(20000);
    usleep(300);
    return token;
}

static FRAME void *churn(void *unused)
{
    for (pthread_t threads[AT_ONCE];; rounds++) {
        for (int i = 0; i < AT_ONCE; i++)
            threads[i] = start_thread(live_briefly, &threads[i]);
        for (int i = 0; i < AT_ONCE; i++) {
            void *token;
            faults += pthread_join(threads[i], &token) || token != &threads[i];
        }
    }
    return unused;
}

int main(void)
{
    start_thread(churn, NULL);
    return answer_with_counts();
}
