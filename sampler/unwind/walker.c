#include "sampler/unwind/walker.h"

#include <string.h>

#define BIT(number) (UINT64_C(1) << (number))

static bool stop(struct walker *walker, enum stack_end end)
{
    walker->end = end;
    return false;
}

static inline bool read_word(const struct walker *walker, uint64_t address, uint64_t *word)
{
    for (size_t i = 0; i < walker->piece_count; i++) {
        const struct stack_piece *piece = &walker->pieces[i];
        uint64_t offset = address - piece->address;
        if (offset < piece->size && piece->size - offset >= sizeof *word) {
            memcpy(word, piece->bytes + offset, sizeof *word);
            return true;
        }
    }
    return false;
}

bool walker_read(struct walker *walker, uint64_t address, uint64_t *word)
{
    bool copied = read_word(walker, address, word);
    if (!copied)
        walker->reach = address;
    return copied;
}

bool walker_locate(struct walker *walker)
{
    struct placement *placement = &walker->placement;
    uint64_t pc = walker->registers.value[REGISTER_PC], instruction = pc - walker->is_return;
    walker->location = (struct location){.address = pc};
    walker->rule = NULL;
    if (instruction < placement->start || instruction >= placement->end) {
        enum finding finding = space_find(walker->space, instruction, placement);
        /* The processor was at a PC, so there was code; a return address is only a word. */
        if (finding != FOUND_CODE)
            return stop(walker, finding == FOUND_NOTHING && walker->is_return ? STACK_CORRUPT
                                                                              : STACK_CODE_CHANGED);
    }
    struct location *location = &walker->location;
    *location = (struct location){&placement->cached->image, pc - placement->bias, 0,
                                  walker->is_return ? LOCATION_RETURN : 0};
    if (!location->image->bytes)
        return true;
    const struct rule *rule = walker->rule =
        rule_find(walker->stepper, placement->cached, location->address, walker->is_return);
    location->function_start = rule->function_start;
    if (rule->is_entered)
        location->flags = 0;
    if (rule->is_signal_frame)
        location->flags |= LOCATION_SIGNAL;
    if (walker->is_return && !rule->follows_call && !rule->is_entered && !rule->is_signal_frame &&
        rule->kind != RULE_ROOT)
        return stop(walker, STACK_CORRUPT);
    return true;
}

/* Says why the caller's PC or SP could not be had. */
static bool explain(struct walker *walker, const uint64_t *callee, uint64_t known)
{
    const struct rule *rule = walker->rule;
    uint64_t wanted = UINT64_MAX, word;
    bool short_copy = false;
    for (const struct recovery *recovery = rule->recoveries;
         recovery < rule->recoveries + rule->count; recovery++) {
        uint64_t address = callee[recovery->base] + recovery->offset;
        if (recovery->load && known & BIT(recovery->base) && !read_word(walker, address, &word)) {
            short_copy |= recovery->target == REGISTER_PC || recovery->target == REGISTER_SCRATCH ||
                          recovery->target == REGISTER_SP;
            if (address >= callee[REGISTER_SP] && address < wanted)
                wanted = address;
        }
    }
    if (!short_copy)
        return stop(walker, STACK_UNKNOWN_REGISTER);
    if (wanted >= STACK_ADDRESS_LIMIT)
        return stop(walker, STACK_CORRUPT);
    walker->reach = wanted;
    return stop(walker, STACK_COPY_SHORT);
}

static bool replay(struct walker *walker)
{
    const struct rule *rule = walker->rule;
    struct registers *registers = &walker->registers;
    uint64_t callee[REGISTER_SCRATCH + 1], known = registers->known, reach = 0;
    memcpy(callee, registers->value, sizeof registers->value);
    callee[REGISTER_SCRATCH] = 0;
    registers->known &= rule->preserved;
    for (const struct recovery *recovery = rule->recoveries;
         recovery < rule->recoveries + rule->count; recovery++) {
        uint64_t address = callee[recovery->base] + recovery->offset, value = address;
        if (!(known & BIT(recovery->base)) ||
            (recovery->load && !read_word(walker, address, &value)))
            continue;
        if (recovery->load && address + sizeof value > reach)
            reach = address + sizeof value;
        if (recovery->target == REGISTER_SCRATCH) {
            callee[REGISTER_SCRATCH] = value;
            known |= BIT(REGISTER_SCRATCH);
        } else {
            registers_set(registers, recovery->target, value);
        }
    }
    if (!registers_has(registers, REGISTER_PC) || !registers_has(registers, REGISTER_SP))
        return explain(walker, callee, known);
    walker->reach = reach ? reach : walker->reach;
    return true;
}

static bool read_for_stepper(void *walker, uint64_t address, uint64_t *word)
{
    return walker_read(walker, address, word);
}

static bool step_with_libunwind(struct walker *walker)
{
    static const enum stack_end ends[] = {
        [STEP_ROOT] = STACK_CORRUPT, /* the tables have a rule, so the return address was 0 */
        [STEP_NO_REGISTER] = STACK_UNKNOWN_REGISTER,
        [STEP_NO_MEMORY] = STACK_COPY_SHORT,
        [STEP_FAILED] = STACK_NO_UNWIND_INFO,
    };
    struct cached_image *cached = walker->placement.cached;
    uint64_t instruction = location_instruction(&walker->location);
    struct fde fde;
    if (!cfi_find(&cached->cfi, &cached->image, instruction, &fde) ||
        !stepper_load(walker->stepper, &fde, instruction))
        return stop(walker, STACK_NO_UNWIND_INFO);
    struct registers caller;
    enum step step = stepper_step(walker->stepper, &walker->registers,
                                  (struct memory){read_for_stepper, walker}, &caller);
    if (step != STEP_DONE)
        return stop(walker, ends[step]);
    caller.known &= REGISTERS_PRESERVED | BIT(REGISTER_SP) | BIT(REGISTER_PC);
    walker->registers = caller;
    walker->reach = caller.value[REGISTER_SP];
    return true;
}

bool walker_step(struct walker *walker)
{
    const struct rule *rule = walker->rule;
    if (!rule || rule->kind == RULE_NONE)
        return stop(walker, STACK_NO_UNWIND_INFO);
    if (rule->kind == RULE_ROOT)
        return stop(walker, STACK_ROOT);
    uint64_t callee_sp = walker->registers.value[REGISTER_SP];
    if (!(rule->kind == RULE_REPLAY ? replay(walker) : step_with_libunwind(walker)))
        return false;
    /* A handler can run on a stack of its own, and a leaf can be in the middle of a switch. */
    if (walker->is_return && !rule->is_signal_frame &&
        walker->registers.value[REGISTER_SP] <= callee_sp)
        return stop(walker, STACK_CORRUPT);
    walker->is_return = !rule->is_signal_frame;
    return true;
}
