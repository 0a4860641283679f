#include "sampler/probes/phases/reader.h"

#include <stdio.h>
#include <string.h>

#define NAME_LENGTH 63

/* The signature tells an anchor from whatever took its place after dlclose or execve. */
struct anchor {
    char signature[8];
    uint64_t variable;
};

/* Returns 0 if there is no anchor there. */
static uint64_t find_variable(const struct target_reader *target, uint64_t address)
{
    struct anchor anchor;
    return target_read_exactly(target, address, &anchor, sizeof anchor) &&
                   !memcmp(anchor.signature, "ss:phase", sizeof anchor.signature)
               ? anchor.variable
               : 0;
}

static void add_name(const struct target_reader *target, uint64_t variable, char name[PHASE_TEXT])
{
    uint64_t pointer;
    char text[NAME_LENGTH + 1] = "";
    if (!target_read_exactly(target, variable, &pointer, sizeof pointer) || !pointer)
        return;
    bool readable = target_read(target, pointer, text, NAME_LENGTH);
    size_t used = strlen(name);
    if (*text || !readable)
        snprintf(name + used, PHASE_TEXT - used, "%s%s", used ? "/" : "",
                 readable ? text : "[unreadable]");
}

bool phase_read(struct phase_reader *reader, const struct target_reader *target,
                char name[PHASE_TEXT])
{
    uint64_t variables[PHASE_ANCHORS], anchor;
    *name = 0;
    for (size_t i = 0; i < PHASE_ANCHORS && (anchor = reader->anchors.addresses[i]); i++) {
        variables[i] = find_variable(target, anchor);
        size_t first = 0;
        while (variables[first] != variables[i])
            first++;
        if (variables[i] && first == i)
            add_name(target, variables[i], name);
    }
    bool was_named = reader->named;
    reader->named = *name;
    return was_named || reader->named;
}
