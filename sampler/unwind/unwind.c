#include "sampler/unwind/unwind.h"

#include "sampler/unwind/walker.h"

struct unwinder {
    struct stepper *stepper;
};

struct unwinder *unwinder_create(void)
{
    struct unwinder *unwinder = NEW(struct unwinder);
    unwinder->stepper = stepper_create();
    return unwinder;
}

void unwinder_destroy(struct unwinder *unwinder)
{
    if (!unwinder)
        return;
    stepper_destroy(unwinder->stepper);
    free(unwinder);
}

static void walk_frames(struct walker *walker, struct walk *walk)
{
    while (walker_locate(walker)) {
        if (walk->depth == LIMIT_FRAMES) {
            walker->end = STACK_TOO_DEEP;
            return;
        }
        walk->frames[walk->depth++] = walker->location;
        if (!walker_step(walker))
            return;
    }
    if (walk->depth == 0)
        walk->frames[walk->depth++] = walker->location;
}

void unwinder_walk(struct unwinder *unwinder, struct space *space,
                   const struct registers *registers, const struct stack_piece *pieces,
                   size_t piece_count, struct walk *walk)
{
    struct walker walker = {.stepper = unwinder->stepper,
                            .space = space,
                            .pieces = pieces,
                            .piece_count = piece_count,
                            .registers = *registers,
                            .reach = registers->value[REGISTER_SP]};
    walk->depth = 0;
    walk_frames(&walker, walk);
    walk->end = walker.end;
    walk->reach = walker.reach;
    /* Leaves make the most rules: a program has far more instructions than calls. */
    if (walk->frames[0].image)
        rules_trim(CONTAINER_OF(walk->frames[0].image, struct cached_image, image));
}
