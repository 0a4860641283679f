#include "sampler/pipeline/history.h"

#include "base/digest.h"

#define FRAMES_IN_A_PATH 6 /* enough to get out of the C library */
/* So that one wait at a program's start cannot stand for all that are too short to be read. */
#define MOST_USES 32

void thread_history_deinit(struct thread_history *history)
{
    free(history->wait.message.owned);
    free(history->work.message.owned);
}

static struct call_site *site_of(struct thread_history *history, const struct raw_sample *raw,
                                 const struct walk *walk)
{
    uint64_t digest = digest_word(DIGEST_START, raw->registers.value[REGISTER_SP]);
    for (uint32_t i = 0; i < walk->depth && i < FRAMES_IN_A_PATH; i++)
        digest = digest_word(digest, walk->frames[i].address);
    struct call_path *path = history->paths, *oldest = path;
    for (; path < history->paths + CALL_PATHS && path->digest != digest; path++)
        oldest = path->used_ns < oldest->used_ns ? path : oldest;
    if (path == history->paths + CALL_PATHS)
        *(path = oldest) = (struct call_path){digest, .site.number = SYSCALL_UNKNOWN};
    path->used_ns = raw->time_ns;
    return &path->site;
}

static struct earlier_sample summary_of(const struct kept_sample *kept)
{
    return (struct earlier_sample){kept->uses_left, kept->message.sample.state,
                                   kept->message.sample.flags};
}

struct resolution history_resolve(struct thread_history *history, const struct raw_sample *raw,
                                  const struct walk *walk)
{
    bool in_call = walk && raw->call.number != SYSCALL_NONE && raw->call.number != SYSCALL_FAULT;
    struct call_site none = {0}, *site = in_call ? site_of(history, raw, walk) : &none;
    struct resolution resolution = resolve(
        raw, &(struct resolve_history){raw->registers.known && !walk, *site,
                                       summary_of(&history->wait), summary_of(&history->work)});
    *site = resolution.site;
    return resolution;
}

static struct message duplicate(const struct message *message)
{
    struct message copy = *message;
    copy.owned = xmemdup(message->owned, message->depth * sizeof(struct location));
    return copy;
}

static void keep(struct thread_history *history, const struct message *message)
{
    const struct sample *sample = &message->sample;
    bool waits = sample->state == STATE_SLEEPING || sample->state == STATE_DISK;
    bool woken = (sample->flags & SAMPLE_QUEUED) && sample->syscall;
    if (!message->depth || (!waits && (woken || sample->state != STATE_RUNNING)))
        return;
    struct kept_sample *kept = waits ? &history->wait : &history->work;
    free(kept->message.owned);
    *kept = (struct kept_sample){duplicate(message), MOST_USES};
    /* These say nothing of a later time. */
    kept->message.sample.callers = 0;
    kept->message.sample.lock.turns = 0;
    kept->message.sample.lock.state = (struct lock_state){0};
}

static struct message use(struct kept_sample *kept, struct live_thread *thread)
{
    if (!kept->uses_left)
        return (struct message){MESSAGE_SAMPLE, .thread = thread,
                                .sample.timeout_ns = TIMEOUT_NONE};
    kept->uses_left--;
    return duplicate(&kept->message);
}

void history_apply(struct thread_history *history, const struct resolution *resolution,
                   struct message *message)
{
    if (resolution->imputation == IMPUTE_NOTHING) {
        keep(history, message);
        return;
    }
    struct message read = *message;
    *message =
        use(resolution->imputation == IMPUTE_WAIT ? &history->wait : &history->work, read.thread);
    message->sample.state = resolution->at_instant.state;
    message->sample.flags = resolution->at_instant.flags;
    message->sample.cpu = read.sample.cpu;
    keep(history, &read);
    free(read.owned);
}
