/* Four clerks price orders and book them. With -DFIXED they no longer price under the lock. */
#include "tests/targets/target.h"

static pthread_mutex_t ledger = PTHREAD_MUTEX_INITIALIZER;

static FRAME void price(void)
{
    burn(500000);
}

static FRAME void *clerk(void *own)
{
    pthread_mutex_t *lock = own ? own : &ledger;
    for (;;) {
#ifdef FIXED
        price();
#endif
        pthread_mutex_lock(lock);
#ifndef FIXED
        price();
#endif
        pthread_mutex_unlock(lock);
    }
    return NULL;
}

/* Any argument puts the lock on the heap. */
int main(int argc, char **argv __attribute__((unused)))
{
    static pthread_mutex_t *own;
    own = argc > 1 ? calloc(1, sizeof *own) : NULL;
    for (int i = 0; i < 4; i++)
        start_thread(clerk, own);
    say_ready();
    await_line();
    return 0;
}
