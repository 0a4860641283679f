#include "sampler/unwind/rule.h"

#include <string.h>

enum {
    MAX_RULES = 32768, /* of one kind, for one image */
    MAX_RECOVERIES = REGISTER_COUNT + 1,
    MAX_SYMBOLS = 3 * REGISTER_COUNT,
    SYMBOL_SHIFT = 40,
    ENTRY_CODE_SIZE = 64,
};

/* A rule, with room for any number of recoveries. */
union draft {
    struct rule rule;
    char room[sizeof(struct rule) + MAX_RECOVERIES * sizeof(struct recovery)];
};

/*
 * libunwind does not show its rules, so we watch it apply them. Each register, and each word that
 * it loads, is a symbol with a value far from all others; a result then reads as a symbol plus an
 * offset. A rule that is no such sum reads differently under another salt.
 */
struct probe {
    uint64_t salt;
    unsigned count;                  /* the first symbols are the registers */
    uint64_t addresses[MAX_SYMBOLS]; /* that the others were loaded from */
};

struct sum {
    unsigned symbol;
    int32_t offset;
};

static uint64_t symbol_value(const struct probe *probe, uint64_t symbol)
{
    return ((symbol + 1) << SYMBOL_SHIFT) + probe->salt * (2 * symbol * symbol + 1);
}

static bool load_symbol(void *context, uint64_t address, uint64_t *word)
{
    struct probe *probe = context;
    unsigned symbol = REGISTER_COUNT;
    while (symbol < probe->count && probe->addresses[symbol] != address)
        symbol++;
    if (symbol == MAX_SYMBOLS)
        return false;
    probe->count += symbol == probe->count;
    probe->addresses[symbol] = address;
    *word = symbol_value(probe, symbol);
    return true;
}

static bool read_sum(const struct probe *probe, uint64_t value, struct sum *sum)
{
    uint64_t symbol = ((value + (UINT64_C(1) << (SYMBOL_SHIFT - 1))) >> SYMBOL_SHIFT) - 1;
    int64_t offset = value - symbol_value(probe, symbol);
    *sum = (struct sum){symbol, offset};
    return symbol < probe->count && offset == sum->offset;
}

/* `scratch` is the symbol that REGISTER_SCRATCH stands for, or 0. */
static bool add_recovery(struct rule *rule, const struct probe *probe, unsigned scratch,
                         unsigned target, uint64_t value)
{
    struct sum sum;
    if (!read_sum(probe, value, &sum))
        return false;
    if (sum.symbol == target && sum.offset == 0 && target < REGISTER_PC && target != REGISTER_SP) {
        rule->preserved |= REGISTERS_PRESERVED & 1u << target;
        return true;
    }
    bool load =
        sum.symbol >= REGISTER_COUNT && (sum.symbol != scratch || target == REGISTER_SCRATCH);
    if (load && (sum.offset || !read_sum(probe, probe->addresses[sum.symbol], &sum)))
        return false;
    if (sum.symbol >= REGISTER_COUNT && (sum.symbol != scratch || target == REGISTER_SCRATCH))
        return false;
    struct recovery *recovery = &rule->recoveries[rule->count++];
    recovery->target = target;
    recovery->base = sum.symbol < REGISTER_COUNT ? sum.symbol : REGISTER_SCRATCH;
    recovery->load = load;
    recovery->offset = sum.offset;
    if (recovery->base == REGISTER_FP && (target == REGISTER_SP || target == REGISTER_SCRATCH))
        rule->needs_frame_pointer = true;
    return true;
}

static enum rule_kind observe(struct stepper *stepper, uint64_t salt, struct rule *rule)
{
    struct probe probe = {.salt = salt, .count = REGISTER_COUNT};
    struct registers callee = {0}, caller;
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        registers_set(&callee, number, symbol_value(&probe, number));
    enum step step = stepper_step(stepper, &callee, (struct memory){load_symbol, &probe}, &caller);
    if (step != STEP_DONE)
        return step == STEP_ROOT ? RULE_ROOT : RULE_NONE;
    struct sum sp;
    if (!read_sum(&probe, caller.value[REGISTER_SP], &sp))
        return RULE_UNUSUAL;
    unsigned scratch = sp.symbol >= REGISTER_COUNT ? sp.symbol : 0;
    if (scratch &&
        !add_recovery(rule, &probe, scratch, REGISTER_SCRATCH, symbol_value(&probe, scratch)))
        return RULE_UNUSUAL;
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        if (registers_has(&caller, number) &&
            !add_recovery(rule, &probe, scratch, number, caller.value[number]))
            return RULE_UNUSUAL;
    return RULE_REPLAY;
}

static void learn_from_tables(struct stepper *stepper, const struct fde *fde, uint64_t instruction,
                              struct rule *rule)
{
    rule->function_start = fde->start;
    rule->is_signal_frame = fde->is_signal_frame;
    if (!stepper_load(stepper, fde, instruction))
        return;
    rule->kind = observe(stepper, 0, rule);
    union draft again = {.room = {0}};
    if (rule->kind == RULE_REPLAY &&
        (observe(stepper, 4099, &again.rule) != RULE_REPLAY || again.rule.count != rule->count ||
         memcmp(again.room + offsetof(struct rule, recoveries), rule->recoveries,
                rule->count * sizeof(struct recovery)) != 0))
        rule->kind = RULE_UNUSUAL;
    rule->needs_frame_pointer &= rule->kind == RULE_REPLAY;
}

/* The frame is the kernel's, so its layout holds with or without tables; musl has none. */
static void describe_signal_frame(struct rule *rule)
{
    rule->kind = RULE_REPLAY;
    rule->is_signal_frame = true;
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        rule->recoveries[rule->count++] =
            (struct recovery){number, REGISTER_SP, true, code_signal_slot(number)};
}

/* lld and mold give PLT stubs no tables. A stub leaves the stack as the call left it. */
static void describe_stub(struct rule *rule)
{
    rule->kind = RULE_REPLAY;
    rule->preserved = REGISTERS_PRESERVED;
    rule->recoveries[rule->count++] = (struct recovery){REGISTER_PC, REGISTER_SP, true, 0};
    rule->recoveries[rule->count++] =
        (struct recovery){REGISTER_SP, REGISTER_SP, false, sizeof(uint64_t)};
}

/* The dynamic loader's entry code has no tables, and calls the libraries' constructors. */
static bool is_entry_code(const struct image *image, uint64_t address)
{
    Elf64_Ehdr header;
    memcpy(&header, image->bytes, sizeof header);
    return header.e_entry && address - header.e_entry < ENTRY_CODE_SIZE &&
           code_is_entry(image_code_at(image, address), header.e_entry, address);
}

static void derive(struct stepper *stepper, struct cached_image *cached, uint64_t address,
                   bool is_return, struct rule *rule)
{
    uint64_t instruction = address - is_return;
    struct code code = image_code_at(&cached->image, instruction);
    enum trampoline trampoline = code_trampoline(code, address);
    rule->follows_call = is_return && code_call_before(code, address).kind != CALL_NONE;
    struct fde fde;
    if (trampoline == TRAMPOLINE_SIGNAL || trampoline == TRAMPOLINE_FIBRE) {
        rule->is_entered = true;
        rule->function_start = address;
        rule->kind = RULE_ROOT;
        if (trampoline == TRAMPOLINE_SIGNAL)
            describe_signal_frame(rule);
    } else if (cfi_find(&cached->cfi, &cached->image, instruction, &fde)) {
        learn_from_tables(stepper, &fde, instruction, rule);
    } else if (!is_return && code_stub_slot(code, address)) {
        describe_stub(rule);
    } else if (!is_return && code_is_clone_return(code, address)) {
        describe_stub(rule);
        rule->is_clone_return = true;
    } else if (trampoline == TRAMPOLINE_THREAD ||
               (is_return && is_entry_code(&cached->image, address))) {
        rule->kind = RULE_ROOT;
    }
}

struct rule *rule_find(struct stepper *stepper, struct cached_image *cached, uint64_t address,
                       bool is_return)
{
    struct table *rules = &cached->rules[is_return];
    struct rule *rule = table_find(rules, &address, sizeof address);
    if (rule)
        return rule;
    union draft draft = {.room = {0}};
    derive(stepper, cached, address, is_return, &draft.rule);
    size_t size = sizeof *rule + draft.rule.count * sizeof(struct recovery);
    return memcpy(table_get(rules, &address, sizeof address, size, NULL), &draft, size);
}

void rules_trim(struct cached_image *cached)
{
    for (size_t i = 0; i < ARRAY_LENGTH(cached->rules); i++)
        if (table_count(&cached->rules[i]) > MAX_RULES)
            table_deinit(&cached->rules[i]);
}
