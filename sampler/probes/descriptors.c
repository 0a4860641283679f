/*
 * Gives a sample the descriptor that its call works on, or the set that it watches. Most of this
 * happens after the shot, so a number is named only if it cannot have been given out again since.
 */
#include "base/text.h"
#include "sampler/calls/calls.h"
#include "sampler/probes/descriptors/epoll_set.h"
#include "sampler/probes/descriptors/open_files.h"
#include "sampler/probes/descriptors/poll_set.h"
#include "sampler/probes/probe.h"
#include "sampler/proc/files.h"
#include "sampler/target/live.h"

#include <limits.h>
#include <string.h>

/* Every parked helper thread has a set, and few are of interest. */
#define WATCHED_WHILE_WAITING 4
#define EPOLL_SETS_KEPT 1024
#define PRIMED_NUMBERS 64

/* Now, and not when the sample is unwound: by then the number could mean another file. */
static void copy(const void *state, const struct target_reader *target, struct raw_sample *draft)
{
    (void)state;
    if (target_is_core(target))
        return;
    if (call_nature(raw_sample_call_number(draft))->traits & CALL_ON_DESCRIPTOR) {
        char file[32], link[PATH_MAX];
        snprintf(file, sizeof file, "fd/%d", (int)draft->call.arguments[0]);
        if (proc_read_link(draft->pid, draft->tid, file, link, sizeof link))
            raw_sample_attach(draft, ATTACHMENT_DESCRIPTOR, link, strlen(link) + 1);
        return;
    }
    struct poll_set set;
    poll_set_copy(target, draft, &set);
    if (set.total)
        raw_sample_attach(draft, ATTACHMENT_POLL_SET, &set, sizeof set);
}

/* What the programs of a run share. It owns what samples point to. */
struct run_files {
    struct file_sources sources;
    struct time_budget for_work, for_waits;
};

struct program_files {
    struct run_files *shared;
    const struct probed_program *program;
    struct open_files open;
    struct table epoll_sets;
};

/* One sample's worth of describing. */
struct lookup {
    struct program_files *files;
    const struct raw_sample *raw;
    struct query query;
    bool waiting;
};

static void *run_create(struct probe_run *run)
{
    (void)run;
    struct run_files *shared = NEW(struct run_files);
    shared->for_work = (struct time_budget){.capacity_ns = 200 * MILLISECOND, .refill_ratio = 500};
    shared->for_waits = (struct time_budget){.capacity_ns = 10 * MILLISECOND, .refill_ratio = 2000};
    return shared;
}

static void run_destroy(void *shared)
{
    struct file_sources *sources = &((struct run_files *)shared)->sources;
    descriptor_store_deinit(&sources->store);
    sockets_deinit(&sources->sockets);
    peers_deinit(&sources->peers);
    free(shared);
}

static void *program_create(void *shared, const struct probed_program *program, pid_t tid)
{
    (void)tid;
    struct program_files *files = NEW(struct program_files);
    files->shared = shared;
    files->program = program;
    return files;
}

static void program_destroy(void *state)
{
    struct program_files *files = state;
    open_files_deinit(&files->open);
    table_deinit(&files->epoll_sets);
    free(files);
}

static void update_origin(const struct lookup *lookup, struct open_file *file)
{
    if (file->origin_batch == lookup->query.batch)
        return;
    file->origin_batch = lookup->query.batch;
    if (!origin_update(&file->origin, &lookup->files->open.origins, &lookup->query, file->number,
                       lookup->files->program->run->unwinder, lookup->files->program->space))
        return;
    file->with_origin = NULL;
    if (!open_file_is_current(file, &lookup->query)) {
        free(file->origin.locations);
        file->origin = (struct origin){0};
    }
}

static const struct descriptor *describe_file(const struct lookup *lookup, struct open_file *file)
{
    struct file_sources *sources = &lookup->files->shared->sources;
    open_file_describe(file, sources, &lookup->query);
    if (!lookup->files->program->run->origins)
        return file->described;
    update_origin(lookup, file);
    /* Eventfds all have one link, so this may be a later one under the same number. */
    if (file->origin.stamp.made_ns > lookup->raw->time_ns)
        return file->described;
    if (!file->with_origin)
        file->with_origin = descriptor_store_keep(&sources->store, file->described, &file->origin);
    return file->with_origin;
}

static bool is_still_blocked(const struct raw_sample *raw)
{
    char text[96];
    struct proc_schedstat now;
    return raw_sample_is_blocked(raw) &&
           proc_read(raw->pid, raw->tid, "schedstat", text, sizeof text) &&
           parse_schedstat(text, &now) && now.runs == raw->schedstat.runs;
}

/* The numbers that a call watches, and what each must agree with. */
struct watched_numbers {
    uint32_t total, count;
    struct epoll_member members[LIMIT_WATCHED];
    unsigned batch; /* in which the numbers were read */
};

static bool is_same_file(const struct open_file *file, const struct watched_numbers *numbers,
                         uint64_t inode)
{
    bool shows_inode =
        text_starts_with(file->link, "socket:[") || text_starts_with(file->link, "pipe:[");
    if (inode && shows_inode)
        return strtoull(strchr(file->link, '[') + 1, NULL, 10) == inode;
    return file->first_batch <= numbers->batch;
}

/* A link counts if it was the same before the shot as after, or if the call has not returned. */
static const struct watched_set *watch_of(const struct lookup *lookup,
                                          const struct watched_numbers *numbers)
{
    const struct descriptor *descriptors[LIMIT_WATCHED];
    uint32_t count = 0, most = lookup->waiting ? WATCHED_WHILE_WAITING : LIMIT_WATCHED;
    for (uint32_t i = 0; i < numbers->count && i < most; i++) {
        struct open_file *file =
            open_files_check(&lookup->files->open, &lookup->query, numbers->members[i].number);
        if (file && is_same_file(file, numbers, numbers->members[i].inode) &&
            (file->since_ns < lookup->raw->time_ns || is_still_blocked(lookup->raw)))
            descriptors[count++] = describe_file(lookup, file);
    }
    return numbers->total ? descriptor_store_watch(&lookup->files->shared->sources.store,
                                                   numbers->total, descriptors, count)
                          : NULL;
}

static const struct watched_set *watch_of_poll(const struct lookup *lookup,
                                               const struct poll_set *set)
{
    struct watched_numbers numbers = {
        .total = set->total, .count = set->count, .batch = lookup->query.batch};
    for (uint32_t i = 0; i < numbers.count; i++)
        numbers.members[i].number = set->numbers[i];
    return watch_of(lookup, &numbers);
}

static const struct watched_set *watch_of_epoll(const struct lookup *lookup)
{
    int number = (int)lookup->raw->call.arguments[0];
    struct table *sets = &lookup->files->epoll_sets;
    if (table_count(sets) > EPOLL_SETS_KEPT)
        table_deinit(sets);
    struct epoll_set *set = table_get(sets, &number, sizeof number, sizeof *set, NULL);
    epoll_set_update(set, &lookup->query, number, !lookup->waiting);
    struct watched_numbers numbers = {
        .total = set->total, .count = set->count, .batch = set->batch};
    memcpy(numbers.members, set->members, sizeof numbers.members);
    return watch_of(lookup, &numbers);
}

static void prepare(void *state, pid_t tid)
{
    struct program_files *files = state;
    struct query query = {target_live(files->program->pid, tid), files->program->run->batch, NULL};
    for (int number = 0; number < PRIMED_NUMBERS; number++)
        open_files_check(&files->open, &query, number);
}

/* Waiting for something to happen, as idle threads do, and not for a file or for room to write. */
static bool is_waiting(const struct raw_sample *raw, const char *link, const struct sample *sample)
{
    if (!link)
        return sample->timeout_ns != 0;
    return raw->listed_state == STATE_SLEEPING && !strstr(sample->syscall, "write") &&
           !strstr(sample->syscall, "send");
}

static void describe(void *state, const struct probed_sample *probed)
{
    struct program_files *files = state;
    const struct raw_sample *raw = probed->raw;
    struct sample *sample = &probed->message->sample;
    if (!sample->syscall || target_is_core(&files->program->target))
        return;
    const char *link = raw_sample_attachment(raw, ATTACHMENT_DESCRIPTOR);
    const struct poll_set *set = raw_sample_attachment(raw, ATTACHMENT_POLL_SET);
    bool waiting = is_waiting(raw, link, sample);
    struct lookup lookup = {files,
                            raw,
                            {target_live(raw->pid, raw->tid), files->program->run->batch,
                             waiting ? &files->shared->for_waits : &files->shared->for_work},
                            waiting};
    if (link)
        sample->descriptor =
            describe_file(&lookup, open_files_note(&files->open, &lookup.query,
                                                   (int)raw->call.arguments[0], link));
    else if (set)
        sample->watch = watch_of_poll(&lookup, set);
    else if (text_starts_with(sample->syscall, "epoll_") && strstr(sample->syscall, "wait"))
        sample->watch = watch_of_epoll(&lookup);
}

const struct probe descriptors_probe = {
    .copy = copy,
    .run_create = run_create,
    .run_destroy = run_destroy,
    .program_create = program_create,
    .program_destroy = program_destroy,
    .prepare = prepare,
    .describe = describe,
};
