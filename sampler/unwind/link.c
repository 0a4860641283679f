#include "sampler/unwind/link.h"

#include "sampler/unwind/infer.h"

#include <string.h>

enum {
    WORD = sizeof(uint64_t),
    MAX_SEARCH = 16 << 10,   /* bytes of stack */
    MAX_FUNCTION = 64 << 10, /* bytes of code */
    MAX_ENTRIES = 16384,
};

struct key {
    uint64_t space, pc, other; /* SP, or a function's start */
};

struct calls_of_leaf {
    uint64_t first; /* its return address, or 0 */
    bool several;
};

struct seen_link {
    struct calls_of_leaf calls;
    uint64_t outer; /* the caller's own return address */
};

/* What on the stack names the caller. */
enum clue {
    CLUE_RETURN_ADDRESS, /* after a direct call of it */
    CLUE_POINTER,        /* to its start, as a thread has to its function */
};

void links_deinit(struct links *links)
{
    table_deinit(&links->seen);
    table_deinit(&links->calls);
}

static struct key key_of(const struct cursor *leaf, uint64_t other)
{
    return (struct key){(uintptr_t)leaf->space, leaf->registers.value[REGISTER_PC], other};
}

static void *entry_for(struct table *table, struct key key, size_t size, bool *added)
{
    if (table_count(table) >= MAX_ENTRIES)
        table_deinit(table);
    return table_get(table, &key, sizeof key, size, added);
}

static bool advance(struct cursor *trial)
{
    if (trial->rule && trial->rule->needs_frame_pointer &&
        !registers_has(&trial->registers, REGISTER_FP) && !infer_frame_pointer(trial))
        return false;
    return cursor_step(trial) && cursor_locate(trial);
}

/* The return address of the leaf's caller if the leaf's own is `link`, or 0. */
static uint64_t outer_return(const struct cursor *leaf, uint64_t link)
{
    struct cursor trial = *leaf;
    registers_set(&trial.registers, arch.return_column, link);
    for (int frames = 0; frames < 2; frames++)
        if (!advance(&trial))
            return 0;
    return trial.registers.value[REGISTER_PC];
}

/* The function that the call before a return address goes to, or 0. */
static uint64_t callee_of(struct space *space, uint64_t return_address)
{
    struct placement placement;
    if (space_find(space, return_address - 1, &placement) != FOUND_CODE ||
        !placement.cached->image.bytes)
        return 0;
    const struct image *image = &placement.cached->image;
    uint64_t linked = return_address - placement.bias, callee;
    struct call call = arch.call_before(image_code_at(image, linked - 1), linked);
    uint64_t slot = call.kind == CALL_DIRECT
                        ? arch.stub_slot(image_code_at(image, call.address), call.address)
                        : call.address;
    if (!slot)
        return call.kind == CALL_DIRECT ? call.address + placement.bias : 0;
    return space_read_word(space, slot + placement.bias, &callee) ? callee : 0;
}

static struct calls_of_leaf find_calls(const struct cursor *leaf, uint64_t function)
{
    struct calls_of_leaf calls = {0};
    struct placement placement;
    if (space_find(leaf->space, function, &placement) != FOUND_CODE ||
        !placement.cached->image.bytes)
        return calls;
    uint64_t wanted = leaf->location.function_start + leaf->placement.bias;
    uint64_t start = function - placement.bias, step = arch.instruction_unit;
    struct code code = image_code_at(&placement.cached->image, start);
    for (uint64_t at = start + step; at - start < MAX_FUNCTION; at += step) {
        if (arch.call_before(code, at).kind == CALL_NONE)
            continue;
        if (rule_find(placement.cached, at, true)->function_start != start)
            break;
        if (callee_of(leaf->space, at + placement.bias) != wanted)
            continue;
        calls.several = calls.first;
        calls.first = calls.first ? calls.first : at + placement.bias;
    }
    return calls;
}

/* The function that a word on the stack may name as the leaf's caller, or 0. */
static uint64_t function_named(struct space *space, uint64_t word, enum clue clue)
{
    struct placement placement;
    if (!space_has_code(space, word))
        return 0;
    if (clue == CLUE_RETURN_ADDRESS)
        return callee_of(space, word);
    if (space_find(space, word, &placement) != FOUND_CODE || !placement.cached->image.bytes)
        return 0;
    uint64_t linked = word - placement.bias;
    return rule_find(placement.cached, linked, false)->function_start == linked ? word : 0;
}

/* Whether the caller was itself called through a pointer, by another function, in a whole stack. */
static bool fits_indirect_call(const struct cursor *leaf, uint64_t link, uint64_t function)
{
    struct cursor trial = *leaf;
    registers_set(&trial.registers, arch.return_column, link);
    for (unsigned depth = 1; advance(&trial) && depth < LIMIT_FRAMES; depth++)
        if (depth == 2 && (callee_of(leaf->space, trial.registers.value[REGISTER_PC]) ||
                           trial.location.function_start + trial.placement.bias == function))
            return false;
    return trial.end == STACK_ROOT;
}

/* A return address fits if the tables of the function that it names say that it lies there. */
static struct calls_of_leaf search(struct links *links, const struct cursor *leaf, enum clue clue)
{
    struct calls_of_leaf found = {0};
    struct cursor reader = *leaf;
    uint64_t sp = leaf->registers.value[REGISTER_SP], word, function;
    for (uint64_t at = sp; at - sp < MAX_SEARCH && cursor_read(&reader, at, &word); at += WORD) {
        word = space_strip_signature(leaf->space, word);
        if (!(function = function_named(leaf->space, word, clue)))
            continue;
        bool added;
        struct calls_of_leaf *calls =
            entry_for(&links->calls, key_of(leaf, function), sizeof *calls, &added);
        if (added)
            *calls = find_calls(leaf, function);
        if (!calls->first || calls->first == found.first ||
            !(clue == CLUE_RETURN_ADDRESS ? outer_return(leaf, calls->first) == word
                                          : fits_indirect_call(leaf, calls->first, function)))
            continue;
        if (found.first) /* one of the two is stale */
            return (struct calls_of_leaf){.several = true};
        found = *calls;
    }
    return found;
}

static void remember(struct links *links, const struct cursor *leaf, struct calls_of_leaf calls)
{
    struct seen_link *seen = entry_for(
        &links->seen, key_of(leaf, leaf->registers.value[REGISTER_SP]), sizeof *seen, NULL);
    *seen = (struct seen_link){calls, outer_return(leaf, calls.first)};
}

void links_learn(struct links *links, const struct cursor *cursor)
{
    size_t size = arch.call_instruction.size;
    uint64_t at = cursor->location.address - size;
    struct code code = code_from(image_code_at(cursor->location.image, at), at);
    if (code.bytes && code.size >= size &&
        memcmp(code.bytes, arch.call_instruction.bytes, size) == 0)
        remember(links, cursor,
                 (struct calls_of_leaf){.first = cursor->registers.value[arch.return_column]});
}

bool links_infer(struct links *links, struct cursor *cursor, bool *ambiguous)
{
    struct key key = key_of(cursor, cursor->registers.value[REGISTER_SP]);
    const struct seen_link *seen = table_find(&links->seen, &key, sizeof key);
    struct calls_of_leaf calls;
    if (seen && seen->outer && outer_return(cursor, seen->calls.first) == seen->outer) {
        calls = seen->calls;
    } else {
        calls = search(links, cursor, CLUE_RETURN_ADDRESS);
        if (!calls.first && !calls.several)
            calls = search(links, cursor, CLUE_POINTER);
        /* Once the stack is whole, copies no longer reach a pointer beyond its root. */
        if (calls.first)
            remember(links, cursor, calls);
    }
    if (calls.first)
        registers_set(&cursor->registers, arch.return_column, calls.first);
    *ambiguous = calls.several;
    return calls.first;
}
