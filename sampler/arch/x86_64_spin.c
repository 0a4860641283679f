/*
 * The bytes of `pause`, f3 90, also turn up as the end of one instruction and a padding nop. Only
 * the PC is known to start an instruction, so loops are found by following the code from there.
 */
#include "base/memory.h"
#include "sampler/arch/x86_64_code.h"

#include <string.h>

#define LOOP_INSTRUCTIONS 12

static uint8_t byte_at(struct code code, size_t at)
{
    return at < code.size ? code.bytes[at] : 0xcc;
}

/* The ModRM byte with the SIB byte and displacement that it asks for. */
static size_t operand_length(struct code code, size_t at)
{
    unsigned mod = byte_at(code, at) >> 6, base = byte_at(code, at) & 7;
    if (mod == 3)
        return 1;
    size_t sib = base == 4;
    if (sib)
        base = byte_at(code, at + 1) & 7;
    return 1 + sib + (mod == 1 ? 1 : mod == 2 || base == 5 ? 4 : 0);
}

/* The length from the byte after 0f on, or 0. */
static size_t escaped_length(struct code code, size_t at)
{
    uint8_t op = byte_at(code, at);
    if (op == 0x31) /* rdtsc */
        return 1;
    if (op == 0xba) /* bt, bts */
        return 1 + operand_length(code, at + 1) + 1;
    bool known = op == 0x1f || op >> 4 == 4 || op >> 4 == 9 || /* nop, cmov, set */
                 op == 0xae || op == 0xb0 || op == 0xb1 ||     /* fences, cmpxchg */
                 (op & 0xf6) == 0xb6 || op == 0xc1;            /* movzx, movsx, xadd */
    return known ? 1 + operand_length(code, at + 1) : 0;
}

/* The length from the opcode on, or 0. `immediate` is the size of a full-width one. */
static size_t plain_length(struct code code, size_t at, size_t immediate)
{
    uint8_t op = byte_at(code, at);
    size_t operand = operand_length(code, at + 1);
    unsigned extension = byte_at(code, at + 1) >> 3 & 7;
    if (op == 0x0f) {
        size_t length = escaped_length(code, at + 1);
        return length ? 1 + length : 0;
    }
    if (op < 0x40 && (op & 7) < 6) /* add, or, adc, sbb, and, sub, xor, cmp */
        return 1 + ((op & 7) < 4 ? operand : (op & 7) == 4 ? 1 : immediate);
    if (op == 0x63 || (op >= 0x84 && op <= 0x8b) || op == 0x8d) /* movsxd, test, xchg, mov, lea */
        return 1 + operand;
    if (op == 0x80 || op == 0x83 || op == 0xc6 || (op == 0xf6 && !extension))
        return 1 + operand + 1;
    if (op == 0x81 || op == 0xc7 || (op == 0xf7 && !extension))
        return 1 + operand + immediate;
    if ((op == 0xfe || op == 0xff) && extension < 2) /* inc, dec */
        return 1 + operand;
    if (op == 0xa8 || op >> 3 == 0xb0 >> 3)
        return 2;
    if (op == 0xa9 || op >> 3 == 0xb8 >> 3)
        return 1 + immediate;
    return op == 0x90 || op == 0x98;
}

struct x86_64_step x86_64_step(struct code code, size_t start)
{
    if (start >= code.size)
        return (struct x86_64_step){0};
    uint8_t op = byte_at(code, start), next = byte_at(code, start + 1);
    if (op == 0xf3 && next == 0x90)
        return (struct x86_64_step){2, .pause = true, .falls_through = true};
    if (op >> 4 == 7 || op == 0xeb)
        return (struct x86_64_step){2, false, true, op != 0xeb, (int8_t)next};
    if (op == 0xe9 || (op == 0x0f && next >> 4 == 8)) {
        struct x86_64_step jump = {op == 0xe9 ? 5 : 6, false, true, op != 0xe9, 0};
        if (start + jump.length > code.size)
            return (struct x86_64_step){0};
        memcpy(&jump.distance, code.bytes + start + jump.length - 4, 4);
        return jump;
    }
    size_t at = start, immediate = 4;
    for (; op == 0x66 || op == 0xf0 || op == 0x2e || op == 0x64; op = byte_at(code, ++at))
        immediate = op == 0x66 ? 2 : immediate;
    if (op >> 4 == 4) { /* REX, whose W bit widens only the immediate of mov */
        at++;
        immediate = op & 8 && byte_at(code, at) >> 3 == 0xb8 >> 3 ? 8 : immediate;
    }
    size_t length = plain_length(code, at, immediate);
    return (struct x86_64_step){length ? at - start + length : 0, .falls_through = true};
}

/* Whether some path from `at` passes a pause and comes back to `pc` within `budget` steps. */
static bool loops_back(struct code code, size_t at, size_t pc, bool paused, unsigned budget)
{
    if (at == pc && budget < LOOP_INSTRUCTIONS)
        return paused;
    struct x86_64_step step = budget ? x86_64_step(code, at) : (struct x86_64_step){0};
    if (!step.length)
        return false;
    size_t next = at + step.length;
    paused |= step.pause;
    return (step.jumps && loops_back(code, next + step.distance, pc, paused, budget - 1)) ||
           (step.falls_through && loops_back(code, next, pc, paused, budget - 1));
}

/* Whether the f3 at `at` could as well be the last byte of an instruction. */
static bool could_end_instruction(struct code code, size_t at)
{
    if (!byte_at(code, at - 1)) /* the end of a constant: no compiler writes add %dh,%bl */
        return false;
    for (size_t back = 1; back <= 3 && back <= at; back++)
        if (x86_64_step(code, at - back).length == back + 1)
            return true;
    /* Division, and SSE and AVX between two registers. */
    return byte_at(code, at - 1) == 0xf7 || byte_at(code, at - 2) == 0x0f ||
           byte_at(code, at - 3) == 0xc5 || byte_at(code, at - 4) == 0xc4;
}

bool x86_64_is_spin_wait(struct code code, uint64_t address)
{
    size_t pc = address - code.address;
    if (pc >= 2 && x86_64_step(code, pc - 2).pause && !could_end_instruction(code, pc - 2))
        return true;
    return loops_back(code, pc, pc, false, LOOP_INSTRUCTIONS) || x86_64_only_rereads(code, address);
}

bool x86_64_spinlock_address(struct code code, uint64_t address, const struct registers *registers,
                             uint64_t *lock)
{
    enum {
        REGISTER_DI = 5
    };
    static const struct {
        uint8_t start[6], size;
    } loops[] = {
        /* pause; cmpl $0, (%rdi); jg to try again. A jump back to the pause follows. */
        {{0xf3, 0x90, 0x83, 0x3f, 0x00, 0x7f}, 9},
        /* In glibc 2.41: pause; cmp %eax, (%rdi); jle back. */
        {{0xf3, 0x90, 0x39, 0x07, 0x7e, 0xfa}, 6},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(loops) && registers_has(registers, REGISTER_DI); i++) {
        for (uint64_t back = 0; back < loops[i].size; back++) {
            struct code at = code_from(code, address - back);
            if (at.size >= sizeof loops->start &&
                memcmp(at.bytes, loops[i].start, sizeof loops->start) == 0) {
                *lock = registers->value[REGISTER_DI];
                return true;
            }
        }
    }
    return false;
}
