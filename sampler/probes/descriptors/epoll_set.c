#include "sampler/probes/descriptors/epoll_set.h"

#include "base/text.h"
#include "sampler/proc/files.h"

#include <stdio.h>
#include <string.h>

#define SMALL_TABLE 256 /* of descriptors */
#define READ_PAUSE_RATIO 2000

static void add_member(struct epoll_set *set, const char *line)
{
    const char *inode = strstr(line, " ino:");
    struct epoll_member member = {(int)strtol(line + strlen("tfd:"), NULL, 10),
                                  inode ? strtoull(inode + strlen(" ino:"), NULL, 16) : 0};
    set->total++;
    uint32_t at = set->count;
    set->count += set->count < LIMIT_WATCHED;
    for (; at > 0 && set->members[at - 1].number > member.number; at--)
        if (at < LIMIT_WATCHED)
            set->members[at] = set->members[at - 1];
    if (at < LIMIT_WATCHED)
        set->members[at] = member;
}

static void read_set(struct epoll_set *set, const struct query *query, int number)
{
    char line[256];
    snprintf(line, sizeof line, "fdinfo/%d", number);
    FILE *in = proc_open_stream(query->target.pid, query->target.tid, line);
    while (in && fgets(line, sizeof line, in))
        if (text_starts_with(line, "tfd:"))
            add_member(set, line);
    if (in)
        fclose(in);
}

void epoll_set_update(struct epoll_set *set, const struct query *query, int number, bool if_large)
{
    if (set->batch == query->batch || (clock_now() < set->next_ns && (set->batch || !if_large)))
        return;
    int64_t before = clock_read(CLOCK_THREAD_CPUTIME_ID);
    uint64_t size;
    *set = (struct epoll_set){0};
    if (if_large || (proc_read_status(query->target.pid, query->target.tid, "FDSize", 10, &size) &&
                     size <= SMALL_TABLE)) {
        set->batch = query->batch;
        read_set(set, query, number);
    }
    set->next_ns = clock_now() + (clock_read(CLOCK_THREAD_CPUTIME_ID) - before) * READ_PAUSE_RATIO;
}
