/* retitled [TITLE]: moves its environment to the heap and writes over it, as setproctitle does. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MOST_VARIABLES 4096

int main(int argc, char **argv, char **variables)
{
    static char *copies[MOST_VARIABLES + 1];
    size_t count = 0;
    for (; argc > 1 && count < MOST_VARIABLES && variables[count]; count++) {
        copies[count] = strdup(variables[count]);
        memset(variables[count], 0, strlen(variables[count]));
    }
#ifdef BY_SETENV /* so that only the C library has the variable `environ` */
    clearenv();
    for (size_t i = 0; i < count; i++)
        putenv(copies[i]);
#else
    environ = count ? copies : environ;
#endif
    printf("ready %s\n", argv[argc - 1]);
    fflush(stdout);
    pause();
}
