#include "sampler/unwind/cursor.h"

#include "sampler/unwind/frame_pointer.h"

#include <string.h>

static bool stop(struct cursor *cursor, enum stack_end end)
{
    cursor->end = end;
    return false;
}

static inline bool read_word(const struct cursor *cursor, uint64_t address, uint64_t *word)
{
    for (size_t i = 0; i < cursor->piece_count; i++) {
        const struct stack_piece *piece = &cursor->pieces[i];
        uint64_t offset = address - piece->address;
        if (offset < piece->size && piece->size - offset >= sizeof *word) {
            memcpy(word, piece->bytes + offset, sizeof *word);
            return true;
        }
    }
    return false;
}

bool cursor_read(struct cursor *cursor, uint64_t address, uint64_t *word)
{
    bool copied = read_word(cursor, address, word);
    if (!copied)
        cursor->reach = address;
    return copied;
}

bool cursor_locate(struct cursor *cursor)
{
    struct placement *placement = &cursor->placement;
    uint64_t pc = cursor->registers.value[REGISTER_PC], instruction = pc - cursor->is_return;
    cursor->location = (struct location){.address = pc};
    cursor->rule = NULL;
    if (instruction < placement->start || instruction >= placement->end) {
        enum lookup_result found = space_find(cursor->space, instruction, placement);
        /* In a core no code can have gone away, so a call went through a bad pointer. */
        if (found == FOUND_NOTHING && !cursor->is_return && space_is_core(cursor->space)) {
            cursor->rule = rule_of_failed_call();
            return true;
        }
        /* The processor was at a PC, so there was code; a return address is only a word. */
        if (found != FOUND_CODE)
            return stop(cursor, found == FOUND_NOTHING && cursor->is_return ? STACK_CORRUPT
                                                                            : STACK_CODE_CHANGED);
    }
    struct location *location = &cursor->location;
    *location = (struct location){&placement->cached->image, pc - placement->bias, 0,
                                  cursor->is_return ? LOCATION_RETURN : 0};
    if (!location->image->bytes)
        return true;
    const struct rule *rule = cursor->rule =
        rule_find(placement->cached, location->address, cursor->is_return);
    location->function_start = rule->function_start;
    if (rule->is_entered)
        location->flags = 0;
    if (rule->is_signal_frame)
        location->flags |= LOCATION_SIGNAL;
    if (cursor->is_return && !rule->follows_call && !rule->is_entered && !rule->is_signal_frame &&
        rule->kind != RULE_ROOT)
        return stop(cursor, STACK_CORRUPT);
    return true;
}

/* Says why the caller's PC or SP could not be had. */
static bool explain(struct cursor *cursor, const uint64_t *callee, uint64_t known)
{
    const struct rule *rule = cursor->rule;
    uint64_t wanted = UINT64_MAX, word;
    bool short_copy = false;
    for (const struct recovery *recovery = rule->recoveries;
         recovery < rule->recoveries + rule->count; recovery++) {
        uint64_t address = callee[recovery->base] + recovery->offset;
        if (recovery->load && known & REGISTER_BIT(recovery->base) &&
            !read_word(cursor, address, &word)) {
            short_copy |= recovery->target == REGISTER_PC || recovery->target == REGISTER_SCRATCH ||
                          recovery->target == REGISTER_SP;
            if ((address >= callee[REGISTER_SP] || rule->switches_stack) && address < wanted)
                wanted = address;
        }
    }
    if (!short_copy)
        return stop(cursor, STACK_UNKNOWN_REGISTER);
    if (wanted >= arch.address_limit)
        return stop(cursor, STACK_CORRUPT);
    cursor->reach = wanted;
    return stop(cursor, STACK_COPY_SHORT);
}

static bool replay(struct cursor *cursor)
{
    const struct rule *rule = cursor->rule;
    struct registers *registers = &cursor->registers;
    uint64_t callee[REGISTER_SCRATCH + 1], known = registers->known, reach = 0;
    memcpy(callee, registers->value, arch.register_count * sizeof *callee);
    callee[REGISTER_SCRATCH] = 0;
    registers->known &= rule->preserved;
    for (const struct recovery *recovery = rule->recoveries;
         recovery < rule->recoveries + rule->count; recovery++) {
        uint64_t address = callee[recovery->base] + recovery->offset, value = address;
        if (!(known & REGISTER_BIT(recovery->base)) ||
            (recovery->load && !read_word(cursor, address, &value)))
            continue;
        if (recovery->load && address + sizeof value > reach)
            reach = address + sizeof value;
        if (recovery->target == REGISTER_SCRATCH) {
            callee[REGISTER_SCRATCH] = value;
            known |= REGISTER_BIT(REGISTER_SCRATCH);
        } else {
            registers_set(registers, recovery->target, value);
        }
    }
    if (!registers_has(registers, REGISTER_PC) || !registers_has(registers, REGISTER_SP))
        return explain(cursor, callee, known);
    cursor->reach = reach ? reach : cursor->reach;
    return true;
}

static bool read_for_stepper(void *cursor, uint64_t address, uint64_t *word)
{
    return cursor_read(cursor, address, word);
}

static bool step_with_libunwind(struct cursor *cursor)
{
    static const enum stack_end ends[] = {
        [STEP_ROOT] = STACK_CORRUPT, /* the tables have a rule, so the return address was 0 */
        [STEP_NO_REGISTER] = STACK_UNKNOWN_REGISTER,
        [STEP_NO_MEMORY] = STACK_COPY_SHORT,
        [STEP_FAILED] = STACK_NO_UNWIND_INFO,
    };
    struct cached_image *cached = cursor->placement.cached;
    uint64_t instruction = location_instruction(&cursor->location);
    struct fde fde;
    if (!cfi_find(&cached->cfi, &cached->image, instruction, &fde) ||
        !stepper_load(cursor->stepper, &fde, instruction))
        return stop(cursor, STACK_NO_UNWIND_INFO);
    struct registers caller;
    enum step step = stepper_step(cursor->stepper, &cursor->registers,
                                  (struct memory){read_for_stepper, cursor}, &caller);
    if (step != STEP_DONE)
        return stop(cursor, ends[step]);
    caller.known &=
        arch.preserved_registers | REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_PC);
    cursor->registers = caller;
    cursor->reach = caller.value[REGISTER_SP];
    return true;
}

static bool step_without_tables(struct cursor *cursor)
{
    struct cursor trial = *cursor;
    trial.end = STACK_NO_UNWIND_INFO;
    if (cursor->rule && cursor->rule->count && replay(&trial) &&
        frame_pointer_is_return_address(&trial, trial.registers.value[REGISTER_PC])) {
        *cursor = trial;
        cursor->sp_may_be_low = true;
        return cursor->is_return = true;
    }
    if (frame_pointer_step(cursor))
        return true;
    if (trial.end == STACK_COPY_SHORT) {
        cursor->reach = trial.reach;
        return stop(cursor, STACK_COPY_SHORT);
    }
    return cursor->rule && frame_pointer_step_to_root(cursor);
}

bool cursor_step(struct cursor *cursor)
{
    const struct rule *rule = cursor->rule;
    if (rule && rule->kind == RULE_NONE && rule->is_go)
        return stop(cursor, STACK_NO_UNWIND_INFO);
    if (!rule || rule->kind == RULE_NONE)
        return step_without_tables(cursor);
    bool new_thread = rule->is_clone_return && registers_has(&cursor->registers, REGISTER_RESULT) &&
                      cursor->registers.value[REGISTER_RESULT] == 0;
    if (rule->kind == RULE_ROOT || new_thread)
        return stop(cursor, STACK_ROOT);
    uint64_t callee_sp = cursor->registers.value[REGISTER_SP];
    if (!(rule->kind == RULE_REPLAY ? replay(cursor) : step_with_libunwind(cursor)))
        return false;
    uint64_t *pc = &cursor->registers.value[REGISTER_PC];
    *pc = space_strip_signature(cursor->space, *pc);
    /* A handler can run on a stack of its own, and a leaf can be in the middle of a switch. */
    if (cursor->is_return && !rule->is_signal_frame && !rule->switches_stack &&
        cursor->registers.value[REGISTER_SP] <= callee_sp)
        return stop(cursor, STACK_CORRUPT);
    cursor->is_return = !rule->is_signal_frame && !rule->is_injected;
    cursor->sp_may_be_low = false;
    return true;
}
