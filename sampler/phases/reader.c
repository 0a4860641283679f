#include "sampler/phases/reader.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>

#define NAME_LENGTH 63
#define SMALLEST_PAGE 4096

/* The signature tells an anchor from whatever took its place after dlclose or execve. */
struct anchor {
    char signature[8];
    uint64_t variable;
};

size_t phase_peek(pid_t tid, uint64_t address, void *bytes, size_t size)
{
    /* A partial transfer is promised only between whole pieces. */
    size_t first = SMALLEST_PAGE - address % SMALLEST_PAGE;
    first = first < size ? first : size;
    struct iovec there[] = {{(void *)(uintptr_t)address, first},
                            {(void *)(uintptr_t)(address + first), size - first}};
    ssize_t got = process_vm_readv(tid, &(struct iovec){bytes, size}, 1, there, 2, 0);
    return got < 0 ? 0 : (size_t)got;
}

/* Returns 0 if there is no anchor there. */
static uint64_t find_variable(const struct phase_reader *reader, pid_t *tid, uint64_t address)
{
    struct anchor anchor;
    errno = 0;
    size_t got = phase_peek(*tid, address, &anchor, sizeof anchor);
    if (errno == ESRCH)
        got = phase_peek(*tid = reader->tid, address, &anchor, sizeof anchor);
    bool whole = got == sizeof anchor;
    return whole && !memcmp(anchor.signature, "ss:phase", sizeof anchor.signature) ? anchor.variable
                                                                                   : 0;
}

static void add_name(pid_t tid, uint64_t variable, char name[PHASE_TEXT])
{
    uint64_t pointer;
    char text[NAME_LENGTH + 1] = "";
    if (phase_peek(tid, variable, &pointer, sizeof pointer) != sizeof pointer || !pointer)
        return;
    bool readable = phase_peek(tid, pointer, text, NAME_LENGTH);
    size_t used = strlen(name);
    if (*text || !readable)
        snprintf(name + used, PHASE_TEXT - used, "%s%s", used ? "/" : "",
                 readable ? text : "[unreadable]");
}

bool phase_read(struct phase_reader *reader, pid_t pid, char name[PHASE_TEXT])
{
    uint64_t variables[PHASE_ANCHORS], anchor;
    *name = 0;
    for (size_t i = 0; i < PHASE_ANCHORS && (anchor = reader->anchors[i]); i++) {
        variables[i] = find_variable(reader, &pid, anchor);
        size_t first = 0;
        while (variables[first] != variables[i])
            first++;
        if (variables[i] && first == i)
            add_name(pid, variables[i], name);
    }
    bool was_named = reader->named;
    reader->named = *name;
    return was_named || reader->named;
}
