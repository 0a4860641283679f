/*
 * Spin loops, which here often have no hint. Such a loop reads the same memory in each round, ends
 * by what it finds, and changes nothing but by an exchange with which it tries for a lock. Work
 * always moves on: it stores, or its addresses or the values that it exchanges keep changing.
 */
#include "sampler/arch/aarch64_code.h"
#include "sampler/arch/aarch64_decode.h"

enum {
    LOOP_INSTRUCTIONS = 14,
    HELPER_SIZE = 64,
};

/* One way round, beginning with the instruction at the PC. */
struct loop {
    struct code code;
    uint64_t pc;
    const struct registers *registers;
    bool (*is_wanted)(const struct loop *loop);
    unsigned count;
    struct a64_instruction body[LOOP_INSTRUCTIONS];
};

/*
 * libgcc's outline atomics begin adrp x16; ldrb w16; cbz w16, to ask for the processor's own atomic
 * instruction. Returns the address of that, or 0.
 */
static uint64_t atomic_of_helper(struct code code, uint64_t function)
{
    uint64_t at = a64_skip_landing_pad(code, function);
    return (a64_word(code, at) & 0x9f00001f) == 0x90000010 &&
                   (a64_word(code, at + A64_SIZE) & 0xffc003ff) == 0x39400210 &&
                   (a64_word(code, at + 2 * A64_SIZE) & 0xff00001f) == 0x34000010
               ? at + 3 * A64_SIZE
               : 0;
}

/* An ISB also keeps a reading of the clock in order. */
static bool is_hint(struct code code, uint64_t address)
{
    return a64_decode(code, address).kind == A64_SPIN_HINT &&
           a64_word(code, address + A64_SIZE) >> 20 != 0xd53;
}

/* A call of an outline atomic counts as the instruction that it stands for. */
static struct a64_instruction loop_instruction(struct code code, uint64_t address)
{
    struct a64_instruction in = a64_decode(code, address);
    uint64_t atomic = in.kind == A64_CALL ? atomic_of_helper(code, in.target) : 0;
    if (in.kind == A64_SPIN_HINT && !is_hint(code, address))
        in.kind = A64_COMPUTE;
    return atomic ? a64_decode(code, atomic) : in;
}

static bool find_loop(struct loop *loop, uint64_t at, unsigned count)
{
    loop->count = count;
    if (count && at == loop->pc)
        return loop->is_wanted(loop);
    if (count == LOOP_INSTRUCTIONS)
        return false;
    struct a64_instruction in = loop->body[count] = loop_instruction(loop->code, at);
    if (in.kind < A64_COMPUTE || in.kind > A64_JUMP)
        return false;
    /* An exclusive store that has failed is tried again, but that is no waiting. */
    bool retries = in.kind == A64_BRANCH && count &&
                   loop->body[count - 1].kind == A64_STORE_EXCLUSIVE && in.target < at;
    return (in.kind >= A64_BRANCH && !retries && find_loop(loop, in.target, count + 1)) ||
           (in.kind != A64_JUMP && find_loop(loop, at + A64_SIZE, count + 1));
}

static bool has_hint(const struct loop *loop)
{
    for (unsigned i = 0; i < loop->count; i++)
        if (loop->body[i].kind == A64_SPIN_HINT)
            return true;
    return false;
}

bool aarch64_is_spin_wait(struct code code, uint64_t address)
{
    struct loop loop = {code, address, .is_wanted = has_hint};
    return is_hint(code, address - A64_SIZE) || is_hint(code, address) ||
           find_loop(&loop, address, 0);
}

/* Whether the latest exchange found 0, as far as its result is still in a register. */
static bool has_taken_lock(const struct loop *loop)
{
    uint64_t overwritten = 0;
    for (unsigned i = loop->count; i--; overwritten |= loop->body[i].written) {
        const struct a64_instruction *in = &loop->body[i];
        /* Past the branch back, a thread may as well be on its first round. */
        if (in->kind == A64_BRANCH || in->kind == A64_JUMP)
            return false;
        if (in->kind == A64_EXCHANGE && (in->written & ~overwritten)) {
            unsigned number = (unsigned)__builtin_ctzll(in->written);
            return registers_has(loop->registers, number) &&
                   (uint32_t)loop->registers->value[number] == 0;
        }
    }
    return false;
}

static uint64_t with_bits(uint64_t mask, uint64_t bits, bool set)
{
    return set ? mask | bits : mask & ~bits;
}

/* The first round shows which registers carry something on to the next. */
static bool only_waits(const struct loop *loop)
{
    uint64_t changing = 0, loaded = 0;
    bool tests_memory = false;
    for (unsigned i = 0; i < loop->count; i++)
        changing |= loop->body[i].written;
    for (unsigned i = 0; i < 2 * loop->count; i++) {
        const struct a64_instruction *in = &loop->body[i % loop->count];
        bool exchanges = in->kind == A64_EXCHANGE || in->kind == A64_STORE_EXCLUSIVE;
        bool moves_on =
            (in->addressing & changing) || (exchanges && (in->used & (changing | loaded)));
        if (in->kind == A64_STORE || in->writes_back || (i >= loop->count && moves_on))
            return false;
        tests_memory |= in->kind == A64_BRANCH && (in->used & loaded);
        bool loads = in->kind == A64_LOAD || in->kind == A64_EXCHANGE;
        loaded = with_bits(loaded, in->written, loads || (!exchanges && (in->used & loaded)));
        changing = with_bits(changing, in->written, (in->used | in->addressing) & changing);
    }
    return tests_memory && !has_taken_lock(loop);
}

/* For a thread in an outline atomic, the place in its caller that stands for it. */
static uint64_t outside_helper(struct code code, uint64_t address,
                               const struct registers *registers)
{
    if (!registers_has(registers, A64_LINK))
        return address;
    uint64_t link = registers->value[A64_LINK] - registers->value[A64_PC] + address;
    struct a64_instruction call = a64_decode(code, link - A64_SIZE);
    uint64_t atomic = call.kind == A64_CALL ? atomic_of_helper(code, call.target) : 0;
    if (!atomic || address - call.target >= HELPER_SIZE)
        return address;
    return a64_decode(code, address).kind == A64_RETURN ? link : link - A64_SIZE;
}

bool aarch64_waits_in_loop(struct code code, uint64_t address, const struct registers *registers)
{
    struct loop loop = {code, outside_helper(code, address, registers), registers,
                        .is_wanted = only_waits};
    return find_loop(&loop, loop.pc, 0);
}

/* ldr wN, [xM], and a CBZ or a CBNZ by which it goes on waiting while that is not 0. */
bool aarch64_spinlock_address(struct code code, uint64_t address, const struct registers *registers,
                              uint64_t *lock)
{
    for (uint64_t at = address - A64_SIZE; at <= address; at += A64_SIZE) {
        uint32_t load = a64_word(code, at);
        unsigned value = a64_bits(load, 0, 5), base = a64_bits(load, 5, 5);
        struct a64_instruction test = a64_decode(code, at + A64_SIZE);
        bool waits_for_zero = a64_bits(test.word, 24, 1) ? test.target <= at : test.target != at;
        if ((load & 0xfffffc00) == 0xb9400000 && (test.word & 0xfe00001f) == (0x34000000 | value) &&
            waits_for_zero && registers_has(registers, base) &&
            aarch64_waits_in_loop(code, at, registers)) {
            *lock = registers->value[base];
            return true;
        }
    }
    return false;
}
