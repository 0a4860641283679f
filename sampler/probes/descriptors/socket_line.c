#include "sampler/probes/descriptors/socket_line.h"

#include "base/memory.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <string.h>

#define UNIX_ACCEPTS 0x10000 /* __SO_ACCEPTCON */
#define UNIX_CONNECTED 3     /* SS_CONNECTED */

static const uint8_t v4_prefix[12] = {[10] = 0xff, [11] = 0xff};

static const char *skip_words(const char *text, int count)
{
    for (text += strspn(text, " "); count > 0; count--) {
        text += strcspn(text, " ");
        text += strspn(text, " ");
    }
    return text;
}

/* The kernel prints each 32 bits of an address as a number in the host's byte order. */
static bool parse_end(const char *text, struct socket_end *end)
{
    size_t digits = strspn(text, "0123456789ABCDEF");
    if ((digits != 8 && digits != 32) || text[digits] != ':')
        return false;
    memcpy(end->address, v4_prefix, sizeof v4_prefix);
    for (size_t at = 0; at < digits; at += 8) {
        char hex[9] = {0};
        uint32_t word = (uint32_t)strtoul(memcpy(hex, text + at, 8), NULL, 16);
        memcpy(end->address + sizeof end->address - (digits - at) / 2, &word, sizeof word);
    }
    end->port = (uint16_t)strtoul(text + digits + 1, NULL, 16);
    return true;
}

bool socket_line_parse_inet(const char *text, struct socket_line *line)
{
    *line = (struct socket_line){0};
    const char *local = skip_words(text, 1), *remote = skip_words(local, 1);
    const char *state = skip_words(remote, 1), *inode = skip_words(state, 6);
    if (!parse_end(local, &line->ends[0]) || !parse_end(remote, &line->ends[1]) || !*inode)
        return false;
    line->listener = strtoul(state, NULL, 16) == TCP_LISTEN;
    line->connected = line->ends[1].port != 0;
    line->inode = strtoull(inode, NULL, 10);
    return true;
}

bool socket_line_parse_unix(const char *text, struct socket_line *line)
{
    *line = (struct socket_line){0};
    const char *flags = skip_words(text, 3), *state = skip_words(flags, 2);
    const char *inode = skip_words(state, 1);
    char *rest;
    line->inode = strtoull(inode, &rest, 10);
    line->listener = strtoul(flags, NULL, 16) & UNIX_ACCEPTS;
    line->connected = strtoul(state, NULL, 16) == UNIX_CONNECTED;
    line->path = rest[0] == ' ' && rest[1] ? rest + 1 : NULL;
    return rest != inode && text[strspn(text, "0123456789abcdef")] == ':';
}

bool socket_end_is_v4(const struct socket_end *end)
{
    return memcmp(end->address, v4_prefix, sizeof v4_prefix) == 0;
}

char *socket_end_text(const struct socket_end *end)
{
    char address[INET6_ADDRSTRLEN];
    bool v4 = socket_end_is_v4(end);
    if (!end->port ||
        !inet_ntop(v4 ? AF_INET : AF_INET6, end->address + (v4 ? sizeof v4_prefix : 0), address,
                   sizeof address))
        return NULL;
    return xasprintf("%s%s%s:%u", v4 ? "" : "[", address, v4 ? "" : "]", end->port);
}

bool socket_line_is_local(const struct socket_line *line)
{
    const struct socket_end *remote = &line->ends[1];
    return (socket_end_is_v4(remote) && remote->address[sizeof v4_prefix] == IN_LOOPBACKNET) ||
           memcmp(line->ends[0].address, remote->address, sizeof remote->address) == 0;
}
