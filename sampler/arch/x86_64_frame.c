/* Follows the stack pointer along every path through a function. */
#include "base/vector.h"
#include "sampler/arch/x86_64_code.h"
#include "sampler/arch/x86_64_decode.h"

enum {
    MAX_FUNCTION = 256 << 10,
    MAX_FRAME = 1 << 30,
    MAX_ALIGNMENT = 4096,
    PROBE_STEP = 4096
};
enum {
    RSP = 4,
    RBP = 5,
    R11_LOW = 3,
    SIB_RSP = 0x24
}; /* as instructions number them */
enum {
    GROUP_ADD = 0,
    GROUP_AND = 4,
    GROUP_SUB = 5,
    GROUP_CMP = 7
};

enum flow {
    FLOW_NEXT,
    FLOW_BRANCH,
    FLOW_JUMP,
    FLOW_INDIRECT,
    FLOW_END,
};

struct analysis {
    struct code function;
    struct state {
        bool reached;
        struct frame_span span; /* SPAN_UNKNOWN outside the frame's life */
    } * states;                 /* before each instruction, by offset */
    VECTOR(uint64_t) pending;
    struct state away; /* at jumps through a table or to a cold part, which can land anywhere */
};

static enum flow flow_of(const struct instruction *in)
{
    unsigned opcode = in->opcode;
    if ((opcode >= 0x70 && opcode <= 0x7f) || (opcode >= 0xe0 && opcode <= 0xe3) ||
        (opcode >= TWO_BYTE + 0x80 && opcode <= TWO_BYTE + 0x8f))
        return FLOW_BRANCH;
    if (opcode == 0xe9 || opcode == 0xeb)
        return FLOW_JUMP;
    if (opcode == 0xff && in->reg == 4)
        return FLOW_INDIRECT;
    bool ends = opcode == 0xc2 || opcode == 0xc3 || opcode == 0xcc || opcode == 0xf4 ||
                opcode == TWO_BYTE + 0x0b;
    return ends ? FLOW_END : FLOW_NEXT;
}

static bool rm_is(const struct instruction *in, unsigned number)
{
    return in->has_modrm && in->mode == 3 && in->rm == number && !(in->rex & REX_B);
}

static bool reg_is(const struct instruction *in, unsigned number)
{
    return in->has_modrm && in->reg == number && !(in->rex & REX_R);
}

/* By arithmetic, a move, an exchange or LEA: compilers change it in no other way. */
static bool writes_rsp(const struct instruction *in)
{
    unsigned opcode = in->opcode;
    if (opcode < 0x38 || opcode == 0x89 || opcode == 0x8b)
        return opcode & 1 && (opcode & 2 ? reg_is(in, RSP) : rm_is(in, RSP));
    if (opcode == 0x81 || opcode == 0x83)
        return rm_is(in, RSP) && in->reg != GROUP_CMP;
    if (opcode == 0x87)
        return rm_is(in, RSP) || reg_is(in, RSP);
    return (opcode == 0x8d || opcode >> 4 == (TWO_BYTE + 0x40) >> 4) && reg_is(in, RSP);
}

static bool is_rsp_plus_constant(const struct instruction *in)
{
    return in->opcode == 0x8d && in->rm == RSP && in->sib == SIB_RSP &&
           !(in->rex & (REX_B | REX_X));
}

static struct frame_span grown(struct frame_span span, int64_t least, int64_t most)
{
    if (span.kind != SPAN_BOUNDED)
        return span;
    if (span.least + least < 0 || span.most + most > MAX_FRAME)
        return (struct frame_span){.kind = SPAN_VARIABLE};
    return (struct frame_span){SPAN_BOUNDED, span.least + least, span.most + most};
}

static struct frame_span after_rsp_write(const struct instruction *in, struct frame_span span)
{
    bool constant = in->opcode == 0x81 || in->opcode == 0x83;
    int64_t value = in->immediate;
    if (constant && in->reg == GROUP_SUB)
        return grown(span, value, value);
    if (constant && in->reg == GROUP_ADD)
        return grown(span, -value, -value);
    if (constant && in->reg == GROUP_AND && value <= -8 && value >= -MAX_ALIGNMENT)
        return grown(span, 0, -value - 8);
    if (is_rsp_plus_constant(in))
        return grown(span, -in->displacement, -in->displacement);
    return (struct frame_span){.kind = span.kind == SPAN_UNKNOWN ? SPAN_UNKNOWN : SPAN_VARIABLE};
}

static struct frame_span after(const struct instruction *in, struct frame_span span)
{
    unsigned opcode = in->opcode;
    if ((opcode == 0x89 && reg_is(in, RSP) && rm_is(in, RBP)) ||
        (opcode == 0x8b && reg_is(in, RBP) && rm_is(in, RSP)))
        return (struct frame_span){.kind = SPAN_BOUNDED};
    if (opcode == 0xc9 || (opcode == 0x58 + RBP && !(in->rex & REX_B)))
        return (struct frame_span){.kind = SPAN_UNKNOWN};
    if ((opcode >= 0x50 && opcode <= 0x57) || opcode == 0x68 || opcode == 0x6a || opcode == 0x9c ||
        (opcode == 0xff && in->reg == 6))
        return grown(span, 8, 8);
    if ((opcode >= 0x58 && opcode <= 0x5f) || opcode == 0x8f || opcode == 0x9d)
        return grown(span, -8, -8);
    return writes_rsp(in) ? after_rsp_write(in, span) : span;
}

static bool next_instruction(struct code *code, struct instruction *in)
{
    bool decoded = x86_64_decode(*code, in);
    *code = code_from(*code, code->address + in->length);
    return decoded;
}

/*
 * -fstack-clash-protection takes a large frame a page at a time, in a loop that ends when rsp
 * reaches r11. Steps over that, and returns the size; or returns 0.
 */
static int64_t take_probe_loop(struct code *code)
{
    struct code rest = *code;
    struct instruction in;
    int64_t size;
    if (!next_instruction(&rest, &in))
        return 0;
    if (is_rsp_plus_constant(&in) && in.reg == R11_LOW && in.rex & REX_R)
        size = -in.displacement; /* gcc: lea -size(%rsp), %r11 */
    else if (in.opcode == 0x89 && reg_is(&in, RSP) && in.rm == R11_LOW && in.rex & REX_B &&
             next_instruction(&rest, &in) && in.opcode == 0x81 && in.reg == GROUP_SUB)
        size = in.immediate; /* clang: mov %rsp, %r11; sub $size, %r11 */
    else
        return 0;
    uint64_t loop = rest.address;
    if (!next_instruction(&rest, &in) || !writes_rsp(&in) || in.immediate != PROBE_STEP)
        return 0;
    for (int i = 0; i < 3; i++) /* touch the page, compare, branch */
        if (!next_instruction(&rest, &in))
            return 0;
    if (flow_of(&in) != FLOW_BRANCH || rest.address + in.immediate != loop || size <= 0)
        return 0;
    *code = rest;
    return size;
}

/* A path without a frame that joins one with a frame has run on past a call that never returns. */
static bool merge(struct state *state, struct frame_span span)
{
    struct frame_span *old = &state->span;
    if (state->reached &&
        (span.kind == SPAN_UNKNOWN || old->kind == SPAN_VARIABLE ||
         (old->kind == span.kind && old->least == span.least && old->most == span.most)))
        return false;
    *old = old->kind == SPAN_UNKNOWN ? span : (struct frame_span){.kind = SPAN_VARIABLE};
    state->reached = true;
    return true;
}

static void reach(struct analysis *analysis, uint64_t address, struct frame_span span)
{
    uint64_t offset = address - analysis->function.address;
    if (offset < analysis->function.size && merge(&analysis->states[offset], span))
        VECTOR_PUSH(&analysis->pending, address);
}

static void visit(struct analysis *analysis, uint64_t address)
{
    struct frame_span span = analysis->states[address - analysis->function.address].span;
    struct code rest = code_from(analysis->function, address);
    int64_t probed = take_probe_loop(&rest);
    struct instruction in;
    if (probed)
        reach(analysis, rest.address, grown(span, probed, probed));
    if (probed || !next_instruction(&rest, &in))
        return;
    span = after(&in, span);
    enum flow flow = flow_of(&in);
    uint64_t target = rest.address + in.immediate;
    bool jumps = flow == FLOW_BRANCH || flow == FLOW_JUMP;
    if (flow == FLOW_NEXT || flow == FLOW_BRANCH)
        reach(analysis, rest.address, span);
    if (jumps)
        reach(analysis, target, span);
    if (flow == FLOW_INDIRECT || (jumps && !code_from(analysis->function, target).size))
        merge(&analysis->away, span);
}

static void follow(struct analysis *analysis, uint64_t address, struct frame_span span)
{
    reach(analysis, address, span);
    while (analysis->pending.count)
        visit(analysis, analysis->pending.items[--analysis->pending.count]);
}

static void follow_unreached(struct analysis *analysis)
{
    struct instruction in;
    for (struct code rest = analysis->function; rest.size;) {
        uint64_t address = rest.address;
        if (take_probe_loop(&rest))
            continue;
        if (!next_instruction(&rest, &in))
            return;
        bool is_padding = in.opcode == 0x90 || in.opcode == TWO_BYTE + 0x1f;
        if (!is_padding && !analysis->states[address - analysis->function.address].reached)
            follow(analysis, address, analysis->away.span);
    }
}

struct frame_span x86_64_frame_span(struct code function, uint64_t address)
{
    struct frame_span span = {.kind = SPAN_UNKNOWN};
    if (function.size > MAX_FUNCTION || !code_from(function, address).size)
        return span;
    struct analysis analysis = {.function = function,
                                .states = xcalloc(function.size, sizeof *analysis.states)};
    follow(&analysis, function.address, span);
    if (analysis.away.span.kind != SPAN_UNKNOWN)
        follow_unreached(&analysis);
    span = analysis.states[address - function.address].span;
    free(analysis.states);
    VECTOR_DEINIT(&analysis.pending);
    return span;
}

bool x86_64_is_entry(struct code code, uint64_t entry, uint64_t return_address)
{
    struct instruction in;
    for (code = code_from(code, entry); code.address < return_address;)
        if (!next_instruction(&code, &in) || flow_of(&in) != FLOW_NEXT)
            return false;
    return code.address == return_address;
}
