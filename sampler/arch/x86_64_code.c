#include "sampler/arch/code.h"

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
    if (code.size < length || code.bytes[0] != 0xff || (code.bytes[1] >> 3 & 7) != 2)
        return false;
    unsigned mode = code.bytes[1] >> 6, base = code.bytes[1] & 7;
    bool indexed = mode != 3 && base == 4;
    if (indexed && length > 2)
        base = code.bytes[2] & 7;
    size_t displacement = mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0;
    return length == 2 + indexed + displacement;
}

/* Code cannot be decoded backwards for sure, so the likeliest reading comes first. */
struct call code_call_before(struct code code, uint64_t return_address)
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

uint64_t code_stub_slot(struct code code, uint64_t address)
{
    code = code_from(code, address);
    TAKE(&code, ENDBR64);
    if (TAKE(&code, "\x41\xbb")) /* mold: mov $index, %r11d */
        code = code_from(code, code.address + 4);
    TAKE(&code, "\xf2"); /* bnd */
    return TAKE(&code, "\xff\x25") ? relative_target(code) : 0;
}
