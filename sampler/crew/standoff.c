#include "sampler/crew/standoff.h"

#define CALM_SHOTS 32
#define MOST_SETBACKS 10
#define WORTHWHILE_SHOTS 200
/* Taking the runner's CPU would have spared the search, which beyond this is the greater cost. */
#define LONGEST_SEARCH 256

static unsigned calm_needed(const struct standoff *standoff)
{
    return CALM_SHOTS << standoff->setbacks;
}

static const struct capture *lone_runner(const struct capture *captures)
{
    const struct capture *runner = NULL;
    for (const struct capture *capture = captures; capture; capture = capture->next) {
        if (capture->state != STATE_RUNNING)
            continue;
        if (runner)
            return NULL;
        runner = capture;
    }
    return runner;
}

void standoff_note(struct standoff *standoff, const struct capture *captures, size_t searched)
{
    const struct capture *runner = lone_runner(captures);
    unsigned needed = calm_needed(standoff);
    if (runner && (runner->flags & SAMPLE_INTERRUPTED) && runner->call.number == SYSCALL_NONE &&
        searched <= LONGEST_SEARCH) {
        standoff->calm_shots += standoff->calm_shots < needed + WORTHWHILE_SHOTS;
        standoff->cpu = runner->stat.cpu;
        return;
    }
    if (standoff->calm_shots >= needed && standoff->calm_shots < needed + WORTHWHILE_SHOTS)
        standoff->setbacks += standoff->setbacks < MOST_SETBACKS;
    standoff->calm_shots = 0;
}

int standoff_cpu(const struct standoff *standoff)
{
    return standoff->calm_shots >= calm_needed(standoff) ? standoff->cpu : -1;
}
