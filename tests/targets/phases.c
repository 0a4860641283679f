/*
 * phases [MODE]: names its phases, beside a thread that only waits.
 *
 *   (none)    "solve" and then "write", 3 to 1, each for under a millisecond
 *   bad       a pointer to nothing
 *   rude      a name with a terminal escape, and no end but that of its mapping
 *   PATH      "outer" while the library at PATH, once opened, names its own
 */
#include "contrib/stackshot_phase.h"
#include "tests/targets/target.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>

void write_out(void); /* in phases_part.c */

static FRAME void solve(void)
{
    stackshot_phase("solve");
    burn(600000);
}

static FRAME void *wait_for_end(void *unused)
{
    await_line();
    _exit(0);
    return unused;
}

static const char *rude_name(void)
{
    char *pages = (char *)mmap(0, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED && mprotect(pages + 4096, 4096, PROT_NONE) == 0);
    memset(pages, 'x', 4096);
    pages[4096 - 20] = '\033';
    return pages + 4096 - 20;
}

static void run_library(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    CHECK(library);
    void (*work)(void) = (void (*)(void))dlsym(library, "write_out");
    stackshot_phase("outer");
    work();
    for (say_ready();;)
        work();
}

int main(int argc, char **argv)
{
    start_thread(wait_for_end, NULL);
    if (argc > 1 && argv[1][0] == '/')
        run_library(argv[1]);
    if (argc > 1) {
        stackshot_phase(strcmp(argv[1], "bad") ? rude_name() : (const char *)8);
        for (say_ready();;)
            pause();
    }
    solve();
    for (say_ready();;) {
        solve();
        write_out();
    }
}
