/* A program to try stackshot on: four tellers share one ledger, and audit it under its lock. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <unistd.h>

#define TELLERS 4
#define ACCOUNTS 500000

static pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER;
static volatile long balances[ACCOUNTS];
static atomic_bool closing;

static __attribute__((noinline)) long audit(void)
{
    long total = 0;
    for (int account = 0; account < ACCOUNTS; account++)
        total += balances[account];
    return total;
}

static __attribute__((noinline)) bool transfer(int from, int to)
{
    pthread_mutex_lock(&ledger_lock);
    balances[from]--;
    balances[to]++;
    bool balanced = audit() == 0;
    pthread_mutex_unlock(&ledger_lock);
    return balanced;
}

static void *teller(void *unused)
{
    for (int from = 0; !closing && transfer(from, ACCOUNTS - 1 - from);)
        from = (from + 1) % ACCOUNTS;
    return unused;
}

int main(void)
{
    pthread_t tellers[TELLERS];
    for (int i = 0; i < TELLERS; i++)
        if (pthread_create(&tellers[i], NULL, teller, NULL))
            return 1;
    sleep(3);
    closing = true;
    for (int i = 0; i < TELLERS; i++)
        pthread_join(tellers[i], NULL);
    return 0;
}
