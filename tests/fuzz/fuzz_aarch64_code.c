/*
 * Takes any bytes as aarch64's machine code, and asks all that can be asked of its middle.
 * fuzz runs: 20000
 */
#include "sampler/arch/arch.h"
#include "tests/fuzz/fuzz.h"

#include <elf.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct architecture *table = arch_find(EM_AARCH64);
    struct code code = {data, size, 0x10000};
    uint64_t address = code.address + size / 8 * 4, lock;
    struct registers registers = {.known = UINT64_MAX};
    registers.value[table->return_column] = address - 16;
    registers.value[table->program_counter] = address;
    if (size >= ARCH_CALL_CODE_SIZE)
        table->call_in_code(data, SYSCALL_UNKNOWN);
    table->call_before(code, address);
    table->stub_slot(code, address);
    table->trampoline(code, address);
    table->is_clone_return(code, address);
    table->is_entry(code, code.address, address);
    table->frame_span(code, address);
    table->frame_shape(code, address);
    table->is_spin_wait(code, address);
    if (table->spinlock_address(code, address, &registers, &lock) &&
        !table->waits_in_loop(code, address, &registers) &&
        !table->waits_in_loop(code, address - 4, &registers))
        abort();
    return 0;
}
