#include "sampler/arch/x86_64_code.h"

#include "base/memory.h"
#include "sampler/arch/x86_64_decode.h"

#include <string.h>

/* Steps over `pattern`, a string literal, if the code begins with it. */
#define TAKE(code, pattern) take(code, pattern, sizeof(pattern) - 1)
#define ENDBR64 "\xf3\x0f\x1e\xfa"

static bool take(struct code *code, const char *pattern, size_t size)
{
    if (code->size < size || memcmp(code->bytes, pattern, size) != 0)
        return false;
    *code = code_from(*code, code->address + size);
    return true;
}

/* Where the 32-bit displacement at the start of `code`, the end of its instruction, points. */
static uint64_t relative_target(struct code code)
{
    int32_t displacement;
    if (code.size < sizeof displacement)
        return 0;
    memcpy(&displacement, code.bytes, sizeof displacement);
    return code.address + sizeof displacement + displacement;
}

/* Whether FF /2 with its operand is exactly `length` bytes long. */
static bool is_indirect_call(struct code code, size_t length)
{
    struct instruction in;
    return code.size && code.bytes[0] == 0xff && x86_64_decode(code, &in) && in.reg == 2 &&
           in.length == length;
}

/* Code cannot be decoded backwards for sure, so the likeliest reading comes first. */
struct call x86_64_call_before(struct code code, uint64_t return_address)
{
    struct code direct = code_from(code, return_address - 5);
    struct code slot = code_from(code, return_address - 6);
    uint64_t target = TAKE(&direct, "\xe8") ? relative_target(direct) : 0;
    if (target && code_from(code, target).size)
        return (struct call){CALL_DIRECT, target};
    if (TAKE(&slot, "\xff\x15") && relative_target(slot))
        return (struct call){CALL_SLOT, relative_target(slot)};
    for (size_t length = 2; length <= 7; length++)
        if (is_indirect_call(code_from(code, return_address - length), length))
            return (struct call){CALL_INDIRECT, 0};
    return (struct call){target ? CALL_DIRECT : CALL_NONE, target};
}

uint64_t x86_64_stub_slot(struct code code, uint64_t address)
{
    code = code_from(code, address);
    TAKE(&code, ENDBR64);
    if (TAKE(&code, "\x41\xbb")) /* mold: mov $index, %r11d */
        code = code_from(code, code.address + 4);
    TAKE(&code, "\xf2"); /* bnd */
    return TAKE(&code, "\xff\x25") ? relative_target(code) : 0;
}

/* xor %rdi, %rdi; call _exit; hlt. Boost.Context's make_fcontext, and its many copies, end so. */
static bool is_fcontext_exit(struct code code)
{
    if (TAKE(&code, "\xff\xe5\xff\xe3")) /* with a shadow stack: jmp *%rbp; jmp *%rbx */
        TAKE(&code, ENDBR64);
    if ((!TAKE(&code, "\x48\x31\xff") && !TAKE(&code, "\x31\xff")) || !TAKE(&code, "\xe8"))
        return false;
    code = code_from(code, code.address + sizeof(int32_t));
    return TAKE(&code, "\xf4");
}

enum trampoline x86_64_trampoline(struct code code, uint64_t address)
{
    code = code_from(code, address);
    TAKE(&code, ENDBR64);
    /* mov $15, %rax or %eax; syscall */
    if (TAKE(&code, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05") || TAKE(&code, "\xb8\x0f\0\0\0\x0f\x05"))
        return TRAMPOLINE_SIGNAL;
    /* mov %rbx, %rsp; mov (%rsp), %rdi; test %rdi, %rdi */
    if (TAKE(&code, "\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff") || is_fcontext_exit(code))
        return TRAMPOLINE_FIBRE;
    /* mov %eax, %edi; xor %eax, %eax; mov $60, %al; syscall; hlt */
    if (TAKE(&code, "\x89\xc7\x31\xc0\xb0\x3c\x0f\x05\xf4"))
        return TRAMPOLINE_THREAD;
    return TRAMPOLINE_NONE;
}

static bool is_clone_call(struct code code)
{
    /* syscall; test %rax, %rax; jl FAILED; jz CHILD; ret */
    if (!TAKE(&code, "\x0f\x05\x48\x85\xc0\x7c"))
        return false;
    code = code_from(code, code.address + 1);
    return TAKE(&code, "\x74\x01\xc3");
}

bool x86_64_is_clone_return(struct code code, uint64_t address)
{
    static const unsigned instructions[] = {0, 2, 5, 7, 9};
    for (size_t i = 0; i < ARRAY_LENGTH(instructions); i++)
        if (is_clone_call(code_from(code, address - instructions[i])))
            return true;
    return false;
}
