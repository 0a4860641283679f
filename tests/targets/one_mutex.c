/* one_mutex [IDLE]: four threads always want one mutex, beside IDLE that sleep. Ends on a line. */
#include "tests/targets/target.h"

static pthread_mutex_t ledger = PTHREAD_MUTEX_INITIALIZER;

static FRAME void *post_entries(void *unused)
{
    for (;;) {
        pthread_mutex_lock(&ledger);
        burn(30000000); /* so long that handing over takes little, even on a crowded machine */
        pthread_mutex_unlock(&ledger);
    }
    return unused;
}

static FRAME void *rest(void *unused)
{
    for (;;)
        sleep(1000);
    return unused;
}

int main(int argc, char **argv)
{
    for (long idle = argc > 1 ? strtol(argv[1], NULL, 10) : 0; idle > 0; idle--)
        start_thread(rest, NULL);
    for (int i = 0; i < 4; i++)
        start_thread(post_entries, NULL);
    say_ready();
    await_line();
    return 0;
}
