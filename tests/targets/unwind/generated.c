/* Spins under code that is no ELF: anonymous, or mapped from a new file at its argument. */
#include "tests/targets/unwind/chain.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

int main(int count, char **arguments)
{
#if defined(__aarch64__) && defined(FRAMELESS)
    /* str x30, [sp, -16]!; blr x0; ldr x30, [sp], 16; ret */
    static const uint32_t code[1024] = {0xf81f0ffe, 0xd63f0000, 0xf84107fe, 0xd65f03c0};
#elif defined(__aarch64__)
    /* stp x29, x30, [sp, -32]!; mov x29, sp; blr x0; ldp x29, x30, [sp], 32; ret */
    static const uint32_t code[1024] = {0xa9be7bfd, 0x910003fd, 0xd63f0000, 0xa8c27bfd, 0xd65f03c0};
#elif defined(FRAMELESS)
    /* push %rax; call *%rdi; pop %rax; ret */
    static const char code[4096] = "\x50\xff\xd7\x58\xc3";
#else
    /* push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret */
    static const char code[4096] = "\x55\x48\x89\xe5\xff\xd7\x5d\xc3";
#endif
    int fd = count > 1 ? open(arguments[1], O_RDWR | O_CREAT | O_EXCL, 0644) : -1;
    CHECK(count == 1 || write(fd, code, sizeof code) == sizeof code);
    void *memory = mmap(NULL, sizeof code, PROT_READ | PROT_WRITE | PROT_EXEC,
                        MAP_PRIVATE | (count == 1 ? MAP_ANONYMOUS : 0), fd, 0);
    CHECK(memory != MAP_FAILED);
    memcpy(memory, code, sizeof code);
    __builtin___clear_cache(memory, (char *)memory + sizeof code);
    ((void (*)(void (*)(void)))memory)(outer);
    return 0;
}
