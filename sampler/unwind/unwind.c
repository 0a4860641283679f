#include "sampler/unwind/unwind.h"

#include "base/digest.h"
#include "sampler/unwind/infer.h"
#include "sampler/unwind/link.h"

struct unwinder {
    struct stepper *stepper;
    struct links links;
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
    links_deinit(&unwinder->links);
    stepper_destroy(unwinder->stepper);
    free(unwinder);
}

static struct frame_state state_of(const struct registers *registers)
{
    struct frame_state state = {.sp = registers->value[REGISTER_SP]};
    if (~registers->known & arch.preserved_registers)
        return state;
    state.preserved = DIGEST_START;
    for (uint64_t left = arch.preserved_registers; left; left &= left - 1)
        state.preserved = digest_word(state.preserved, registers->value[__builtin_ctzll(left)]);
    return state;
}

/* Some fibres begin with a return address of 0. An overflow can leave one too, but anywhere. */
static bool is_start_of_fibre(const struct cursor *cursor)
{
    enum {
        STACK_ALIGNMENT = 4096,
        MOST_PADDING = 64
    };
    const uint64_t *value = cursor->registers.value;
    return cursor->is_return && !value[REGISTER_PC] &&
           -value[REGISTER_SP] % STACK_ALIGNMENT <= MOST_PADDING;
}

/* Returns the depth up to the first frame whose frame pointer was inferred, or 0. `tableless` gets
 * that up to the first one without tables. */
static uint32_t walk_frames(struct links *links, struct cursor *cursor, struct walk *walk,
                            uint32_t *tableless)
{
    uint32_t inferred = 0;
    struct rule *learning = NULL;
    while (cursor_locate(cursor)) {
        if (learning)
            learning->frame.caller = cursor->location.address;
        learning = NULL;
        if (walk->depth == LIMIT_FRAMES) {
            cursor->end = STACK_TOO_DEEP;
            break;
        }
        walk->states[walk->depth] = state_of(&cursor->registers);
        struct location *frame = &walk->frames[walk->depth++];
        *frame = cursor->location;
        if (!*tableless && (!cursor->rule || cursor->rule->kind == RULE_NONE))
            *tableless = walk->depth;
        if (walk->depth == 1 && cursor->rule && cursor->rule->needs_link) {
            if (registers_has(&cursor->registers, arch.return_column)) {
                links_learn(links, cursor);
            } else if (links_infer(links, cursor, &walk->wants_registers)) {
                frame->flags |= LOCATION_INFERRED;
                inferred = 1;
            }
        }
        bool needed = cursor->rule && cursor->rule->needs_frame_pointer;
        if (needed && !registers_has(&cursor->registers, REGISTER_FP)) {
            if (!infer_frame_pointer(cursor))
                break;
            frame->flags |= LOCATION_INFERRED;
            inferred = inferred ? inferred : walk->depth;
        } else if (needed && !inferred) {
            infer_learn(cursor);
            learning = cursor->rule;
        }
        if (!cursor_step(cursor))
            break;
        if (!inferred && !*tableless && is_start_of_fibre(cursor)) {
            cursor->end = STACK_ROOT;
            break;
        }
    }
    if (walk->depth == 0)
        walk->frames[walk->depth++] = cursor->location;
    return inferred;
}

void unwinder_walk(struct unwinder *unwinder, struct space *space,
                   const struct registers *registers, const struct stack_piece *pieces,
                   size_t piece_count, struct walk *walk)
{
    struct cursor cursor = {.stepper = unwinder->stepper,
                            .space = space,
                            .pieces = pieces,
                            .piece_count = piece_count,
                            .registers = *registers,
                            .reach = registers->value[REGISTER_SP]};
    walk->depth = 0;
    walk->wants_registers = false;
    uint32_t tableless = 0, inferred = walk_frames(&unwinder->links, &cursor, walk, &tableless);
    walk->end = cursor.end;
    walk->reach = cursor.reach;
    if (walk->end == STACK_CORRUPT && tableless > inferred) {
        walk->depth = tableless;
        walk->end = STACK_NO_UNWIND_INFO;
    }
    if (inferred && walk->end == STACK_CORRUPT) {
        walk->depth = inferred;
        walk->end = STACK_UNKNOWN_REGISTER;
    }
    if (walk->depth == inferred) /* it has no caller to be in doubt about */
        walk->frames[inferred - 1].flags &= ~(uint64_t)LOCATION_INFERRED;
    /* Leaves make the most rules: a program has far more instructions than calls. */
    if (walk->frames[0].image)
        rules_trim(CONTAINER_OF(walk->frames[0].image, struct cached_image, image));
}
