#include "aggregate/views/latency/host_time.h"

#include "aggregate/views/list.h"

#include <string.h>

/* One process in one shot. */
struct host {
    uint64_t shot;
    enum host_state state;
    const struct observation *lead, *main;
};

static bool is_main(const struct observation *seen)
{
    return seen->sample->thread->tid == seen->sample->thread->process->pid;
}

static bool has_script_site(const struct observation *seen)
{
    return seen->verdict.site && seen->verdict.site->frame->language != LANGUAGE_NATIVE;
}

static enum host_state state_of(const struct observation *seen)
{
    const struct site *site = seen->verdict.site;
    if (category_awaited(seen->verdict.category, seen->verdict.kind) == AWAITED_GPU)
        return HOST_WAITING;
    /* Another thread that reads the loader prefetches, and holds nothing up by waiting. */
    if (site && site->loading && is_main(seen))
        return HOST_LOADING;
    if (site && site->communication && (site->own || site->mpi))
        return HOST_COMMUNICATING;
    if (site && site->gpu && seen->active)
        return HOST_LAUNCHING;
    return purpose_is_work(seen->purpose) && seen->active ? HOST_WORKING : HOST_IDLE;
}

static bool note_signs(struct host_time *time, const struct observation *seen)
{
    const struct site *site = seen->verdict.site;
    const char *helper = seen->active ? "" : seen->verdict.kind;
    bool device = !strcmp(helper, "device"), nccl = !strcmp(helper, "nccl");
    bool gpu = (site && site->gpu) || device || nccl || !strcmp(helper, "driver");
    bool loader = site && site->loading;
    time->cpu_device |= device;
    time->nccl |= nccl;
    time->gpu |= gpu;
    time->called_gpu |= site && site->gpu && seen->active;
    time->loader |= loader;
    return gpu || loader;
}

static void add_thread(struct host_time *time, const struct observation *seen, uint64_t shot)
{
    const struct site *site = seen->verdict.site;
    if (site && site->loading == LOADING_IN_WORKER) {
        struct place place = working_place(seen);
        place_votes_add(&time->workers, &place, seen->scope->weight);
        time->workers_s += seen->scope->weight;
        return;
    }
    if (!seen->repeated && note_signs(time, seen))
        *VECTOR_AT(&time->involved, seen->process->id) = true;
    if (!time->gpu && !time->loader)
        return;
    uint32_t slot = seen->sample->thread->process->slot;
    struct host *host = VECTOR_AT(&time->by_slot, slot);
    if (host->shot != shot) {
        *host = (struct host){shot, .lead = seen};
        VECTOR_PUSH(&time->in_shot, slot);
    }
    enum host_state state = state_of(seen);
    host->main = is_main(seen) ? seen : host->main;
    if (state > host->state || (state == host->state && is_main(seen))) {
        host->state = state;
        host->lead = seen;
    }
}

/* A rank whose loader is quick must count too, though it is seldom seen there. */
static bool counts(struct host_time *time, const struct host *host)
{
    const struct known_process *process = host->lead->process;
    return *VECTOR_AT(&time->involved, process->id) || (!time->gpu && process->rank != NO_RANK);
}

/* PyTorch runs a backward pass on a thread without Python frames, for which the main one waits. */
static struct place place_of(const struct host *host)
{
    const struct observation *lead = host->lead, *main = host->main;
    struct place place = working_place(lead);
    if (has_script_site(lead) || !main || !has_script_site(main) || main->purpose < PURPOSE_BARRIER)
        return place;
    struct place caller = working_place(main);
    caller.call = lead->verdict.site && lead->verdict.site->gpu ? place.call : caller.call;
    return caller;
}

static void add_host(struct host_time *time, const struct host *host)
{
    const struct observation *lead = host->lead;
    double seconds = time->scope.weight;
    struct place place = place_of(host);
    share_add(&time->shares[host->state], &time->scope, true);
    place_votes_add(&time->places[host->state], &place, seconds);
    const char *call = lead->verdict.site ? lead->verdict.site->gpu : NULL;
    if (host->state == HOST_WORKING && has_script_site(lead))
        time->script_s += seconds;
    if (host->state == HOST_LOADING && purpose_is_work(lead->purpose))
        time->fetching_s += seconds;
    if (host->state == HOST_WAITING && call && (strstr(call, "Memcpy") || strstr(call, "Buffer")))
        time->copying_s += seconds;
    if (host->state == HOST_WAITING && call && strstr(call, ".so") && !lead->sample->syscall)
        time->unnamed_s += seconds;
}

static void gather(void *state, const struct observed_shot *shot)
{
    struct host_time *time = state;
    time->in_shot.count = 0;
    for (size_t i = 0; i < shot->count; i++)
        add_thread(time, shot->observations[i], shot->number);
    VECTOR_FOR_EACH (slot, &time->in_shot) {
        const struct host *host = &time->by_slot.items[*slot];
        if (counts(time, host)) {
            scope_follow(&time->scope, host->lead->scope);
            scope_add(&time->scope, true);
        }
    }
    VECTOR_FOR_EACH (slot, &time->in_shot)
        if (counts(time, &time->by_slot.items[*slot]))
            add_host(time, &time->by_slot.items[*slot]);
}

static void finish(void *state, const struct analysis *analysis __attribute__((unused)),
                   struct view_result *result)
{
    result->data->host_time = state;
}

static void deinit(void *state)
{
    struct host_time *time = state;
    for (enum host_state each = 0; each < HOST_STATES; each++)
        place_votes_deinit(&time->places[each]);
    place_votes_deinit(&time->workers);
    VECTOR_DEINIT(&time->involved);
    VECTOR_DEINIT(&time->by_slot);
    VECTOR_DEINIT(&time->in_shot);
}

const struct view host_time_view = {
    .name = "host-time",
    .hidden = true,
    .state_size = sizeof(struct host_time),
    .shot = gather,
    .finish = finish,
    .deinit = deinit,
};
