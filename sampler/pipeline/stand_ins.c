#include "sampler/pipeline/stand_ins.h"

/* So that one wait at a program's start cannot stand for all that are too short to be read. */
#define MOST_USES 32

/* What happened in the shot, as against what the thread was doing. */
#define OF_THE_SHOT                                                                 \
    (SAMPLE_INTERRUPTED | SAMPLE_REMOTE | SAMPLE_CALL_RESTARTED | SAMPLE_CALL_CUT | \
     SAMPLE_WOULD_NOT_STOP | SAMPLE_STATE_UNSEEN)

static void keep(struct stand_ins *stand_ins, const struct sample *sample)
{
    bool waits = sample->state == STATE_SLEEPING || sample->state == STATE_DISK;
    bool woken = (sample->flags & SAMPLE_QUEUED) && sample->syscall;
    if (!sample->stack || (!waits && (woken || sample->state != STATE_RUNNING)))
        return;
    struct stand_in *kept = waits ? &stand_ins->wait : &stand_ins->work;
    *kept = (struct stand_in){*sample, MOST_USES};
    kept->sample.flags &= ~(OF_THE_SHOT | SAMPLE_QUEUED);
    /* These say nothing of a later time. */
    kept->sample.callers = 0;
    kept->sample.lock.turns = 0;
    kept->sample.lock.state = (struct lock_state){0};
}

/* `blank` are the flags that say all that is known, if there is no stand-in. */
static void replace(struct sample *sample, struct stand_in *stand_in, unsigned blank)
{
    struct sample guess = {.thread = sample->thread, .flags = blank, .timeout_ns = TIMEOUT_NONE};
    if (stand_in->uses_left) {
        stand_in->uses_left--;
        guess = stand_in->sample;
    }
    guess.flags |= sample->flags & OF_THE_SHOT;
    guess.cpu = sample->cpu;
    *sample = guess;
}

void stand_ins_apply(struct stand_ins *stand_ins, struct sample *sample)
{
    keep(stand_ins, sample);
    if (sample->flags & SAMPLE_WORK_UNSEEN)
        replace(sample, &stand_ins->work, SAMPLE_MODE_UNKNOWN);
    else if ((sample->flags & SAMPLE_WAIT_UNSEEN) && (sample->flags & SAMPLE_QUEUED))
        replace(sample, &stand_ins->wait, SAMPLE_IN_KERNEL | SAMPLE_QUEUED);
}
