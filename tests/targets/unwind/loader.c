/* For each line "FUNCTION PATH", loads that library in place of the last and spins under it. */
#include "tests/targets/target.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>

static void *function;

static inline __attribute__((always_inline)) void spin_until_line(void)
{
    printf("ready %p\n", function);
    fflush(stdout);
    while (poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 0) == 0)
        burn(1000000);
}

/* The first library calls one and later ones the other, so a stack shows which was loaded. */
static FRAME void work(void)
{
    spin_until_line();
}

static FRAME void other_work(void)
{
    spin_until_line();
}

/* With an argument, maps that file as data first. */
int main(int count, char **arguments)
{
    CHECK(count == 1 || mmap(NULL, 1 << 16, PROT_READ, MAP_PRIVATE, open(arguments[1], O_RDONLY),
                             0) != MAP_FAILED);
    say_ready();
    void (*callback)(void) = work;
    for (char line[4096]; fgets(line, sizeof line, stdin);) {
        const char *name = strtok(line, " "), *path = strtok(NULL, "\n");
        void *library = dlopen(path, RTLD_NOW);
        CHECK(library && (function = dlsym(library, name)));
        ((void (*)(void (*)(void)))function)(callback);
        callback = other_work;
        dlclose(library);
    }
    return 0;
}
