/* One thread computes, two wait for a mutex, and two are idle, one of them under an odd name. */
#include "tests/targets/target.h"

static pthread_mutex_t cabinet = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t started;

static void begin(const char *name)
{
    CHECK(pthread_setname_np(pthread_self(), name) == 0);
    pthread_barrier_wait(&started);
}

static FRAME void solve(void)
{
    burn(INT64_MAX);
}

static void *solver(void *name)
{
    begin(name);
    solve();
    return NULL;
}

static FRAME void file_papers(void)
{
    pthread_mutex_lock(&cabinet);
    NO_TAIL_CALL();
}

static void *clerk(void *name)
{
    begin(name);
    file_papers();
    return NULL;
}

static void *dozer(void *name)
{
    begin(name);
    pause();
    return NULL;
}

int main(void)
{
    pthread_mutex_lock(&cabinet);
    pthread_barrier_init(&started, NULL, 5);
    start_thread(solver, "solver");
    start_thread(clerk, "clerk-1");
    start_thread(clerk, "clerk-2");
    start_thread(dozer, "=1+1;@x,\"y\"");
    pthread_barrier_wait(&started);
    say_ready();
    await_line();
    return 0;
}
