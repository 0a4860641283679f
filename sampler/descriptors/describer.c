#include "sampler/descriptors/describer.h"

#include "base/text.h"
#include "sampler/descriptors/epoll_set.h"
#include "sampler/target/live.h"

#include <string.h>

/* Every parked helper thread has a set, and few are of interest. */
#define WATCHED_WHILE_WAITING 4
#define EPOLL_SETS_KEPT 1024
#define PRIMED_NUMBERS 64

struct describer {
    struct file_sources sources;
    struct time_budget for_work, for_waits;
    struct unwinder *unwinder;
    unsigned batch;
    bool origins;
};

/* One sample's worth of describing. */
struct request {
    struct describer *describer;
    struct process_files *files;
    struct space *space;
    const struct capture *capture;
    struct query query;
    bool waiting;
};

void process_files_deinit(struct process_files *files)
{
    open_files_deinit(&files->open);
    table_deinit(&files->epoll_sets);
}

struct describer *describer_create(struct unwinder *unwinder)
{
    struct describer *describer = NEW(struct describer);
    *describer =
        (struct describer){.for_work = {.capacity_ns = 200 * MILLISECOND, .refill_ratio = 500},
                           .for_waits = {.capacity_ns = 10 * MILLISECOND, .refill_ratio = 2000},
                           .unwinder = unwinder,
                           .batch = 1};
    return describer;
}

void describer_destroy(struct describer *describer)
{
    if (!describer)
        return;
    descriptor_store_deinit(&describer->sources.store);
    sockets_deinit(&describer->sources.sockets);
    peers_deinit(&describer->sources.peers);
    free(describer);
}

void describer_want_origins(struct describer *describer)
{
    describer->origins = true;
}

void describer_begin_batch(struct describer *describer)
{
    describer->batch++;
}

static void update_origin(const struct request *request, struct open_file *file)
{
    if (file->origin_batch == request->query.batch)
        return;
    file->origin_batch = request->query.batch;
    if (!origin_update(&file->origin, &request->files->open.origins, &request->query, file->number,
                       request->describer->unwinder, request->space))
        return;
    file->with_origin = NULL;
    if (!open_file_is_current(file, &request->query)) {
        free(file->origin.locations);
        file->origin = (struct origin){0};
    }
}

static const struct descriptor *describe(const struct request *request, struct open_file *file)
{
    struct file_sources *sources = &request->describer->sources;
    open_file_describe(file, sources, &request->query);
    if (!request->describer->origins)
        return file->described;
    update_origin(request, file);
    /* Eventfds all have one link, so this may be a later one under the same number. */
    if (file->origin.stamp.made_ns > request->capture->time_ns)
        return file->described;
    if (!file->with_origin)
        file->with_origin = descriptor_store_keep(&sources->store, file->described, &file->origin);
    return file->with_origin;
}

static bool is_still_blocked(const struct capture *capture)
{
    char text[96];
    struct proc_schedstat now;
    return capture->state != STATE_RUNNING &&
           proc_read(capture->task->target->pid, capture->task->tid, "schedstat", text,
                     sizeof text) &&
           parse_schedstat(text, &now) && now.runs == capture->schedstat.runs;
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
static const struct watched_set *watch_of(const struct request *request,
                                          const struct watched_numbers *numbers)
{
    const struct descriptor *descriptors[LIMIT_WATCHED];
    uint32_t count = 0, most = request->waiting ? WATCHED_WHILE_WAITING : LIMIT_WATCHED;
    for (uint32_t i = 0; i < numbers->count && i < most; i++) {
        struct open_file *file =
            open_files_check(&request->files->open, &request->query, numbers->members[i].number);
        if (file && is_same_file(file, numbers, numbers->members[i].inode) &&
            (file->since_ns < request->capture->time_ns || is_still_blocked(request->capture)))
            descriptors[count++] = describe(request, file);
    }
    return numbers->total ? descriptor_store_watch(&request->describer->sources.store,
                                                   numbers->total, descriptors, count)
                          : NULL;
}

static const struct watched_set *watch_of_poll(const struct request *request)
{
    const struct watched *watched = &request->capture->watched;
    struct watched_numbers numbers = {
        .total = watched->total, .count = watched->count, .batch = request->query.batch};
    for (uint32_t i = 0; i < numbers.count; i++)
        numbers.members[i].number = watched->numbers[i];
    return watch_of(request, &numbers);
}

static const struct watched_set *watch_of_epoll(const struct request *request)
{
    int number = (int)request->capture->call.arguments[0];
    struct table *sets = &request->files->epoll_sets;
    if (table_count(sets) > EPOLL_SETS_KEPT)
        table_deinit(sets);
    struct epoll_set *set = table_get(sets, &number, sizeof number, sizeof *set, NULL);
    epoll_set_update(set, &request->query, number, !request->waiting);
    struct watched_numbers numbers = {
        .total = set->total, .count = set->count, .batch = set->batch};
    memcpy(numbers.members, set->members, sizeof numbers.members);
    return watch_of(request, &numbers);
}

void describer_prime(struct describer *describer, struct process_files *files,
                     const struct task *task)
{
    struct query query = {target_live(task->target->pid, task->tid), describer->batch, NULL};
    for (int number = 0; number < PRIMED_NUMBERS; number++)
        open_files_check(&files->open, &query, number);
}

/* Waiting for something to happen, as idle threads do, and not for a file or for room to write. */
static bool is_waiting(const struct capture *capture, const struct sample *sample)
{
    if (!capture->descriptor)
        return sample->timeout_ns != 0;
    return capture->state == STATE_SLEEPING && sample->syscall &&
           !strstr(sample->syscall, "write") && !strstr(sample->syscall, "send");
}

void describer_fill(struct describer *describer, struct process_files *files, struct space *space,
                    const struct capture *capture, struct sample *sample)
{
    bool waiting = is_waiting(capture, sample);
    struct request request = {describer,
                              files,
                              space,
                              capture,
                              {target_live(capture->task->target->pid, capture->task->tid),
                               describer->batch,
                               waiting ? &describer->for_waits : &describer->for_work},
                              waiting};
    if (capture->task->target->untouchable || !sample->syscall)
        return;
    if (capture->descriptor)
        sample->descriptor = describe(&request, open_files_note(&files->open, &request.query,
                                                                (int)capture->call.arguments[0],
                                                                capture->descriptor));
    else if (capture->watched.total)
        sample->watch = watch_of_poll(&request);
    else if (text_starts_with(sample->syscall, "epoll_") && strstr(sample->syscall, "wait"))
        sample->watch = watch_of_epoll(&request);
}
