#include "sampler/pipeline/stand_ins.h"

/* What the shot did to the thread, as against what it saw. */
#define DEEDS (SAMPLE_INTERRUPTED | SAMPLE_REMOTE | SAMPLE_CALL_RESTARTED | SAMPLE_CALL_CUT)
#define UNSEEN (SAMPLE_WAIT_UNSEEN | SAMPLE_WORK_UNSEEN)

static void keep(struct stand_ins *stand_ins, const struct sample *sample)
{
    bool waits = sample->state == STATE_SLEEPING || sample->state == STATE_DISK;
    bool woken = (sample->flags & SAMPLE_QUEUED) && sample->syscall;
    if (!sample->stack || (!waits && (woken || sample->state != STATE_RUNNING)))
        return;
    struct sample *kept = waits ? &stand_ins->wait : &stand_ins->work;
    *kept = *sample;
    kept->flags &= ~(DEEDS | UNSEEN | SAMPLE_QUEUED);
    /* Who held its lock then says nothing of later. */
    kept->lock.turns = 0;
    kept->lock.state = (struct lock_state){0};
}

/* `blank` are the flags that say all that is known, if there is no stand-in. */
static void replace(struct sample *sample, const struct sample *stand_in, unsigned blank)
{
    unsigned flags = sample->flags & (DEEDS | UNSEEN);
    *sample = stand_in->stack ? *stand_in
                              : (struct sample){.thread = sample->thread,
                                                .flags = blank,
                                                .cpu = sample->cpu,
                                                .timeout_ns = TIMEOUT_NONE};
    sample->flags |= flags;
}

void stand_ins_apply(struct stand_ins *stand_ins, struct sample *sample)
{
    keep(stand_ins, sample);
    if (sample->flags & SAMPLE_WORK_UNSEEN)
        replace(sample, &stand_ins->work, SAMPLE_MODE_UNKNOWN);
    else if ((sample->flags & SAMPLE_WAIT_UNSEEN) && (sample->flags & SAMPLE_QUEUED))
        replace(sample, &stand_ins->wait, SAMPLE_IN_KERNEL | SAMPLE_QUEUED);
}
