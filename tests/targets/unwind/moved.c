/*
 * A library that, when preloaded, moves the program onto other memory at the same addresses, as the
 * helpers for huge pages do. $MOVE says what: code, start (of it), head (all up to its end), all;
 * and $ONTO where: anonymous, shared, memfd.
 */
#include "tests/targets/target.h"

#include <link.h>
#include <string.h>
#include <sys/mman.h>

static int is(const char *variable, const char *value)
{
    const char *found = getenv(variable);
    return found && strcmp(found, value) == 0;
}

static void move(uintptr_t start, uintptr_t end, int protection)
{
    size_t size = end - start;
    int fd = is("ONTO", "memfd") ? memfd_create("text", 0) : -1;
    CHECK(fd < 0 || ftruncate(fd, (off_t)size) == 0);
    int flags = is("ONTO", "anonymous") ? MAP_PRIVATE : MAP_SHARED;
    void *copy = mmap(NULL, size, PROT_WRITE, flags | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);
    CHECK(copy != MAP_FAILED);
    memcpy(copy, (void *)start, size);
    CHECK(mprotect(copy, size, protection) == 0);
    CHECK(mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) != MAP_FAILED);
}

static int move_program(struct dl_phdr_info *program, size_t size, void *unused)
{
    (void)size, (void)unused;
    uintptr_t page = getpagesize(), first = 0;
    for (const ElfW(Phdr) *segment = program->dlpi_phdr;
         segment < program->dlpi_phdr + program->dlpi_phnum; segment++) {
        if (segment->p_type != PT_LOAD)
            continue;
        uintptr_t address = program->dlpi_addr + segment->p_vaddr;
        uintptr_t start = address & -page, end = (address + segment->p_memsz + page - 1) & -page;
        first = first ? first : start;
        if (segment->p_flags & PF_X)
            move(is("MOVE", "head") ? first : start, is("MOVE", "start") ? start + page : end,
                 PROT_READ | PROT_EXEC);
        else if (is("MOVE", "all"))
            move(start, end, PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0));
    }
    return 1;
}

static __attribute__((constructor)) void start(void)
{
    dl_iterate_phdr(move_program, NULL);
}
