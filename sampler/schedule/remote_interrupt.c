#include "sampler/schedule/remote_interrupt.h"

#define COMPUTING_SHOTS 32
#define MOST_FAILURES 10
#define WORTHWHILE_SHOTS 200
/* Taking the thread's CPU would have spared the search, which beyond this is the greater cost. */
#define LONGEST_SEARCH 256

static unsigned shots_needed(const struct remote_interrupt *remote)
{
    return COMPUTING_SHOTS << remote->failures;
}

void remote_interrupt_note_sample(struct remote_interrupt *remote, const struct raw_sample *raw)
{
    if (raw->listed_state != STATE_RUNNING)
        return;
    remote->running++;
    bool computing = raw->stop.outcome == STOP_TAKEN && raw->call.number == SYSCALL_NONE;
    remote->computing_cpu = computing ? raw->stat.cpu : -1;
}

void remote_interrupt_note_shot(struct remote_interrupt *remote, size_t searched)
{
    bool alone = remote->running == 1;
    unsigned needed = shots_needed(remote);
    remote->running = 0;
    if (alone && remote->computing_cpu >= 0 && searched <= LONGEST_SEARCH) {
        remote->computing_shots += remote->computing_shots < needed + WORTHWHILE_SHOTS;
        remote->cpu = remote->computing_cpu;
        return;
    }
    if (remote->computing_shots >= needed && remote->computing_shots < needed + WORTHWHILE_SHOTS)
        remote->failures += remote->failures < MOST_FAILURES;
    remote->computing_shots = 0;
}

int remote_interrupt_cpu(const struct remote_interrupt *remote)
{
    return remote->computing_shots >= shots_needed(remote) ? remote->cpu : -1;
}
