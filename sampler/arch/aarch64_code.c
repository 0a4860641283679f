#include "sampler/arch/aarch64_code.h"

#include "sampler/arch/aarch64_decode.h"

enum {
    EXIT = 93,
    RT_SIGRETURN = 139,
    MOST_BACK = 64, /* instructions that are searched for the write of a register */
    PAGE = 4096,    /* of ADRP, whatever the kernel's */
};

/* The constant that a MOV puts in the register of a system call's number, or SYSCALL_UNKNOWN. */
static long loaded_number(uint32_t word)
{
    return (word & 0x7fe0001f) == (0x52800000 | A64_CALL_NUMBER) ? (long)a64_bits(word, 5, 16)
                                                                 : SYSCALL_UNKNOWN;
}

/* The address of the nearest instruction before `address` that writes the register, or 0. */
static uint64_t last_write(struct code code, uint64_t address, unsigned number)
{
    for (unsigned back = 0; back < MOST_BACK; back++) {
        struct a64_instruction in = a64_decode(code, address -= A64_SIZE);
        bool survives = (in.kind == A64_CALL || in.kind == A64_CALL_INDIRECT) &&
                        (aarch64.preserved_registers & REGISTER_BIT(number));
        if ((in.kind >= A64_JUMP && !survives) || in.kind == A64_INVALID)
            break;
        if (in.written & REGISTER_BIT(number))
            return address;
    }
    return 0;
}

long aarch64_call_in_code(const uint8_t bytes[ARCH_CALL_CODE_SIZE], long expected)
{
    struct code code = {bytes, ARCH_CALL_CODE_SIZE, A64_SIZE}; /* so that address 0 is outside */
    uint64_t last = ARCH_CALL_CODE_SIZE;
    (void)expected; /* instructions can be read backwards here */
    return a64_word(code, last) == A64_SVC
               ? loaded_number(a64_word(code, last_write(code, last, A64_CALL_NUMBER)))
               : SYSCALL_UNKNOWN;
}

/* Where an ADRP and a 64-bit LDR have loaded the target of a BR or a BLR from; or 0. */
static uint64_t slot_of_branch(struct code code, uint64_t branch)
{
    uint64_t load_at = last_write(code, branch, a64_bits(a64_word(code, branch), 5, 5));
    uint32_t load = a64_word(code, load_at);
    if ((load & 0xffc00000) != 0xf9400000)
        return 0;
    uint64_t page_at = last_write(code, load_at, a64_bits(load, 5, 5));
    uint32_t page = a64_word(code, page_at);
    if ((page & 0x9f000000) != 0x90000000)
        return 0;
    int64_t pages = a64_signed_bits(page, 5, 19) * 4 + a64_bits(page, 29, 2);
    return (page_at & -(uint64_t)PAGE) + pages * PAGE + a64_bits(load, 10, 12) * sizeof(uint64_t);
}

struct call aarch64_call_before(struct code code, uint64_t return_address)
{
    struct a64_instruction in = a64_decode(code, return_address - A64_SIZE);
    if (in.kind == A64_CALL)
        return (struct call){CALL_DIRECT, in.target};
    if (in.kind != A64_CALL_INDIRECT)
        return (struct call){CALL_NONE, 0};
    uint64_t slot = slot_of_branch(code, return_address - A64_SIZE);
    return (struct call){slot ? CALL_SLOT : CALL_INDIRECT, slot};
}

/* adrp x16; ldr x17; add x16; perhaps autia1716; br x17. A thread can stand at any of them. */
uint64_t aarch64_stub_slot(struct code code, uint64_t address)
{
    enum {
        LONGEST = 6 /* with a BTI */
    };
    const uint32_t br_x17 = 0xd61f0220;
    for (unsigned step = 0; step < LONGEST; step++, address += A64_SIZE) {
        struct a64_instruction in = a64_decode(code, address);
        if (in.word == br_x17)
            return slot_of_branch(code, address);
        if ((in.kind != A64_COMPUTE && in.kind != A64_LOAD) ||
            (in.written & ~(REGISTER_BIT(16) | REGISTER_BIT(17))))
            break;
    }
    return 0;
}

static bool calls_kernel(struct code code, uint64_t address, long number)
{
    return loaded_number(a64_word(code, address)) == number &&
           a64_word(code, address + A64_SIZE) == A64_SVC;
}

/* glibc's: a BTI or a NOP; mov x0, x19; cbnz x0, setcontext, which comes just before; b exit. */
static bool is_start_context(struct code code, uint64_t address)
{
    if ((a64_word(code, address) & 0xfffff01f) == 0xd503201f)
        address += A64_SIZE;
    struct a64_instruction test = a64_decode(code, address + A64_SIZE);
    return (a64_word(code, address - A64_SIZE) & 0xfffff01f) == 0xd503201f &&
           a64_word(code, address) == 0xaa1303e0 && (test.word & 0xff00001f) == 0xb5000000 &&
           address - test.target < PAGE &&
           a64_decode(code, address + 2 * A64_SIZE).kind == A64_JUMP;
}

/* Boost's make_fcontext ends: adr x1, finish; str x1, [x0, #0x98]; ret; finish: mov x0, #0. */
static bool is_fcontext_finish(struct code code, uint64_t address)
{
    return a64_word(code, address - 3 * A64_SIZE) == 0x10000061 &&
           a64_word(code, address - 2 * A64_SIZE) == 0xf9004c01 &&
           a64_decode(code, address - A64_SIZE).kind == A64_RETURN;
}

enum trampoline aarch64_trampoline(struct code code, uint64_t address)
{
    if (calls_kernel(code, address, RT_SIGRETURN) ||
        calls_kernel(code, address - A64_SIZE, RT_SIGRETURN))
        return TRAMPOLINE_SIGNAL;
    if (calls_kernel(code, address, EXIT))
        return TRAMPOLINE_THREAD;
    return is_start_context(code, address) || is_fcontext_finish(code, address) ? TRAMPOLINE_FIBRE
                                                                                : TRAMPOLINE_NONE;
}

/* svc; cmp x0, #0; b.eq CHILD, or cbz x0, CHILD. The tables that cover it are the parent's. */
bool aarch64_is_clone_return(struct code code, uint64_t address)
{
    enum {
        CLONE = 220,
        CLONE3 = 435
    };
    for (uint64_t back = 2; back <= 3; back++)
        if (calls_kernel(code, address - back * A64_SIZE, CLONE) ||
            calls_kernel(code, address - back * A64_SIZE, CLONE3))
            return true;
    return false;
}

bool aarch64_is_entry(struct code code, uint64_t entry, uint64_t return_address)
{
    for (uint64_t at = entry; at < return_address; at += A64_SIZE) {
        enum a64_kind kind = a64_decode(code, at).kind;
        if (kind == A64_INVALID || kind == A64_JUMP || kind == A64_JUMP_INDIRECT ||
            kind == A64_RETURN)
            return false;
    }
    return true;
}
