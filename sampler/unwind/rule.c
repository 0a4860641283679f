#include "sampler/unwind/rule.h"

#include "sampler/unwind/go_rule.h"

#include <string.h>

enum {
    MAX_RULES = 32768, /* of one kind, for one image */
    ENTRY_CODE_SIZE = 64,
};

/* A rule, with room for any number of recoveries. */
union rule_buffer {
    struct rule rule;
    char room[sizeof(struct rule) + MAX_RECOVERIES * sizeof(struct recovery)];
};

static void describe_row(const struct fde *fde, uint64_t instruction, struct rule *rule)
{
    static const enum rule_kind kinds[] = {[ROW_INVALID] = RULE_NONE,
                                           [ROW_ROOT] = RULE_ROOT,
                                           [ROW_SIMPLE] = RULE_REPLAY,
                                           [ROW_COMPLEX] = RULE_COMPLEX};
    struct row row;
    rule->kind = kinds[row_read(fde, instruction, &row)];
    if (fde->odd_return && rule->kind != RULE_ROOT)
        rule->kind = RULE_NONE;
    rule->function_start = fde->start;
    rule->is_signal_frame = fde->is_signal_frame;
    if (rule->kind != RULE_REPLAY)
        return;
    rule->preserved = row.unchanged & arch.preserved_registers;
    for (unsigned i = 0; i < row.count; i++) {
        struct recovery recovery = rule->recoveries[rule->count++] = row.recoveries[i];
        rule->needs_link |=
            recovery.target == REGISTER_PC && !recovery.load && recovery.base == arch.return_column;
        /* Before glibc 2.19 a contended lock jumps out to a stub, _L_lock_N, and back. */
        rule->is_injected |= recovery.base == REGISTER_PC;
        rule->needs_frame_pointer |=
            recovery.base == REGISTER_FP &&
            (recovery.target == REGISTER_SP || recovery.target == REGISTER_SCRATCH);
    }
}

/* The frame is the kernel's, so its layout holds with or without tables; musl has none. */
static void describe_signal_frame(struct rule *rule)
{
    rule->kind = RULE_REPLAY;
    rule->is_signal_frame = true;
    for (unsigned number = 0; number < arch.register_count; number++)
        rule->recoveries[rule->count++] =
            (struct recovery){number, REGISTER_SP, true, arch.signal_slot(number)};
}

/* lld and mold give PLT stubs no tables. A stub leaves the stack as the call left it. */
static void describe_stub(struct rule *rule)
{
    rule->kind = RULE_REPLAY;
    rule->preserved = arch.preserved_registers;
    rule->recoveries[rule->count++] =
        arch.call_pushes ? (struct recovery){REGISTER_PC, REGISTER_SP, true, 0}
                         : (struct recovery){REGISTER_PC, arch.return_column, false, 0};
    rule->recoveries[rule->count++] =
        (struct recovery){REGISTER_SP, REGISTER_SP, false, arch.call_pushes};
}

/* The rule stays RULE_NONE: without tables, each walk checks where it leads. */
static void describe_epilogue(struct code code, uint64_t address, bool is_return, struct rule *rule)
{
    struct epilogue epilogue;
    if (!arch.find_epilogue || !arch.find_epilogue(code, address, is_return, &epilogue))
        return;
    rule->preserved = epilogue.unchanged;
    rule->recoveries[rule->count++] =
        (struct recovery){REGISTER_SP, REGISTER_SP, false, epilogue.size};
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        if (epilogue.saved & REGISTER_BIT(number))
            rule->recoveries[rule->count++] =
                (struct recovery){number, REGISTER_SP, true, epilogue.offsets[number]};
}

/* The dynamic loader's entry code has no tables, and calls the libraries' constructors. */
static bool is_entry_code(const struct image *image, uint64_t address)
{
    Elf64_Ehdr header;
    memcpy(&header, image->bytes, sizeof header);
    return header.e_entry && address - header.e_entry < ENTRY_CODE_SIZE &&
           arch.is_entry(image_code_at(image, address), header.e_entry, address);
}

static void derive(struct cached_image *cached, uint64_t address, bool is_return, struct rule *rule)
{
    uint64_t instruction = address - is_return;
    struct code code = image_code_at(&cached->image, instruction);
    enum trampoline trampoline = arch.trampoline(code, address);
    rule->follows_call = is_return && arch.call_before(code, address).kind != CALL_NONE;
    struct fde fde;
    if (trampoline == TRAMPOLINE_SIGNAL || trampoline == TRAMPOLINE_FIBRE) {
        rule->is_entered = true;
        rule->function_start = address;
        rule->kind = RULE_ROOT;
        if (trampoline == TRAMPOLINE_SIGNAL)
            describe_signal_frame(rule);
    } else if (go_rule_derive(cached, address, is_return, rule)) {
        rule->is_go = true;
    } else if (cfi_find(&cached->cfi, &cached->image, instruction, &fde)) {
        describe_row(&fde, instruction, rule);
        rule->is_clone_return = !is_return && arch.is_clone_return(code, address);
    } else if (!is_return && arch.stub_slot(code, address)) {
        describe_stub(rule);
    } else if (!is_return && arch.is_clone_return(code, address)) {
        describe_stub(rule);
        rule->is_clone_return = true;
    } else if (trampoline == TRAMPOLINE_THREAD ||
               (is_return && is_entry_code(&cached->image, address))) {
        rule->kind = RULE_ROOT;
    } else {
        describe_epilogue(code, address, is_return, rule);
    }
}

struct rule *rule_find(struct cached_image *cached, uint64_t address, bool is_return)
{
    struct table *rules = &cached->rules[is_return];
    struct rule *rule = table_find(rules, &address, sizeof address);
    if (rule)
        return rule;
    union rule_buffer buffer = {.room = {0}};
    derive(cached, address, is_return, &buffer.rule);
    size_t size = sizeof *rule + buffer.rule.count * sizeof(struct recovery);
    return memcpy(table_get(rules, &address, sizeof address, size, NULL), &buffer, size);
}

struct rule *rule_of_failed_call(void)
{
    static _Thread_local union rule_buffer buffer;
    buffer = (union rule_buffer){.room = {0}};
    describe_stub(&buffer.rule);
    return &buffer.rule;
}

void rules_trim(struct cached_image *cached)
{
    for (size_t i = 0; i < ARRAY_LENGTH(cached->rules); i++)
        if (table_count(&cached->rules[i]) > MAX_RULES)
            table_deinit(&cached->rules[i]);
}
