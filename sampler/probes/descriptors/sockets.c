#include "sampler/probes/descriptors/sockets.h"

#include "base/text.h"
#include "sampler/probes/descriptors/socket_line.h"
#include "sampler/probes/descriptors/unix_peer.h"
#include "sampler/proc/files.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#define LISTINGS_KEPT 64
#define LINES_KEPT 100000
#define LINES_PER_CHECK 64 /* of the budget */

static const struct protocol {
    const char *kernel_name, *name, *file;
    const char *other_family; /* where the other end is, if only one of them uses IPv6 */
    bool rebinds;             /* a connection can be made anew */
} protocols[] = {
    {"TCPv6", "tcp", "net/tcp6", "net/tcp", false}, {"TCP", "tcp", "net/tcp", "net/tcp6", false},
    {"UDPv6", "udp", "net/udp6", "net/udp", true},  {"UDP", "udp", "net/udp", "net/udp6", true},
    {"UNIX", "unix", "net/unix", NULL, false},
};

/* One of those files, of one namespace, as last read. */
struct listing {
    struct table by_inode; /* struct socket_line */
    struct table by_ends;  /* the inode */
    struct table paths;
    unsigned batch;
};

static void listing_clear(struct listing *listing)
{
    table_deinit(&listing->by_inode);
    table_deinit(&listing->by_ends);
    table_deinit(&listing->paths);
}

void sockets_deinit(struct sockets *sockets)
{
    TABLE_FOR_EACH (struct listing, listing, &sockets->listings)
        listing_clear(listing);
    table_deinit(&sockets->listings);
}

static struct listing *listing_of(struct sockets *sockets, const struct query *query,
                                  const char *file)
{
    char namespace[64];
    proc_read_link(query->target.pid, query->target.tid, "ns/net", namespace, sizeof namespace);
    AUTO_FREE char *key = xasprintf("%s %s", namespace, file);
    return table_get(&sockets->listings, key, strlen(key), sizeof(struct listing), NULL);
}

static void add_line(struct listing *listing, bool is_unix, const char *text)
{
    struct socket_line line;
    if (!(is_unix ? socket_line_parse_unix : socket_line_parse_inet)(text, &line) || !line.inode)
        return;
    line.path = table_intern(&listing->paths, line.path);
    struct socket_line *kept =
        table_get(&listing->by_inode, &line.inode, sizeof line.inode, sizeof line, NULL);
    *kept = line;
    if (line.connected && !is_unix)
        *(uint64_t *)table_get(&listing->by_ends, line.ends, sizeof line.ends, sizeof line.inode,
                               NULL) = line.inode;
}

static void refresh(struct listing *listing, const struct query *query, const char *file)
{
    if (listing->batch == query->batch || !time_budget_begin(query->budget))
        return;
    FILE *in = proc_open_stream(query->target.pid, query->target.tid, file);
    listing->batch = query->batch;
    if (in) {
        listing_clear(listing);
        bool is_unix = text_ends_with(file, "unix");
        char text[512];
        for (size_t count = 1; count < LINES_KEPT && fgets(text, sizeof text, in); count++) {
            text[strcspn(text, "\n")] = '\0';
            add_line(listing, is_unix, text);
            if (count % LINES_PER_CHECK == 0 && !time_budget_remains(query->budget)) {
                listing->batch = 0; /* a query with a larger budget may read it all */
                break;
            }
        }
        fclose(in);
    }
    time_budget_end(query->budget);
}

static const struct socket_line *line_of(const struct listing *listing, uint64_t inode)
{
    return table_find(&listing->by_inode, &inode, sizeof inode);
}

/* The other end is listed once it has been accepted, which may be after the last reading. */
static uint64_t inet_peer(struct sockets *sockets, const struct query *query,
                          const struct protocol *protocol, const struct socket_line *line)
{
    const struct socket_end mirror[] = {line->ends[1], line->ends[0]};
    const char *files[] = {protocol->file, protocol->other_family};
    size_t count = socket_end_is_v4(mirror) ? 2 : 1;
    for (int fresh = 0; fresh <= socket_line_is_local(line); fresh++) {
        for (size_t i = 0; i < count; i++) {
            struct listing *listing = listing_of(sockets, query, files[i]);
            if (fresh)
                refresh(listing, query, files[i]);
            const uint64_t *inode = table_find(&listing->by_ends, mirror, sizeof mirror);
            if (inode)
                return *inode;
        }
    }
    return 0;
}

static void describe(struct sockets *sockets, const struct query *query,
                     const struct protocol *protocol, uint64_t inode, struct socket_facts *facts)
{
    struct listing *listing = listing_of(sockets, query, protocol->file);
    const struct socket_line *found = line_of(listing, inode);
    if (!found || protocol->rebinds || !(found->listener || found->connected))
        refresh(listing, query, protocol->file);
    if (!(found = line_of(listing, inode)))
        return;
    struct socket_line line = *found;
    facts->listener = line.listener;
    if (protocol->other_family) {
        facts->local = socket_end_text(&line.ends[0]);
        facts->remote = socket_end_text(&line.ends[1]);
        facts->peer = line.connected ? inet_peer(sockets, query, protocol, &line) : 0;
        return;
    }
    facts->local = xstrdup(line.path);
    if (line.listener || !time_budget_begin(query->budget))
        return;
    facts->peer = unix_peer(query->target.pid, query->target.tid, inode);
    time_budget_end(query->budget);
    if (facts->peer && !line_of(listing, facts->peer))
        refresh(listing, query, protocol->file);
    const struct socket_line *other = line_of(listing, facts->peer);
    facts->remote = other ? xstrdup(other->path) : NULL;
}

void sockets_describe(struct sockets *sockets, const struct query *query, const char *kernel_name,
                      uint64_t inode, struct socket_facts *facts)
{
    *facts = (struct socket_facts){0};
    if (table_count(&sockets->listings) > LISTINGS_KEPT)
        sockets_deinit(sockets);
    for (size_t i = 0; i < ARRAY_LENGTH(protocols); i++) {
        /* Unix sockets are UNIX or UNIX-STREAM. */
        if (protocols[i].other_family ? strcmp(kernel_name, protocols[i].kernel_name) == 0
                                      : text_starts_with(kernel_name, protocols[i].kernel_name)) {
            snprintf(facts->protocol, sizeof facts->protocol, "%s", protocols[i].name);
            describe(sockets, query, &protocols[i], inode, facts);
            return;
        }
    }
    for (size_t i = 0; kernel_name[i] && i + 1 < sizeof facts->protocol; i++)
        facts->protocol[i] = (char)tolower((unsigned char)kernel_name[i]);
}
