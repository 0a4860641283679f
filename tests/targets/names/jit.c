/* Runs code that it has written itself, and prints where that is. */
#include "tests/targets/target.h"

#include <string.h>
#include <sys/mman.h>

int main(void)
{
    static const unsigned char loop[] = {0xeb, 0xfe}; /* a jump to itself */
    void *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(code != MAP_FAILED);
    memcpy(code, loop, sizeof loop);
    printf("ready %lx\n", (unsigned long)code);
    fflush(stdout);
    ((void (*)(void))code)();
    return 0;
}
