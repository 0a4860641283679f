#include "sampler/arch/arch.h"

#include "base/memory.h"
#include "sampler/arch/aarch64_code.h"
#include "sampler/arch/x86_64_code.h"

#if defined(__x86_64__)
#define HOST (&x86_64)
#elif defined(__aarch64__) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#define HOST (&aarch64)
#else
#error "stackshot runs on x86-64 and aarch64; sampler/arch/arch.h has the porting checklist"
#endif

const struct architecture *arch_selected = HOST;

const struct architecture *arch_host(void)
{
    return HOST;
}

const struct architecture *arch_find(uint16_t elf_machine)
{
    static const struct architecture *const known[] = {&x86_64, &aarch64};
    for (size_t i = 0; i < ARRAY_LENGTH(known); i++)
        if (known[i]->elf_machine == elf_machine)
            return known[i];
    return NULL;
}

void arch_select(const struct architecture *architecture)
{
    arch_selected = architecture;
}
