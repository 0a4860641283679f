#include "aggregate/views/calls/kernel_time.h"

/* Past this many, a use is told apart by its site alone. */
#define USES_WITH_DESCRIPTORS 20000
#define FILES_OF_ONE_SITE 8 /* more are told by their directory */

static const char *name_of(const struct sample *sample)
{
    if (sample->syscall)
        return sample->syscall;
    bool fault =
        (sample->flags & SAMPLE_FAULT) || (sample->stack && sample->state != STATE_RUNNING);
    return fault ? "page-fault" : "unknown";
}

static struct call_use *add_use(struct kernel_time *time, struct kernel_call *call,
                                struct catalog *catalog, const struct observation *seen)
{
    const struct watched_set *watch = seen->sample->watch;
    const struct descriptor *first =
        watch && watch->count ? watch->descriptors[0] : seen->sample->descriptor;
    bool room = time->use_count < USES_WITH_DESCRIPTORS;
    struct descriptor descriptor = {0};
    if (first && room)
        descriptor = described_keep(catalog, first);
    uint32_t watched = watch && room ? watch->total : 0;
    /* A set of several is told by its site, since its members come and go. */
    const char *key = watched > 1 ? NULL : descriptor.name;
    struct place place = calling_place(seen);
    place.program = seen->process->name;
    struct call_use *use =
        TALLY_ADD(&call->uses, struct call_use, seen, (uintptr_t)place.call,
                  (uintptr_t)place.function, (uintptr_t)place.file, place.line,
                  (uintptr_t)place.caller, (uintptr_t)place.program, (uintptr_t)key, watched > 1);
    time->use_count += use->share.samples == 1;
    use->place = place;
    use->watched = watched > use->watched ? watched : use->watched;
    if (key && (descriptor.peer_pid || !use->descriptor.peer_pid) &&
        (descriptor.local || !use->descriptor.local)) {
        use->descriptor = descriptor;
        use->pid = seen->sample->thread->process->pid;
    }
    return use;
}

/* Returns the end of the shares that it counted the sample in. */
static struct share **add_uses(struct kernel_time *time, struct kernel_call *call,
                               struct catalog *catalog, const struct observation *seen,
                               struct share **shares)
{
    const struct descriptor *descriptor = seen->sample->descriptor;
    struct call_use *together = NULL;
    if (descriptor && descriptor->kind == DESCRIPTOR_FILE) {
        struct place place = calling_place(seen);
        place.program = seen->process->name;
        together = TALLY_ADD(&call->uses, struct call_use, seen, (uintptr_t)place.call,
                             (uintptr_t)place.function, (uintptr_t)place.file, place.line,
                             (uintptr_t)place.caller, (uintptr_t)place.program);
        together->place = place;
        wait_object_add(&together->directory, seen->sample);
        *shares++ = &together->share;
        if (together->files > FILES_OF_ONE_SITE)
            return shares;
    }
    struct call_use *use = add_use(time, call, catalog, seen);
    if (together && !use->together) {
        use->together = together;
        together->files++;
    }
    *shares++ = &use->share;
    return shares;
}

void kernel_call_rank_uses(struct kernel_call *call)
{
    tally_rank(&call->uses);
    size_t kept = 0;
    VECTOR_FOR_EACH (entry, &call->uses.ranked) {
        const struct call_use *use = *entry;
        if (use->together ? use->together->files <= FILES_OF_ONE_SITE
                          : !use->files || use->files > FILES_OF_ONE_SITE)
            call->uses.ranked.items[kept++] = *entry;
    }
    call->uses.ranked.count = kept;
}

static void add_sample(struct kernel_time *time, struct catalog *catalog,
                       const struct observation *seen, struct share **shares)
{
    const struct sample *sample = seen->sample;
    const char *name = table_intern(&catalog->strings, name_of(sample));
    enum category category = seen->verdict.category;
    struct kernel_call *call =
        TALLY_ADD(&time->calls, struct kernel_call, seen, (uintptr_t)name, category);
    call->name = name;
    call->category = category;
    shares[0] = &call->share;
    shares[1] = sample->state == STATE_RUNNING ? &call->running : &call->blocked;
    share_add(shares[1], seen->scope, seen->active);
    shares += 2;
    if (sample->state == STATE_RUNNING && (sample->flags & SAMPLE_QUEUED))
        share_add(*shares++ = &call->queued, seen->scope, seen->active);
    shares = add_uses(time, call, catalog, seen, shares);
    if (sample->state != STATE_DISK)
        return;
    const char *wchan = table_intern(&catalog->strings, sample->wchan);
    call = TALLY_ADD(&time->uninterruptible, struct kernel_call, seen, (uintptr_t)name,
                     (uintptr_t)wchan);
    call->name = name;
    call->wchan = wchan;
    *shares = &call->share;
    add_uses(time, call, catalog, seen, shares + 1);
}

static bool is_in_kernel(const struct sample *sample)
{
    return sample->state == STATE_DISK || (sample->state != STATE_STOPPED &&
                                           (sample->syscall || sample->flags & SAMPLE_IN_KERNEL));
}

void kernel_time_gather(struct kernel_time *time, const struct observed_shot *shot)
{
    for (size_t i = 0; i < shot->count; i++) {
        const struct observation *seen = shot->observations[i];
        struct counted *latest = VECTOR_AT(&time->latest, seen->sample->thread->slot);
        if (seen->repeated) {
            for (size_t j = 0; j < ARRAY_LENGTH(latest->shares) && latest->shares[j]; j++)
                share_add(latest->shares[j], seen->scope, seen->active);
            continue;
        }
        *latest = (struct counted){0};
        if (is_in_kernel(seen->sample))
            add_sample(time, shot->catalog, seen, latest->shares);
    }
}

static void deinit_calls(struct tally *calls)
{
    TABLE_FOR_EACH (struct kernel_call, call, &calls->entries) {
        TABLE_FOR_EACH (struct call_use, use, &call->uses.entries)
            wait_object_deinit(&use->directory);
        tally_deinit(&call->uses);
    }
    tally_deinit(calls);
}

void kernel_time_deinit(struct kernel_time *time)
{
    deinit_calls(&time->calls);
    deinit_calls(&time->uninterruptible);
    VECTOR_DEINIT(&time->latest);
}
