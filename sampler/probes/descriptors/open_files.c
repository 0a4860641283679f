#include "sampler/probes/descriptors/open_files.h"

#include "base/text.h"
#include "sampler/proc/files.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/xattr.h>

#define FILES_KEPT 16384
#define FIRST_RECHECK (100 * MILLISECOND)
#define LONGEST_RECHECK (60 * SECOND)

static void forget_files(struct open_files *files)
{
    TABLE_FOR_EACH (struct open_file, file, &files->by_number) {
        free(file->link);
        free(file->origin.locations);
    }
    table_deinit(&files->by_number);
}

void open_files_deinit(struct open_files *files)
{
    forget_files(files);
    files->origins = (struct origin_source){0};
}

static struct open_file *file_of(struct open_files *files, int number)
{
    if (table_count(&files->by_number) > FILES_KEPT)
        forget_files(files);
    struct open_file *file =
        table_get(&files->by_number, &number, sizeof number, sizeof *file, NULL);
    file->number = number;
    return file;
}

static void set_link(struct open_file *file, const struct query *query, const char *link)
{
    if (file->link && link && strcmp(file->link, link) == 0)
        return;
    free(file->link);
    free(file->origin.locations);
    *file = (struct open_file){.number = file->number,
                               .link = xstrdup(link),
                               .since_ns = clock_now(),
                               .first_batch = query->batch};
}

static bool read_link(const struct query *query, int number, char link[PATH_MAX])
{
    char name[32];
    snprintf(name, sizeof name, "fd/%d", number);
    return proc_read_link(query->target.pid, query->target.tid, name, link, PATH_MAX);
}

struct open_file *open_files_check(struct open_files *files, const struct query *query, int number)
{
    struct open_file *file = file_of(files, number);
    char link[PATH_MAX];
    if (file->checked_batch != query->batch)
        set_link(file, query, read_link(query, number, link) ? link : NULL);
    file->checked_batch = query->batch;
    return file->link ? file : NULL;
}

struct open_file *open_files_note(struct open_files *files, const struct query *query, int number,
                                  const char *link)
{
    struct open_file *file = file_of(files, number);
    set_link(file, query, link);
    return file;
}

bool open_file_is_current(const struct open_file *file, const struct query *query)
{
    char link[PATH_MAX];
    return read_link(query, file->number, link) && strcmp(link, file->link) == 0;
}

static enum descriptor_kind kind_of(const struct open_file *file, const struct query *query)
{
    static const struct {
        const char *prefix;
        enum descriptor_kind kind;
    } prefixes[] = {
        {"socket:", DESCRIPTOR_SOCKET},        {"pipe:", DESCRIPTOR_PIPE},
        {"anon_inode:", DESCRIPTOR_EVENT},     {"/dev/pts/", DESCRIPTOR_TERMINAL},
        {"/dev/ptmx", DESCRIPTOR_TERMINAL},    {"/dev/tty", DESCRIPTOR_TERMINAL},
        {"/dev/console", DESCRIPTOR_TERMINAL}, {"/dev/shm/", DESCRIPTOR_FILE},
        {"/dev/", DESCRIPTOR_DEVICE},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(prefixes); i++)
        if (text_starts_with(file->link, prefixes[i].prefix))
            return prefixes[i].kind;
    if (file->link[0] != '/')
        return DESCRIPTOR_OTHER;
    return proc_is_fifo(query->target.pid, query->target.tid, file->number) &&
                   open_file_is_current(file, query)
               ? DESCRIPTOR_PIPE
               : DESCRIPTOR_FILE;
}

static void add_peer(struct descriptor *draft, struct file_sources *sources,
                     const struct query *query, struct endpoint other_end)
{
    bool shared;
    const struct process *peer = peers_find(&sources->peers, query, other_end, &shared);
    if (!peer)
        return;
    draft->peer_pid = peer->pid;
    draft->peer_rank = peer->rank;
    draft->peer_name = peer->name;
    draft->peer_shared = shared;
}

/* Asked through the number, which is why the link is checked after. NULL if nothing was learnt. */
static const struct descriptor *inspect(const struct open_file *file, struct file_sources *sources,
                                        const struct query *query, struct descriptor draft)
{
    char path[64], protocol[32] = {0};
    struct endpoint endpoint;
    snprintf(path, sizeof path, "/proc/%d/task/%d/fd/%d", query->target.pid, query->target.tid,
             file->number);
    if (descriptor_store_is_full(&sources->store) ||
        !endpoint_of(query->target.pid, query->target.tid, file->number, file->link, &endpoint) ||
        (endpoint.kind == ENDPOINT_SOCKET &&
         getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1) <= 0) ||
        !open_file_is_current(file, query))
        return NULL;
    if (endpoint.kind != ENDPOINT_SOCKET) {
        endpoint.kind = endpoint.kind == ENDPOINT_READ_END ? ENDPOINT_WRITE_END : ENDPOINT_READ_END;
        add_peer(&draft, sources, query, endpoint);
        return descriptor_store_keep(&sources->store, &draft, NULL);
    }
    struct socket_facts facts;
    sockets_describe(&sources->sockets, query, protocol, endpoint.inode, &facts);
    AUTO_FREE char *local = facts.local;
    AUTO_FREE char *remote = facts.remote;
    if (file->described && file->described->local && !local)
        return NULL;
    draft.protocol = facts.protocol;
    draft.listener = facts.listener;
    draft.local = local;
    draft.remote = remote;
    if (facts.peer)
        add_peer(&draft, sources, query, (struct endpoint){facts.peer, ENDPOINT_SOCKET});
    return descriptor_store_keep(&sources->store, &draft, NULL);
}

void open_file_describe(struct open_file *file, struct file_sources *sources,
                        const struct query *query)
{
    int64_t now = clock_now();
    bool larger =
        !file->largest_budget || query->budget->capacity_ns > file->largest_budget->capacity_ns;
    if (file->described && now < file->recheck_ns && !larger)
        return;
    struct descriptor bare = {.name = file->link, .number = file->number};
    bare.kind = file->described ? file->described->kind : kind_of(file, query);
    const struct descriptor *found = inspect(file, sources, query, bare);
    if (found || !file->described) {
        file->described = found ? found : descriptor_store_keep(&sources->store, &bare, NULL);
        file->with_origin = NULL;
    }
    file->largest_budget = larger ? query->budget : file->largest_budget;
    file->recheck_interval_ns =
        file->recheck_interval_ns ? 2 * file->recheck_interval_ns : FIRST_RECHECK;
    file->recheck_interval_ns =
        file->recheck_interval_ns < LONGEST_RECHECK ? file->recheck_interval_ns : LONGEST_RECHECK;
    file->recheck_ns = now + file->recheck_interval_ns;
}
