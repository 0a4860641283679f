/* Its threads and functions have names that mean something to a page, a spreadsheet or a terminal.
 */
#include "tests/targets/target.h"

static pthread_barrier_t named;

/* The test renames these in the symbol table. */
#define WORKER(name)                                           \
    static FRAME void *name(void *label)                       \
    {                                                          \
        CHECK(pthread_setname_np(pthread_self(), label) == 0); \
        pthread_barrier_wait(&named);                          \
        burn(INT64_MAX);                                       \
        return NULL;                                           \
    }

WORKER(markup)
WORKER(formula)
WORKER(escapes)

int main(void)
{
    CHECK(pthread_setname_np(pthread_self(), "=\"<evil>\\\n\033c") == 0);
    pthread_barrier_init(&named, NULL, 4);
    start_thread(markup, "</script><evil>");
    start_thread(formula, "=1+1;@x,\"y\"");
    start_thread(escapes, "\033[2J\n\xff\"\\");
    pthread_barrier_wait(&named);
    say_ready();
    await_line();
    return 0;
}
