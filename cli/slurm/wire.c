#include "cli/slurm/wire.h"

#include <stdio.h>
#include <string.h>

#define MARK "@stackshot "
/* Six bits make a character, counted from this one. */
#define ZERO '0'

static void put_encoded(const unsigned char *bytes, size_t size)
{
    unsigned bits = 0, count = 0;
    for (size_t i = 0; i < size; i++) {
        bits = (bits << 8 | bytes[i]) & 0xffff;
        for (count += 8; count >= 6; count -= 6)
            putchar(ZERO + (int)(bits >> (count - 6) & 63));
    }
    if (count)
        putchar(ZERO + (int)(bits << (6 - count) & 63));
}

bool wire_send(const char *node, enum wire_kind kind, const void *bytes, size_t size)
{
    size_t sent = 0;
    do {
        size_t part = size - sent < WIRE_PAYLOAD ? size - sent : WIRE_PAYLOAD;
        printf(MARK "%s %c ", node, kind);
        put_encoded((const unsigned char *)bytes + sent, part);
        putchar('\n');
        if (fflush(stdout))
            return false;
        sent += part;
    } while (kind == WIRE_DATA && sent < size);
    return true;
}

static bool decode(const char *text, struct wire_line *line)
{
    unsigned bits = 0, count = 0;
    for (line->size = 0; *text; text++) {
        if (*text < ZERO || *text >= ZERO + 64 || line->size == WIRE_PAYLOAD)
            return false;
        bits = (bits << 6 | (unsigned)(*text - ZERO)) & 0xffff;
        if ((count += 6) >= 8)
            line->payload[line->size++] = (char)(bits >> (count -= 8));
    }
    line->payload[line->size] = '\0';
    return true;
}

bool wire_parse(char *text, struct wire_line *line)
{
    char *rest = strstr(text, MARK);
    if (!rest)
        return false;
    rest += strlen(MARK);
    line->node = strsep(&rest, " ");
    if (!rest || !rest[0] || rest[1] != ' ')
        return false;
    line->kind = (enum wire_kind)rest[0];
    return decode(rest + 2, line);
}
