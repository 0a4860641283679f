/*
 * A spin without PAUSE is a short loop that reads the same memory in each round and changes none,
 * but for the atomic exchange with which it tries for a lock. Work always moves on: it stores, or
 * changes a register that it forms an address from.
 */
#include "sampler/arch/x86_64_code.h"

#define LOOP_INSTRUCTIONS 12
#define AX 0
#define DX 2
#define NO_REGISTER (-1)

/* Of one instruction or of several. Registers are numbered as instructions do. */
struct effects {
    unsigned written, addressing; /* a bit for each register */
    bool reads, stores;
    bool compares_ax, sets_ax; /* CMPXCHG; and a move to its register from anything but memory */
    int old_value; /* where an atomic exchange, if it is the latest, put what it found */
};

enum destination {
    TO_NOTHING,
    TO_REGISTER, /* the one in the ModRM byte's reg field */
    TO_OPERAND,
    TO_BOTH,          /* XCHG */
    TO_AX_OR_OPERAND, /* CMPXCHG */
    TO_ONE_BIT,       /* BTS */
};

static uint8_t byte_at(struct code code, size_t at)
{
    return at < code.size ? code.bytes[at] : 0xcc;
}

/* Escaped opcodes have 0x0f in their upper byte. */
static enum destination destination_of(unsigned op, unsigned extension)
{
    if (op < 0x40)
        return op >> 3 == 7 ? TO_NOTHING : op & 2 ? TO_REGISTER : TO_OPERAND;
    if (op == 0x80 || op == 0x81 || op == 0x83)
        return extension == 7 ? TO_NOTHING : TO_OPERAND;
    if (op == 0x84 || op == 0x85 || op == 0xf6 || op == 0xf7)
        return TO_NOTHING;
    if (op == 0x86 || op == 0x87)
        return TO_BOTH;
    if (op == 0x0fb0 || op == 0x0fb1)
        return TO_AX_OR_OPERAND;
    if (op == 0x0fba)
        return extension == 4 ? TO_NOTHING : TO_ONE_BIT;
    bool loads = op == 0x63 || op == 0x8a || op == 0x8b || op == 0x8d || op >> 4 == 0xf4 ||
                 (op & 0xfff6) == 0x0fb6;
    return loads ? TO_REGISTER : TO_OPERAND;
}

static unsigned addressing_registers(struct code code, size_t at, unsigned rex)
{
    unsigned mod = byte_at(code, at) >> 6, base = byte_at(code, at) & 7, registers = 0;
    if (base == 4) {
        unsigned index = (byte_at(code, at + 1) >> 3 & 7) | (rex & 2) << 2;
        registers = index == 4 ? 0 : 1U << index;
        base = byte_at(code, at + 1) & 7;
    }
    return registers | (!mod && base == 5 ? 0 : 1U << (base | (rex & 1) << 3));
}

/* `at` is the ModRM byte. */
static void add_operands(struct code code, size_t at, unsigned op, unsigned rex,
                         struct effects *effects)
{
    uint8_t modrm = byte_at(code, at);
    bool memory = modrm >> 6 != 3;
    unsigned field = (modrm >> 3 & 7) | (rex & 4) << 1, operand = (modrm & 7) | (rex & 1) << 3;
    enum destination destination = destination_of(op, modrm >> 3 & 7);
    if (memory && op != 0x8d) {
        effects->addressing |= addressing_registers(code, at, rex);
        effects->reads = true;
        effects->stores |= destination == TO_OPERAND;
    }
    unsigned written = destination == TO_REGISTER || destination == TO_BOTH ? 1U << field : 0;
    if (!memory && destination >= TO_OPERAND)
        written |= 1U << operand;
    bool moves = op == 0x31 || op == 0x33 || (op >= 0x88 && op <= 0x8b);
    effects->sets_ax |= moves && !memory && written == 1U << AX;
    effects->written |= written | (destination == TO_AX_OR_OPERAND ? 1U << AX : 0);
    effects->compares_ax |= destination == TO_AX_OR_OPERAND;
    if (memory && (destination == TO_BOTH || destination == TO_AX_OR_OPERAND))
        effects->old_value = destination == TO_BOTH ? (int)field : AX;
}

/* For an instruction that x86_64_step knows, and that is no jump. */
static void add_effects(struct code code, size_t at, struct effects *effects)
{
    unsigned op = byte_at(code, at), rex = 0;
    while (op == 0x66 || op == 0xf0 || op == 0x2e || op == 0x64 || op == 0xf3)
        op = byte_at(code, ++at);
    if (op >> 4 == 4) {
        rex = op;
        op = byte_at(code, ++at);
    }
    if (op == 0x0f)
        op = 0x0f00 | byte_at(code, ++at);
    if (op >> 4 == 0xb) {
        unsigned number = (op & 7) | (rex & 1) << 3;
        effects->written |= 1U << number;
        effects->sets_ax |= number == AX;
    } else if (op == 0x0f31) {
        effects->written |= 1U << AX | 1U << DX;
    } else if (op == 0x98 || (op < 0x40 && (op & 4))) {
        effects->written |= op >> 3 == 7 ? 0 : 1U << AX;
    } else if (op != 0x90 && op != 0xa8 && op != 0xa9 && op != 0x0f1f && op != 0x0fae) {
        add_operands(code, at + 1, op, rex, effects);
    }
}

/* A free lock is taken in the same loop, and most samples land just after the slow exchange. */
static bool has_taken_lock(const struct effects *effects, const struct registers *registers)
{
    static const unsigned in_dwarf[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
    if (effects->old_value == NO_REGISTER)
        return false;
    unsigned number = in_dwarf[effects->old_value];
    return !registers_has(registers, number) || !(uint32_t)registers->value[number];
}

static bool waits_on_path(struct code code, size_t at, size_t pc, struct effects effects,
                          const struct registers *registers, unsigned budget)
{
    /* A CMPXCHG that starts from what it last found is an update, which contention only delays. */
    if (at == pc && budget < LOOP_INSTRUCTIONS)
        return effects.reads && (!effects.compares_ax || effects.sets_ax) &&
               !has_taken_lock(&effects, registers);
    struct x86_64_step step = budget ? x86_64_step(code, at) : (struct x86_64_step){0};
    if (!step.length)
        return false;
    effects.old_value = NO_REGISTER;
    if (!step.jumps)
        add_effects(code, at, &effects);
    if (effects.stores || (effects.written & effects.addressing))
        return false;
    size_t next = at + step.length;
    return (step.jumps &&
            waits_on_path(code, next + step.distance, pc, effects, registers, budget - 1)) ||
           (step.falls_through && waits_on_path(code, next, pc, effects, registers, budget - 1));
}

bool x86_64_waits_in_loop(struct code code, uint64_t address, const struct registers *registers)
{
    size_t pc = address - code.address;
    return waits_on_path(code, pc, pc, (struct effects){0}, registers, LOOP_INSTRUCTIONS);
}

#define REGISTERS 16

/* For each register that a round has written, those from before the round that it came from. */
struct flow {
    unsigned written;
    uint16_t sources[REGISTERS];
    bool reads;
    unsigned tests; /* conditional jumps */
};

static unsigned sources_of(const struct flow *flow, unsigned registers)
{
    unsigned sources = registers & ~flow->written;
    for (unsigned i = 0; i < REGISTERS; i++)
        sources |= registers & flow->written & 1U << i ? flow->sources[i] : 0;
    return sources;
}

/* False unless the instruction only loads a register, masks one, or compares. */
static bool add_flow(struct code code, size_t at, struct flow *flow)
{
    struct effects effects = {.old_value = NO_REGISTER};
    add_effects(code, at, &effects);
    at += byte_at(code, at) >> 4 == 4; /* REX */
    uint8_t op = byte_at(code, at), next = byte_at(code, at + 1);
    bool loads =
        effects.reads && (op == 0x8b || op == 0x63 || (op == 0x0f && (next & 0xf6) == 0xb6));
    bool masks = op == 0x25 || (op == 0x0f && next >> 4 == 9) /* SETcc */ ||
                 ((op == 0x81 || op == 0x83) && (next >> 3 & 7) == 4);
    if (effects.stores || (effects.written && !loads && !masks) || op == 0xf0)
        return false;
    flow->reads |= effects.reads;
    unsigned sources = sources_of(flow, loads ? effects.addressing : effects.written);
    for (unsigned i = 0; i < REGISTERS; i++)
        flow->sources[i] = effects.written & 1U << i ? sources : flow->sources[i];
    flow->written |= effects.written;
    return true;
}

/* Whether rounds differ though memory does not, as when they follow a list. */
static bool moves_on(const struct flow *flow)
{
    unsigned carried = flow->written;
    for (unsigned round = 0; round < LOOP_INSTRUCTIONS; round++)
        carried = sources_of(flow, carried) & flow->written;
    return carried;
}

static bool rereads_on_path(struct code code, size_t at, size_t pc, struct flow flow,
                            unsigned budget)
{
    if (at == pc && budget < LOOP_INSTRUCTIONS)
        return flow.reads && flow.tests == 1 && !moves_on(&flow);
    struct x86_64_step step = budget ? x86_64_step(code, at) : (struct x86_64_step){0};
    if (!step.length || (!step.jumps && !add_flow(code, at, &flow)))
        return false;
    size_t next = at + step.length;
    flow.tests += step.jumps && step.falls_through;
    return (step.jumps && rereads_on_path(code, next + step.distance, pc, flow, budget - 1)) ||
           (step.falls_through && rereads_on_path(code, next, pc, flow, budget - 1));
}

/*
 * Every round of such a loop is the same, so it cannot be work, whatever its function's name. With
 * a second test, most rounds might take another path.
 */
bool x86_64_only_rereads(struct code code, uint64_t address)
{
    size_t pc = address - code.address;
    return rereads_on_path(code, pc, pc, (struct flow){0}, LOOP_INSTRUCTIONS);
}
