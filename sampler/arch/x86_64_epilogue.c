/* Follows code without tables to its returns, and notes what it takes off the stack on the way. */
#include "base/table.h"
#include "base/vector.h"
#include "sampler/arch/x86_64_code.h"
#include "sampler/arch/x86_64_effects.h"

enum {
    WORD = 8,
    RSP = 4,
    REGISTERS = 16,
    MAX_STEPS = 4096,
    MAX_CALLS = 16, /* on one path */
    MAX_FRAME = 1 << 20,
    SIB_RSP = 0x24,
};

/* Where a register's value comes from, other than an offset from the first stack pointer. */
enum {
    UNCHANGED = INT32_MAX,
    CLOBBERED = INT32_MAX - 1,
    NOWHERE = INT32_MIN,
};

struct path {
    uint64_t address;
    int32_t sp;
    int32_t called, pushed;     /* the highest stack pointer at a call, and after a push */
    int32_t sources[REGISTERS]; /* as instructions number the registers */
    struct {
        int32_t slot, source;
    } saves[REGISTERS]; /* where the path itself has pushed each */
};

struct search {
    struct code code;
    VECTOR(struct path) pending, after_calls;
    struct table visited; /* by address and stack pointer */
    unsigned steps;
    bool found, failed;
    struct path first; /* to return */
};

static void push(struct path *path, const struct instruction *in)
{
    path->sp -= WORD;
    path->pushed = path->sp > path->pushed ? path->sp : path->pushed;
    if (in->opcode >= 0x50 && in->opcode <= 0x57) {
        unsigned number = x86_64_opcode_register(in);
        path->saves[number].slot = path->sp;
        path->saves[number].source = path->sources[number];
    }
}

static void load(struct path *path, unsigned number, int64_t slot)
{
    if (slot == path->saves[number].slot)
        path->sources[number] = path->saves[number].source;
    else
        path->sources[number] =
            slot >= 0 && slot > path->pushed && slot < MAX_FRAME ? (int32_t)slot : CLOBBERED;
}

/* Fails if the stack pointer gets a value that cannot be told. */
static bool apply(struct path *path, const struct instruction *in)
{
    int64_t rise;
    bool on_stack = in->has_modrm && in->mode != 3 && in->rm == RSP && in->sib == SIB_RSP &&
                    in->rex & REX_W && !(in->rex & (REX_B | REX_X));
    if (on_stack && in->opcode == 0x8d && x86_64_writes(in, RSP))
        rise = in->displacement;
    else if (in->opcode == 0xc8 || in->opcode == 0xc9 || !x86_64_stack_rise(in, &rise))
        return false;
    if (rise == -WORD && !x86_64_writes(in, RSP)) {
        push(path, in);
        return path->sp > -MAX_FRAME;
    }
    if (in->opcode >= 0x58 && in->opcode <= 0x5f)
        load(path, x86_64_opcode_register(in), path->sp);
    const unsigned named[] = {x86_64_reg(in), x86_64_rm(in), x86_64_opcode_register(in)};
    for (size_t i = 0; i < ARRAY_LENGTH(named); i++) {
        unsigned number = named[i];
        if (number == RSP || !x86_64_writes(in, number))
            continue;
        if (on_stack && in->opcode == 0x8b)
            load(path, number, path->sp + in->displacement);
        else
            path->sources[number] = CLOBBERED;
    }
    if (path->sp + rise <= -MAX_FRAME || path->sp + rise >= MAX_FRAME)
        return false;
    path->sp += (int32_t)rise;
    return path->sources[RSP] == UNCHANGED;
}

/*
 * A call may never return, and be followed by another function. That one's return would be at the
 * stack pointer of the call, whereas a caller's is above it, and 8 bytes off its alignment.
 */
static void arrive(struct search *search, const struct path *path)
{
    if (path->called != NOWHERE &&
        (path->sp <= path->called || (path->sp - path->called) % 16 != 8))
        return;
    if (path->sp < 0 || path->sp % WORD || path->sp <= path->pushed)
        search->failed = true;
    if (!search->found)
        search->first = *path;
    search->found = true;
    search->failed |= path->sp != search->first.sp;
}

static bool visit(struct search *search, const struct path *path)
{
    bool added;
    int64_t key[] = {(int64_t)path->address, path->sp};
    table_get(&search->visited, key, sizeof key, 1, &added);
    return added;
}

/* ENDBR64 begins a function or an exception's handler, so a call before it does not return. */
static bool is_entered_elsewhere(const struct search *search, uint64_t address)
{
    struct instruction in;
    return x86_64_decode(code_from(search->code, address), &in) && in.opcode == TWO_BYTE + 0x1e;
}

static void follow(struct search *search, struct path path)
{
    struct instruction in;
    if (!visit(search, &path))
        return;
    while (search->steps++ < MAX_STEPS &&
           x86_64_decode(code_from(search->code, path.address), &in) && !x86_64_is_trap(&in) &&
           !(in.opcode == 0xff && in.reg == 4)) {
        path.address += in.length;
        if (in.opcode == 0xc3) {
            arrive(search, &path);
            return;
        }
        if (in.opcode == 0xe8 || (in.opcode == 0xff && in.reg == 2)) {
            path.called = path.sp > path.called ? path.sp : path.called;
            if (!is_entered_elsewhere(search, path.address))
                VECTOR_PUSH(&search->after_calls, path);
            return;
        }
        if (in.opcode == 0xc2 || !apply(&path, &in)) { /* not a frame of a fixed size */
            search->failed = true;
            return;
        }
        bool jumps = in.opcode == 0xe9 || in.opcode == 0xeb;
        if (!jumps && !x86_64_is_branch(&in))
            continue;
        struct path taken = path;
        taken.address += in.immediate;
        VECTOR_PUSH(&search->pending, taken);
        if (jumps || !visit(search, &path))
            return;
    }
}

static bool is_certain(const struct search *search)
{
    return search->found && search->first.called == NOWHERE;
}

/* In rounds: the fewer calls there are on the way to a return, the surer it is the function's. */
static void search_returns(struct search *search, const struct path *start)
{
    VECTOR_PUSH(&search->pending, *start);
    for (int calls = 0;
         calls <= MAX_CALLS && search->pending.count && !search->found && !search->failed;
         calls++) {
        while (search->pending.count && !search->failed && !is_certain(search))
            follow(search, search->pending.items[--search->pending.count]);
        VECTOR_FOR_EACH (path, &search->after_calls)
            VECTOR_PUSH(&search->pending, *path);
        search->after_calls.count = 0;
    }
    VECTOR_DEINIT(&search->pending);
    VECTOR_DEINIT(&search->after_calls);
    table_deinit(&search->visited);
}

bool x86_64_find_epilogue(struct code code, uint64_t address, bool is_return,
                          struct epilogue *epilogue)
{
    static const uint8_t dwarf_numbers[REGISTERS] = {0, 2, 1,  3,  7,  6,  4,  5,
                                                     8, 9, 10, 11, 12, 13, 14, 15};
    struct path start = {address, .called = is_return ? 0 : NOWHERE, .pushed = NOWHERE};
    for (unsigned number = 0; number < REGISTERS; number++) {
        start.sources[number] = UNCHANGED;
        start.saves[number].slot = NOWHERE;
    }
    struct search search = {.code = code};
    if (!is_return || !is_entered_elsewhere(&search, address))
        search_returns(&search, &start);
    if (!search.found || search.failed)
        return false;
    *epilogue =
        (struct epilogue){.size = search.first.sp + WORD, .saved = REGISTER_BIT(REGISTER_PC)};
    epilogue->offsets[REGISTER_PC] = search.first.sp;
    for (unsigned number = 0; number < REGISTERS; number++) {
        int32_t source = search.first.sources[number];
        uint64_t bit = REGISTER_BIT(dwarf_numbers[number]) & arch.preserved_registers;
        if (source == UNCHANGED)
            epilogue->unchanged |= bit;
        else if (source != CLOBBERED)
            epilogue->saved |= bit;
        epilogue->offsets[dwarf_numbers[number]] = source;
    }
    return true;
}
