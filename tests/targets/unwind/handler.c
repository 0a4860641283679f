/* Spins in a signal handler: on its thread's stack, or on one "above" or "below" that. */
#include "tests/targets/unwind/chain.h"

#include <signal.h>
#include <string.h>

enum {
    STACK_SIZE = 1 << 20
};

static char stacks[5][STACK_SIZE] __attribute__((aligned(4096)));

static void on_signal(int number)
{
    (void)number;
    outer();
    NO_TAIL_CALL();
}

static FRAME void *interrupted(void *where)
{
    stack_t stack = {.ss_sp = stacks[strcmp(where, "above") == 0 ? 4 : 0], .ss_size = STACK_SIZE};
    CHECK(strcmp(where, "same") == 0 || sigaltstack(&stack, NULL) == 0);
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_ONSTACK};
    CHECK(sigaction(SIGUSR1, &action, NULL) == 0);
    raise(SIGUSR1);
    return NULL;
}

int main(int count, char **arguments)
{
    pthread_attr_t attributes;
    pthread_t thread;
    CHECK(count == 2 && pthread_attr_init(&attributes) == 0);
    CHECK(pthread_attr_setstack(&attributes, stacks[2], STACK_SIZE) == 0);
    CHECK(pthread_create(&thread, &attributes, interrupted, arguments[1]) == 0);
    return pthread_join(thread, NULL);
}
