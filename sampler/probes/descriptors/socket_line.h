/* Parses the lines of /proc/PID/net/tcp, udp, tcp6, udp6 and unix. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* An IPv4 address is kept mapped into IPv6, so that both ends of a mixed connection agree. */
struct socket_end {
    uint8_t address[16];
    uint16_t port;
};

struct socket_line {
    uint64_t inode; /* 0 if no process has it yet, or any more */
    bool listener, connected;
    struct socket_end ends[2]; /* local, then remote */
    const char *path;          /* of a unix socket, within the text; or NULL */
};

/* Both take a line without its newline, and return false for the heading or anything else. */
bool socket_line_parse_inet(const char *text, struct socket_line *line);
bool socket_line_parse_unix(const char *text, struct socket_line *line);

/* "10.0.0.1:80" or "[::1]:80", which the caller frees; NULL without a port. */
char *socket_end_text(const struct socket_end *end);
bool socket_end_is_v4(const struct socket_end *end);
/* Whether the connection never leaves the host, as far as its addresses tell. */
bool socket_line_is_local(const struct socket_line *line);
