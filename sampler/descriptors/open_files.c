#include "sampler/descriptors/open_files.h"

#include "base/text.h"
#include "sampler/proc/files.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/xattr.h>

#define FILES_KEPT 16384
#define FIRST_PATIENCE (100 * MILLISECOND)
#define LONGEST_PATIENCE (60 * SECOND)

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

static void set_link(struct open_file *file, const struct inquiry *inquiry, const char *link)
{
    if (file->link && link && strcmp(file->link, link) == 0)
        return;
    free(file->link);
    free(file->origin.locations);
    *file = (struct open_file){.number = file->number,
                               .link = xstrdup(link),
                               .since_ns = clock_now(),
                               .first_batch = inquiry->batch};
}

static bool read_link(const struct inquiry *inquiry, int number, char link[PATH_MAX])
{
    char name[32];
    snprintf(name, sizeof name, "fd/%d", number);
    return proc_read_link(inquiry->target.pid, inquiry->target.tid, name, link, PATH_MAX);
}

struct open_file *open_files_check(struct open_files *files, const struct inquiry *inquiry,
                                   int number)
{
    struct open_file *file = file_of(files, number);
    char link[PATH_MAX];
    if (file->checked_batch != inquiry->batch)
        set_link(file, inquiry, read_link(inquiry, number, link) ? link : NULL);
    file->checked_batch = inquiry->batch;
    return file->link ? file : NULL;
}

struct open_file *open_files_note(struct open_files *files, const struct inquiry *inquiry,
                                  int number, const char *link)
{
    struct open_file *file = file_of(files, number);
    set_link(file, inquiry, link);
    return file;
}

bool open_file_is_current(const struct open_file *file, const struct inquiry *inquiry)
{
    char link[PATH_MAX];
    return read_link(inquiry, file->number, link) && strcmp(link, file->link) == 0;
}

static enum descriptor_kind kind_of(const struct open_file *file, const struct inquiry *inquiry)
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
    return proc_is_fifo(inquiry->target.pid, inquiry->target.tid, file->number) &&
                   open_file_is_current(file, inquiry)
               ? DESCRIPTOR_PIPE
               : DESCRIPTOR_FILE;
}

static void add_peer(struct descriptor *draft, struct file_sources *sources,
                     const struct inquiry *inquiry, struct held other_end)
{
    bool shared;
    const struct process *peer = peers_find(&sources->peers, inquiry, other_end, &shared);
    if (!peer)
        return;
    draft->peer_pid = peer->pid;
    draft->peer_rank = peer->rank;
    draft->peer_name = peer->name;
    draft->peer_shared = shared;
}

/* Asked through the number, which is why the link is checked after. NULL if nothing was learnt. */
static const struct descriptor *study(const struct open_file *file, struct file_sources *sources,
                                      const struct inquiry *inquiry, struct descriptor draft)
{
    char path[64], protocol[32] = {0};
    struct held held;
    snprintf(path, sizeof path, "/proc/%d/task/%d/fd/%d", inquiry->target.pid, inquiry->target.tid,
             file->number);
    if (descriptor_store_is_full(&sources->store) ||
        !held_by(inquiry->target.pid, inquiry->target.tid, file->number, file->link, &held) ||
        (held.kind == HELD_SOCKET &&
         getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1) <= 0) ||
        !open_file_is_current(file, inquiry))
        return NULL;
    if (held.kind != HELD_SOCKET) {
        held.kind = held.kind == HELD_READ_END ? HELD_WRITE_END : HELD_READ_END;
        add_peer(&draft, sources, inquiry, held);
        return descriptor_store_keep(&sources->store, &draft, NULL);
    }
    struct socket_facts facts;
    sockets_describe(&sources->sockets, inquiry, protocol, held.inode, &facts);
    AUTO_FREE char *local = facts.local;
    AUTO_FREE char *remote = facts.remote;
    if (file->described && file->described->local && !local)
        return NULL;
    draft.protocol = facts.protocol;
    draft.listener = facts.listener;
    draft.local = local;
    draft.remote = remote;
    if (facts.peer)
        add_peer(&draft, sources, inquiry, (struct held){facts.peer, HELD_SOCKET});
    return descriptor_store_keep(&sources->store, &draft, NULL);
}

void open_file_describe(struct open_file *file, struct file_sources *sources,
                        const struct inquiry *inquiry)
{
    int64_t now = clock_now();
    bool richer = !file->reviewer || inquiry->allowance->most_ns > file->reviewer->most_ns;
    if (file->described && now < file->review_ns && !richer)
        return;
    struct descriptor bare = {.name = file->link, .number = file->number};
    bare.kind = file->described ? file->described->kind : kind_of(file, inquiry);
    const struct descriptor *found = study(file, sources, inquiry, bare);
    if (found || !file->described) {
        file->described = found ? found : descriptor_store_keep(&sources->store, &bare, NULL);
        file->with_origin = NULL;
    }
    file->reviewer = richer ? inquiry->allowance : file->reviewer;
    file->patience_ns = file->patience_ns ? 2 * file->patience_ns : FIRST_PATIENCE;
    file->patience_ns = file->patience_ns < LONGEST_PATIENCE ? file->patience_ns : LONGEST_PATIENCE;
    file->review_ns = now + file->patience_ns;
}
