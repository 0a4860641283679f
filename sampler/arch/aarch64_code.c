#include "sampler/arch/aarch64_code.h"

#include "sampler/arch/aarch64_decode.h"

enum {
    EXIT = 93,
    RT_SIGRETURN = 139,
    PAGE = 4096, /* of ADRP, whatever the kernel's */
};

/* The constant that a MOV puts in the register of a system call's number, or SYSCALL_UNKNOWN. */
static long loaded_number(uint32_t word)
{
    return (word & 0x7fe0001f) == (0x52800000 | A64_CALL_NUMBER) ? (long)a64_bits(word, 5, 16)
                                                                 : SYSCALL_UNKNOWN;
}

long aarch64_call_in_code(const uint8_t bytes[ARCH_CALL_CODE_SIZE], long expected)
{
    struct code code = {bytes, ARCH_CALL_CODE_SIZE, 0};
    uint64_t at = ARCH_CALL_CODE_SIZE - A64_SIZE;
    (void)expected; /* instructions can be read backwards here */
    if (a64_word(code, at) != A64_SVC)
        return SYSCALL_UNKNOWN;
    while (at) {
        struct a64_instruction in = a64_decode(code, at -= A64_SIZE);
        if (in.kind >= A64_JUMP || (in.written & REGISTER_BIT(A64_CALL_NUMBER)))
            return loaded_number(in.word);
    }
    return SYSCALL_UNKNOWN;
}

/* Where an ADRP, and a 64-bit LDR from the page that it gives, load a register from; or 0. */
static uint64_t slot_loaded(struct code code, uint64_t address, unsigned *loaded)
{
    uint32_t page = a64_word(code, address), load = a64_word(code, address + A64_SIZE);
    if ((page & 0x9f000000) != 0x90000000 || (load & 0xffc00000) != 0xf9400000 ||
        a64_bits(load, 5, 5) != a64_bits(page, 0, 5))
        return 0;
    *loaded = a64_bits(load, 0, 5);
    int64_t pages = a64_signed_bits(page, 5, 19) * 4 + a64_bits(page, 29, 2);
    return (address & -(uint64_t)PAGE) + pages * PAGE + a64_bits(load, 10, 12) * sizeof(uint64_t);
}

struct call aarch64_call_before(struct code code, uint64_t return_address)
{
    struct a64_instruction in = a64_decode(code, return_address - A64_SIZE);
    if (in.kind == A64_CALL)
        return (struct call){CALL_DIRECT, in.target};
    if (in.kind != A64_CALL_INDIRECT)
        return (struct call){CALL_NONE, 0};
    unsigned loaded;
    uint64_t slot = slot_loaded(code, return_address - 3 * A64_SIZE, &loaded); /* -fno-plt */
    return slot && loaded == a64_bits(in.word, 5, 5) ? (struct call){CALL_SLOT, slot}
                                                     : (struct call){CALL_INDIRECT, 0};
}

/* adrp x16; ldr x17; add x16; perhaps autia1716; br x17. A thread can stand at any of them. */
uint64_t aarch64_stub_slot(struct code code, uint64_t address)
{
    enum {
        IP1 = 17,
        LONGEST = 5
    };
    uint64_t start = a64_skip_landing_pad(code, address);
    for (unsigned back = 0; back < LONGEST; back++, start -= A64_SIZE) {
        unsigned loaded;
        uint64_t slot = slot_loaded(code, start, &loaded), last = start + 3 * A64_SIZE;
        if (a64_word(code, last) == 0xd503219f)
            last += A64_SIZE;
        if (slot && loaded == IP1 && a64_word(code, last) == 0xd61f0220 && address <= last)
            return slot;
    }
    return 0;
}

static bool calls_kernel(struct code code, uint64_t address, long number)
{
    return loaded_number(a64_word(code, address)) == number &&
           a64_word(code, address + A64_SIZE) == A64_SVC;
}

enum trampoline aarch64_trampoline(struct code code, uint64_t address)
{
    if (calls_kernel(code, address, RT_SIGRETURN) ||
        calls_kernel(code, address - A64_SIZE, RT_SIGRETURN))
        return TRAMPOLINE_SIGNAL;
    if (calls_kernel(code, address, EXIT))
        return TRAMPOLINE_THREAD;
    /* glibc's __startcontext: mov x0, x19; cbnz x0, setcontext. Or cbz, and a jump. */
    uint32_t test = a64_word(code, address + A64_SIZE);
    if (a64_word(code, address) == 0xaa1303e0 && (test & 0xfe00001f) == 0xb4000000 &&
        a64_decode(code, address + 2 * A64_SIZE).kind == A64_JUMP &&
        a64_decode(code, address - A64_SIZE).kind < A64_CALL)
        return TRAMPOLINE_FIBRE;
    return TRAMPOLINE_NONE;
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
