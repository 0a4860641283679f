#include "sampler/pipeline/copy_plan.h"

#define WINDOW_ALIGNMENT 4096 /* a larger page can be longer than a window */

bool copy_plan_learn(struct copy_plan *plan, const struct walk *walk, const struct raw_sample *raw)
{
    uint64_t top = plan->top;
    if (walk->end != STACK_COPY_SHORT) {
        /* A cut walk says how much is needed at least, and only a whole one how little will do. */
        uint64_t wanted = walk->reach + (walk->end == STACK_ROOT ? COPY_MARGIN : COPY_WINDOW_SIZE);
        if (walk->reach && (walk->end == STACK_ROOT || walk->reach + COPY_MARGIN > top))
            plan->top = wanted;
        return false;
    }
    if (!raw->piece_count)
        return false;
    /* The copy ended at what seemed to be the root, and was not. */
    bool stopped_at_top = top && raw->pieces[0].address + raw->pieces[0].size == top;
    if (stopped_at_top)
        plan->top = 0;
    uint64_t window = walk->reach & ~(uint64_t)(WINDOW_ALIGNMENT - 1);
    for (size_t i = 0; i < STACK_WINDOWS; i++)
        if (plan->windows[i] == window)
            return stopped_at_top;
    plan->windows[plan->next_window++ % STACK_WINDOWS] = window;
    return true;
}
