#include "sampler/pipeline/history.h"

#define MOST_CALL_SITES 4096
/* So that one wait at a program's start cannot stand for all that are too short to be read. */
#define MOST_USES 32

void program_history_deinit(struct program_history *history)
{
    table_deinit(&history->call_sites);
}

void thread_history_deinit(struct thread_history *history)
{
    free(history->wait.message.owned);
    free(history->work.message.owned);
}

static struct call_site *site_of(struct program_history *history, const struct raw_sample *raw)
{
    if (table_count(&history->call_sites) > MOST_CALL_SITES)
        table_deinit(&history->call_sites);
    bool added;
    uint64_t pc = raw->registers.value[REGISTER_PC];
    struct call_site *site = table_get(&history->call_sites, &pc, sizeof pc, sizeof *site, &added);
    if (added)
        site->number = SYSCALL_UNKNOWN;
    return site;
}

static struct earlier_sample summary_of(const struct kept_sample *kept)
{
    return (struct earlier_sample){kept->uses_left, kept->message.sample.state,
                                   kept->message.sample.flags};
}

struct resolution history_resolve(struct program_history *program,
                                  const struct thread_history *thread, const struct raw_sample *raw)
{
    bool in_call = raw->call.number != SYSCALL_NONE && raw->call.number != SYSCALL_FAULT;
    struct call_site none = {0}, *site = in_call ? site_of(program, raw) : &none;
    struct resolution resolution =
        resolve(raw, &(struct resolve_history){program->foreign, *site, summary_of(&thread->wait),
                                               summary_of(&thread->work)});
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
