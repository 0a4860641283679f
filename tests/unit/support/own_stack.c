#include "tests/unit/support/own_stack.h"

#include "base/own_registers.h"

#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

__attribute__((noinline)) void own_stack_capture(struct own_stack *stack)
{
    uint64_t *value = stack->registers.value;
    own_registers_store(value);
    stack->registers.known = arch.preserved_registers | ONLY_PC_AND_SP;
    /* The kernel stops at the end of the mapping, and AddressSanitizer does not watch it. */
    struct iovec to = {stack->bytes, OWN_STACK_SIZE};
    struct iovec from = {(void *)value[REGISTER_SP], OWN_STACK_SIZE};
    long size = syscall(SYS_process_vm_readv, getpid(), &to, 1L, &from, 1L, 0L);
    stack->piece = (struct stack_piece){value[REGISTER_SP], size > 0 ? size : 0, stack->bytes};
}

void own_unwinder_init(struct own_unwinder *own)
{
    own->cache = image_cache_create();
    own->space = space_create(own->cache, LIVE_TARGET(getpid(), getpid()));
    own->unwinder = unwinder_create();
}

void own_unwinder_deinit(struct own_unwinder *own)
{
    unwinder_destroy(own->unwinder);
    space_destroy(own->space);
    image_cache_destroy(own->cache);
}

const struct walk *own_walk(struct own_unwinder *own, const struct own_stack *stack, uint64_t known)
{
    struct registers registers = stack->registers;
    registers.known &= known;
    space_begin_batch(own->space, LIVE_TARGET(getpid(), getpid()));
    unwinder_walk(own->unwinder, own->space, &registers, &stack->piece, 1, &own->walk);
    return &own->walk;
}
