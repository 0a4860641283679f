/*
 * What a node's sampler tells the login node. srun mixes the output of its tasks, but keeps whole
 * any line under 1 KiB, so all goes in short lines of text that name their node.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define WIRE_PAYLOAD 540 /* bytes in a line */

enum wire_kind {
    WIRE_DATA = 'D',    /* the next bytes of its recording */
    WIRE_DONE = 'Z',    /* the last line, unless it is one of those below */
    WIRE_NO_TASK = 'N', /* the payload is a message */
    WIRE_FAILURE = 'E', /* likewise */
};

struct wire_line {
    const char *node;
    enum wire_kind kind;
    char payload[WIRE_PAYLOAD + 1]; /* a zero follows it */
    size_t size;
};

/* To stdout, in as many lines as it takes. False if nobody listens. */
bool wire_send(const char *node, enum wire_kind kind, const void *bytes, size_t size);
/* False for another's line, such as a prolog's. Changes `text`, into which `node` points. */
bool wire_parse(char *text, struct wire_line *line);
