/* Gives a sample the lock that it waits for, where that lives, and its verified owner. */
#include "base/text.h"
#include "sampler/probes/locks/file_locks.h"
#include "sampler/probes/locks/homes.h"
#include "sampler/probes/locks/owners.h"
#include "sampler/probes/probe.h"
#include "sampler/proc/files.h"
#include "sampler/unwind/image_cache.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#define MOST_STRINGS 40000 /* past this, locks in further files and shared objects go unnamed */
#define MOST_REREADS 32    /* of threads that are idle */

static void capture_deinit(void *state)
{
    watch_deinit(state);
}

static void copy(const void *state, const struct target_reader *target, struct raw_sample *draft)
{
    (void)state;
    struct system_call call = draft->call;
    call.number = raw_sample_call_number(draft);
    struct lock_word lock = lock_word_of_call(target, &call);
    if (lock.form != LOCK_OPAQUE)
        raw_sample_attach(draft, ATTACHMENT_LOCK_WORD, &lock, sizeof lock);
}

/* The lock can change hands while its waiter sleeps on, and is not read again. */
static void note_sample(void *state, const struct raw_sample *raw)
{
    const struct lock_word *lock = raw_sample_attachment(raw, ATTACHMENT_LOCK_WORD);
    if (lock)
        watch_pin(state, raw->tid, lock_word_range_of(lock));
    else
        watch_unpin(state, raw->tid);
}

static void note_exit(void *state, pid_t tid)
{
    watch_unpin(state, tid);
}

static void take_request(void *state, const void *data)
{
    watch_for_a_while(state, *(const struct watched_range *)data);
}

static void read_process(void *state, const struct target_reader *target,
                         const struct probe_output *output)
{
    struct watch *watch = state;
    watch_read(watch, target);
    if (watch->changes.count)
        probe_output_add(output, watch->changes.items,
                         watch->changes.count * sizeof *watch->changes.items);
}

/* What the programs of a run share. */
struct lock_store {
    struct table strings;
    struct neighbours neighbours;
    struct file_locks file_locks;
    unsigned file_locks_batch;
};

struct watched_lock {
    struct lock_word word;
    struct lock_state state; /* as last reported */
    unsigned batch;          /* in which it was verified */
};

struct lock_tracker {
    struct lock_store *store;
    const struct probed_program *program;
    pid_t reader; /* the thread last seen */
    unsigned batch, rereads;
    struct homes homes;
    struct owners owners;
    struct table watched;       /* by address */
    struct lock_site last_file; /* for a wait whose descriptor has been closed since */
    bool shot;                  /* it has been in one */
};

static void *run_create(struct probe_run *run)
{
    (void)run;
    return NEW(struct lock_store);
}

static void run_destroy(void *shared)
{
    struct lock_store *store = shared;
    table_deinit(&store->strings);
    neighbours_deinit(&store->neighbours);
    file_locks_deinit(&store->file_locks);
    free(store);
}

static void *program_create(void *shared, const struct probed_program *program, pid_t tid)
{
    struct lock_store *store = shared;
    struct lock_tracker *tracker = NEW(struct lock_tracker);
    *tracker = (struct lock_tracker){
        store, program, tid, .owners = {.pid = program->pid, .neighbours = &store->neighbours}};
    return tracker;
}

static void program_destroy(void *state)
{
    struct lock_tracker *tracker = state;
    homes_deinit(&tracker->homes);
    owners_deinit(&tracker->owners);
    table_deinit(&tracker->watched);
    free(tracker);
}

static void end_thread(void *state, pid_t tid)
{
    struct lock_tracker *tracker = state;
    homes_forget_stack(&tracker->homes, tid);
    if (tracker->reader == tid)
        tracker->reader = tracker->program->pid;
}

static const struct mapping *shared_mapping(struct lock_tracker *tracker, uint64_t address)
{
    return homes_find_shared(&tracker->homes, PROGRAM_TARGET(tracker->program, tracker->reader),
                             tracker->program->run->batch, address);
}

static struct lock_state verify(struct lock_tracker *tracker, const struct lock_word *word)
{
    if (tracker->batch != tracker->program->run->batch)
        owners_begin_batch(&tracker->owners);
    tracker->batch = tracker->program->run->batch;
    const struct mapping *shared =
        word->claimant && word->shareable ? shared_mapping(tracker, word->address) : NULL;
    return owners_verify(&tracker->owners, word, PROGRAM_TARGET(tracker->program, tracker->reader),
                         shared);
}

static struct lock_site site_in_object(struct lock_store *store, enum home_kind kind,
                                       const char *path, uint64_t device, uint64_t inode)
{
    AUTO_FREE char *clean = text_clean(path);
    AUTO_FREE char *object = xasprintf("%x:%x:%" PRIu64, major(device), minor(device), inode);
    if (table_count(&store->strings) >= MOST_STRINGS &&
        !(table_find(&store->strings, object, strlen(object)) &&
          table_find(&store->strings, clean, strlen(clean))))
        return (struct lock_site){0};
    return (struct lock_site){true, kind, .path = table_intern(&store->strings, clean),
                              .object = table_intern(&store->strings, object)};
}

static struct lock_site locate(struct lock_tracker *tracker, bool shareable, struct lock_use *use)
{
    struct placement placement;
    if (space_find_data(tracker->program->space, use->address, &placement)) {
        use->offset = use->address - placement.bias;
        return (struct lock_site){true, HOME_STATIC, .image = &placement.cached->image};
    }
    if (homes_on_stack(&tracker->homes, use->address))
        return (struct lock_site){true, .kind = HOME_STACK};
    const struct mapping *shared = shareable ? shared_mapping(tracker, use->address) : NULL;
    if (!shared)
        return (struct lock_site){true, .kind = HOME_HEAP};
    use->offset = use->address - shared->start + shared->offset;
    return site_in_object(tracker->store, HOME_SHARED, shared->path, shared->device, shared->inode);
}

static struct lock_site take_futex(struct lock_tracker *tracker, const struct raw_sample *raw,
                                   struct sample *sample)
{
    const struct lock_word *read = raw_sample_attachment(raw, ATTACHMENT_LOCK_WORD);
    sample->lock.address = read ? read->address : sample->arguments[0];
    if (read)
        sample->lock.state = verify(tracker, read);
    struct lock_site site =
        locate(tracker, !(sample->arguments[1] & FUTEX_PRIVATE_FLAG), &sample->lock);
    /* It may lie on the stack of a running thread, which is not walked before the first shot. */
    if (site.kind == HOME_HEAP && !tracker->shot && (read || tracker->rereads++ < MOST_REREADS))
        probe_request_read(tracker->program, raw->tid);
    return site;
}

static bool is_file_lock_wait(const struct sample *sample)
{
    int command = (int)sample->arguments[1];
    if (!strcmp(sample->syscall, "flock"))
        return command == LOCK_SH || command == LOCK_EX;
    return !strcmp(sample->syscall, "fcntl") && (command == F_SETLKW || command == F_OFD_SETLKW);
}

static pid_t find_file_lock_holder(struct lock_tracker *tracker, uint64_t inode)
{
    struct lock_store *store = tracker->store;
    if (store->file_locks_batch != tracker->program->run->batch)
        file_locks_begin_batch(&store->file_locks);
    store->file_locks_batch = tracker->program->run->batch;
    return file_locks_holder(&store->file_locks, tracker->program->pid, inode);
}

static struct lock_site take_file_lock(struct lock_tracker *tracker, const struct raw_sample *raw,
                                       const char *descriptor, struct sample *sample)
{
    pid_t pid = raw->pid;
    char file[32], path[96], link[PATH_MAX];
    snprintf(file, sizeof file, "fd/%d", (int)sample->arguments[0]);
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", pid, raw->tid, file);
    /* The descriptor can mean another file by now. A file server may be what hangs the target. */
    struct statx status = {0};
    if (!proc_read_link(pid, raw->tid, file, link, sizeof link) || strcmp(link, descriptor) != 0 ||
        statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_INO, &status))
        status = (struct statx){0};

    struct lock_state *state = &sample->lock.state;
    state->form = LOCK_FILE;
    if (raw_sample_is_blocked(raw) && status.stx_ino) {
        state->owner_pid = find_file_lock_holder(tracker, status.stx_ino);
        if (state->owner_pid && state->owner_pid != pid)
            state->owner_name = neighbours_name(&tracker->store->neighbours, state->owner_pid);
        /* The lock can change hands while this thread sleeps on. */
        probe_request_read(tracker->program, raw->tid);
    }
    if (status.stx_ino)
        tracker->last_file =
            site_in_object(tracker->store, HOME_FILE, descriptor,
                           makedev(status.stx_dev_major, status.stx_dev_minor), status.stx_ino);
    AUTO_FREE char *clean = text_clean(descriptor);
    if (tracker->last_file.found && !strcmp(tracker->last_file.path, clean))
        return tracker->last_file;
    return site_in_object(tracker->store, HOME_FILE, clean, 0, 0);
}

static struct lock_site take_spinlock(struct lock_tracker *tracker, const struct raw_sample *raw,
                                      const struct location *leaf, struct sample *sample)
{
    if (!leaf->image || !leaf->image->bytes)
        return (struct lock_site){0};
    struct code code = image_code_at(leaf->image, leaf->address);
    if (arch.waits_in_loop && arch.waits_in_loop(code, leaf->address, &raw->registers))
        sample->flags |= SAMPLE_BUSY_LOOP;
    if (!arch.spinlock_address(code, leaf->address, &raw->registers, &sample->lock.address))
        return (struct lock_site){0};
    struct watched_range range = lock_word_range(sample->lock.address, LOCK_SPIN);
    probe_request(tracker->program, PROBE_LOCKS, &range, sizeof range);
    return locate(tracker, true, &sample->lock);
}

static void describe(void *state, const struct probed_sample *probed)
{
    struct lock_tracker *tracker = state;
    const struct raw_sample *raw = probed->raw;
    const struct walk *walk = probed->walk;
    struct sample *sample = &probed->message->sample;
    if (!walk)
        return;
    struct lock_site site = {0};
    const char *link = raw_sample_attachment(raw, ATTACHMENT_DESCRIPTOR);
    tracker->reader = raw->tid;
    if (walk->end == STACK_ROOT)
        homes_note_stack(&tracker->homes, raw->tid, raw->registers.value[REGISTER_SP], walk->reach);
    if (sample->syscall && !strcmp(sample->syscall, "futex"))
        site = take_futex(tracker, raw, sample);
    else if (sample->syscall && link && is_file_lock_wait(sample))
        site = take_file_lock(tracker, raw, link, sample);
    else if (sample->state == STATE_RUNNING && !(sample->flags & SAMPLE_IN_KERNEL))
        site = take_spinlock(tracker, raw, &walk->frames[0], sample);
    if (!site.found)
        sample->lock = (struct lock_use){0};
    else if (sample->state == STATE_SLEEPING && raw_sample_is_blocked(raw))
        sample->lock.turns = raw->schedstat.runs;
    probed->message->lock_site = site;
}

static void report(struct lock_tracker *tracker, struct watched_lock *watched)
{
    const struct probed_program *program = tracker->program;
    struct lock_state was = watched->state, now = verify(tracker, &watched->word);
    watched->state = now;
    watched->batch = program->run->batch;
    if (was.form != now.form || was.word != now.word || was.owner != now.owner ||
        was.owner_pid != now.owner_pid || was.owner_exited != now.owner_exited)
        queue_post(program->run->queue,
                   &(struct message){MESSAGE_READING, program->live,
                                     .reading = {.address = watched->word.address, .lock = now}});
}

static void take_record(void *state, const void *data, size_t size)
{
    struct lock_tracker *tracker = state;
    const struct range_reading *readings = data;
    for (size_t i = 0; i < size / sizeof *readings; i++) {
        uint64_t address = readings[i].range.address;
        struct watched_lock *watched =
            table_get(&tracker->watched, &address, sizeof address, sizeof *watched, NULL);
        watched->word = readings[i].ended ? (struct lock_word){.address = address}
                                          : lock_word_decode(readings[i].range, readings[i].bytes);
        report(tracker, watched);
        if (readings[i].ended)
            table_remove(&tracker->watched, watched);
    }
}

/* An owner can exit without a change in the lock. */
static void end_batch(void *state)
{
    struct lock_tracker *tracker = state;
    tracker->shot = true;
    TABLE_FOR_EACH (struct watched_lock, watched, &tracker->watched)
        if (watched->word.claimant && watched->batch != tracker->program->run->batch &&
            !watched->state.owner_exited)
            report(tracker, watched);
}

const struct probe locks_probe = {
    .capture_state_size = sizeof(struct watch),
    .capture_deinit = capture_deinit,
    .copy = copy,
    .read_process = read_process,
    .note_sample = note_sample,
    .note_exit = note_exit,
    .take_request = take_request,
    .run_create = run_create,
    .run_destroy = run_destroy,
    .program_create = program_create,
    .program_destroy = program_destroy,
    .describe = describe,
    .take_record = take_record,
    .end_thread = end_thread,
    .end_batch = end_batch,
};
