#include "sampler/unwind/go_rule.h"

#include <string.h>

enum {
    WORD = sizeof(uint64_t),
    MAX_FRAME = 1 << 30,
    PROLOGUE = 16, /* bytes of code in which the frame pointer is set, or put back */
};

enum role {
    ROLE_ORDINARY,
    ROLE_ROOT,
    ROLE_SYSTEM_STACK, /* what it calls starts afresh on the thread's own stack */
    ROLE_SWITCH,       /* it moves the stack pointer in ways that the table does not tell */
    ROLE_INJECTED,
};

/* By name too, since the flags came with Go 1.17. */
static enum role role_of(const struct go_table *table, const struct go_function *function)
{
    static const struct {
        const char *name;
        enum role role;
    } known[] = {
        {"runtime.goexit", ROLE_ROOT},
        {"runtime.mstart", ROLE_ROOT},
        {"runtime.rt0_go", ROLE_ROOT},
        {"runtime.mcall", ROLE_SYSTEM_STACK},
        {"runtime.morestack", ROLE_SYSTEM_STACK},
        {"runtime.systemstack", ROLE_SYSTEM_STACK},
        {"runtime.asmcgocall", ROLE_SYSTEM_STACK},
        {"runtime.gogo", ROLE_SWITCH},
        {"runtime.nanotime1", ROLE_SWITCH},
        {"runtime.walltime1", ROLE_SWITCH},
        {"runtime.asyncPreempt", ROLE_INJECTED},
        {"runtime.sigpanic", ROLE_INJECTED},
    };
    struct code name = go_name(table, function->name);
    for (size_t i = 0; i < ARRAY_LENGTH(known); i++)
        if (name.size == strlen(known[i].name) && !memcmp(name.bytes, known[i].name, name.size))
            return known[i].role;
    return function->flags & GO_TOP_FRAME   ? ROLE_ROOT
           : function->flags & GO_WRITES_SP ? ROLE_SWITCH
                                            : ROLE_ORDINARY;
}

/* The return address is `offset` above the register `base`. */
static void describe(struct rule *rule, unsigned base, int32_t offset)
{
    rule->kind = RULE_REPLAY;
    rule->recoveries[rule->count++] = (struct recovery){REGISTER_PC, base, true, offset};
    rule->recoveries[rule->count++] = (struct recovery){REGISTER_SP, base, false, offset + WORD};
}

/*
 * Where a call leaves it in a register, a function that has a frame saves it at the bottom. A call
 * that a handler has injected has saved the link register too, in 16 bytes of its own.
 */
static void describe_linked(struct rule *rule, int32_t size)
{
    rule->kind = RULE_REPLAY;
    rule->needs_link = size == 0;
    rule->recoveries[rule->count++] =
        (struct recovery){REGISTER_PC, size ? REGISTER_SP : arch.return_column, size != 0, 0};
    if (rule->is_injected)
        rule->recoveries[rule->count++] =
            (struct recovery){arch.return_column, REGISTER_SP, true, size};
    rule->recoveries[rule->count++] = (struct recovery){REGISTER_SP, REGISTER_SP, false,
                                                        size + (rule->is_injected ? 2 * WORD : 0)};
}

bool go_rule_derive(struct cached_image *cached, uint64_t address, bool is_return,
                    struct rule *rule)
{
    const struct go_table *table = &cached->go;
    if (!cached->go_sought)
        go_table_find(&cached->image, &cached->go);
    cached->go_sought = true;
    uint64_t instruction = address - is_return;
    struct go_function function;
    if (!go_function_at(table, instruction, &function))
        return false;
    rule->function_start = function.start;
    enum role role = role_of(table, &function);
    int32_t size = go_value_at(table, &function, function.frame_sizes, instruction);
    if (role == ROLE_ROOT || (role == ROLE_SYSTEM_STACK && is_return)) {
        rule->kind = RULE_ROOT;
    } else if (size < 0 || size > MAX_FRAME || role == ROLE_SYSTEM_STACK) {
        rule->kind = RULE_NONE;
    } else if (role != ROLE_SWITCH) {
        rule->is_injected = role == ROLE_INJECTED;
        if (arch.call_pushes)
            describe(rule, REGISTER_SP, size);
        else
            describe_linked(rule, size);
    } else if (size && arch.call_pushes &&
               go_value_at(table, &function, function.frame_sizes, instruction - PROLOGUE) ==
                   size &&
               go_value_at(table, &function, function.frame_sizes, instruction + PROLOGUE) ==
                   size) {
        describe(rule, REGISTER_FP, WORD);
        rule->switches_stack = true;
    }
    return true;
}
