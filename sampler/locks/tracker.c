#include "sampler/locks/tracker.h"

#include "base/text.h"
#include "sampler/arch/arch.h"
#include "sampler/locks/homes.h"
#include "sampler/unwind/image_cache.h"
#include "sampler/unwind/space.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#define MOST_STRINGS 40000   /* past this, locks in further files and shared objects go unnamed */
#define MOST_SECOND_LOOKS 32 /* at threads that are idle */

struct watched_lock {
    struct lock_word word;
    struct lock_state state; /* as last reported */
    unsigned batch;          /* in which it was verified */
};

struct lock_tracker {
    struct lock_store *store;
    struct target *target;
    struct space *space;
    pid_t reader; /* the thread last seen */
    unsigned batch, first_batch, second_looks;
    struct homes homes;
    struct owners owners;
    struct table watched;       /* by address */
    struct lock_site last_file; /* for a wait whose descriptor has been closed since */
};

void lock_store_deinit(struct lock_store *store)
{
    table_deinit(&store->strings);
    neighbours_deinit(&store->neighbours);
    file_locks_deinit(&store->file_locks);
}

void lock_store_begin_batch(struct lock_store *store)
{
    store->batch++;
    file_locks_begin_batch(&store->file_locks);
}

struct lock_tracker *lock_tracker_create(struct lock_store *store, struct target *target,
                                         struct space *space)
{
    struct lock_tracker *tracker = NEW(struct lock_tracker);
    *tracker =
        (struct lock_tracker){store, target, space, target->pid,
                              .owners = {.pid = target->pid, .neighbours = &store->neighbours}};
    return tracker;
}

void lock_tracker_destroy(struct lock_tracker *tracker)
{
    if (!tracker)
        return;
    homes_deinit(&tracker->homes);
    owners_deinit(&tracker->owners);
    table_deinit(&tracker->watched);
    free(tracker);
}

void lock_tracker_end_thread(struct lock_tracker *tracker, pid_t tid)
{
    homes_forget_stack(&tracker->homes, tid);
    if (tracker->reader == tid)
        tracker->reader = tracker->target->pid;
}

static const struct mapping *shared_mapping(struct lock_tracker *tracker, uint64_t address)
{
    return homes_find_shared(&tracker->homes, tracker->reader, tracker->store->batch, address);
}

static struct lock_state verify(struct lock_tracker *tracker, const struct lock_word *word)
{
    if (tracker->batch != tracker->store->batch)
        owners_begin_batch(&tracker->owners);
    tracker->batch = tracker->store->batch;
    const struct mapping *shared =
        word->claimant && word->shareable ? shared_mapping(tracker, word->address) : NULL;
    return owners_verify(&tracker->owners, word, tracker->reader, shared);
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
    if (space_find_data(tracker->space, use->address, &placement)) {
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

static void look_again(struct task *task)
{
    task->wants_look = true;
    task->target->wants_attention = true;
}

static struct lock_site take_futex(struct lock_tracker *tracker, const struct capture *capture,
                                   struct sample *sample)
{
    bool read = capture->lock.form != LOCK_OPAQUE;
    sample->lock.address = read ? capture->lock.address : sample->arguments[0];
    sample->lock.state = verify(tracker, &capture->lock);
    struct lock_site site =
        locate(tracker, !(sample->arguments[1] & FUTEX_PRIVATE_FLAG), &sample->lock);
    /* It may lie on the stack of a running thread, which is not walked before the first shot. */
    if (site.kind == HOME_HEAP && tracker->store->batch == tracker->first_batch &&
        (read || tracker->second_looks++ < MOST_SECOND_LOOKS))
        look_again(capture->task);
    return site;
}

static bool is_file_lock_wait(const struct sample *sample)
{
    int command = (int)sample->arguments[1];
    if (!strcmp(sample->syscall, "flock"))
        return command == LOCK_SH || command == LOCK_EX;
    return !strcmp(sample->syscall, "fcntl") && (command == F_SETLKW || command == F_OFD_SETLKW);
}

static struct lock_site take_file_lock(struct lock_tracker *tracker, const struct capture *capture,
                                       struct sample *sample)
{
    struct task *task = capture->task;
    pid_t pid = tracker->target->pid;
    char file[32], path[96], link[PATH_MAX];
    snprintf(file, sizeof file, "fd/%d", (int)sample->arguments[0]);
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", pid, task->tid, file);
    /* The descriptor can mean another file by now. A file server may be what hangs the target. */
    struct statx status = {0};
    if (!proc_read_link(pid, task->tid, file, link, sizeof link) ||
        strcmp(link, capture->descriptor) != 0 ||
        statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_INO, &status))
        status = (struct statx){0};

    struct lock_state *state = &sample->lock.state;
    state->form = LOCK_FILE;
    if (capture->state != STATE_RUNNING && status.stx_ino) {
        state->owner_pid = file_locks_holder(&tracker->store->file_locks, pid, status.stx_ino);
        if (state->owner_pid && state->owner_pid != pid)
            state->owner_name = neighbours_name(&tracker->store->neighbours, state->owner_pid);
        /* The lock can change hands while this thread sleeps on. */
        look_again(task);
    }
    if (status.stx_ino)
        tracker->last_file =
            site_in_object(tracker->store, HOME_FILE, capture->descriptor,
                           makedev(status.stx_dev_major, status.stx_dev_minor), status.stx_ino);
    AUTO_FREE char *clean = text_clean(capture->descriptor);
    if (tracker->last_file.found && !strcmp(tracker->last_file.path, clean))
        return tracker->last_file;
    return site_in_object(tracker->store, HOME_FILE, clean, 0, 0);
}

static struct lock_site take_spinlock(struct lock_tracker *tracker, const struct capture *capture,
                                      const struct location *leaf, struct sample *sample)
{
    if (!leaf->image || !leaf->image->bytes ||
        !arch.spinlock_address(image_code_at(leaf->image, leaf->address), leaf->address,
                               &capture->registers, &sample->lock.address))
        return (struct lock_site){0};
    watch_request(&tracker->target->watch, lock_word_spot(sample->lock.address, LOCK_SPIN));
    return locate(tracker, true, &sample->lock);
}

struct lock_site lock_tracker_take_capture(struct lock_tracker *tracker,
                                           const struct capture *capture, const struct walk *walk,
                                           struct sample *sample)
{
    struct lock_site site = {0};
    tracker->reader = capture->task->tid;
    if (!tracker->first_batch)
        tracker->first_batch = tracker->store->batch;
    if (walk->end == STACK_ROOT)
        homes_note_stack(&tracker->homes, tracker->reader, capture->registers.value[REGISTER_SP],
                         walk->reach);
    if (sample->syscall && !strcmp(sample->syscall, "futex"))
        site = take_futex(tracker, capture, sample);
    else if (sample->syscall && capture->descriptor && is_file_lock_wait(sample))
        site = take_file_lock(tracker, capture, sample);
    else if (capture->state == STATE_RUNNING && !(sample->flags & SAMPLE_IN_KERNEL) && walk->depth)
        site = take_spinlock(tracker, capture, &walk->frames[0], sample);
    if (!site.found)
        sample->lock = (struct lock_use){0};
    else if (capture->state == STATE_SLEEPING)
        sample->lock.turns = capture->schedstat.runs;
    return site;
}

static void report(struct lock_tracker *tracker, struct watched_lock *watched,
                   reading_list *readings)
{
    struct lock_state was = watched->state, now = verify(tracker, &watched->word);
    watched->state = now;
    watched->batch = tracker->store->batch;
    if (was.form != now.form || was.word != now.word || was.owner != now.owner ||
        was.owner_pid != now.owner_pid || was.owner_exited != now.owner_exited)
        VECTOR_PUSH(readings, (struct reading){.address = watched->word.address, .lock = now});
}

void lock_tracker_take_glimpses(struct lock_tracker *tracker, const struct glimpses *glimpses,
                                reading_list *readings)
{
    for (size_t i = 0; i < glimpses->count; i++) {
        const struct glimpse *glimpse = &glimpses->items[i];
        uint64_t address = glimpse->spot.address;
        struct watched_lock *watched =
            table_get(&tracker->watched, &address, sizeof address, sizeof *watched, NULL);
        watched->word = glimpse->ended ? (struct lock_word){.address = address}
                                       : lock_word_decode(glimpse->spot, glimpse->bytes);
        report(tracker, watched, readings);
        if (glimpse->ended)
            table_remove(&tracker->watched, watched);
    }
}

void lock_tracker_recheck(struct lock_tracker *tracker, reading_list *readings)
{
    TABLE_FOR_EACH (struct watched_lock, watched, &tracker->watched)
        if (watched->word.claimant && watched->batch != tracker->store->batch &&
            !watched->state.owner_exited)
            report(tracker, watched, readings);
}
