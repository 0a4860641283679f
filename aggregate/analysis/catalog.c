#include "aggregate/analysis/catalog.h"

struct stack_copy {
    uint64_t serial; /* of the run's stack */
    const struct stack *copy;
};

void catalog_begin_run(struct catalog *catalog)
{
    VECTOR_DEINIT(&catalog->run_modules);
    VECTOR_DEINIT(&catalog->run_frames);
    VECTOR_DEINIT(&catalog->run_stacks);
}

void catalog_deinit(struct catalog *catalog)
{
    catalog_begin_run(catalog);
    VECTOR_DEINIT(&catalog->copied);
    table_deinit(&catalog->strings);
    table_deinit(&catalog->modules);
    table_deinit(&catalog->frames);
    stack_cache_deinit(&catalog->stacks);
}

static const struct module *keep_module(struct catalog *catalog, const struct module *module)
{
    if (!module)
        return NULL;
    const char *key[] = {table_intern(&catalog->strings, module->path),
                         table_intern(&catalog->strings, module->name),
                         table_intern(&catalog->strings, module->build_id)};
    bool added;
    struct module *kept = table_get(&catalog->modules, key, sizeof key, sizeof *kept, &added);
    if (added)
        *kept = (struct module){table_count(&catalog->modules) - 1, key[0], key[1], key[2], 0};
    /* Of several copies of one build, the oldest is nearest to when it was built. */
    if (module->modified_unix_ns &&
        (!kept->modified_unix_ns || module->modified_unix_ns < kept->modified_unix_ns))
        kept->modified_unix_ns = module->modified_unix_ns;
    return kept;
}

static const struct frame *keep_frame(struct catalog *catalog, const struct frame *frame,
                                      const struct module *kept_module)
{
    struct frame copy = *frame;
    copy.id = table_count(&catalog->frames);
    copy.module = kept_module;
    copy.function = table_intern(&catalog->strings, frame->function);
    copy.file = table_intern(&catalog->strings, frame->file);
    copy.callee = table_intern(&catalog->strings, frame->callee);
    uint64_t key[] = {(uintptr_t)copy.module,
                      (uintptr_t)copy.function,
                      (uintptr_t)copy.file,
                      (uintptr_t)copy.callee,
                      copy.address,
                      copy.line,
                      copy.flags,
                      copy.language};
    bool added;
    struct frame *kept = table_get(&catalog->frames, key, sizeof key, sizeof *kept, &added);
    if (added)
        *kept = copy;
    return kept;
}

const struct frame *catalog_intern_frame(struct catalog *catalog, const struct frame *frame)
{
    return keep_frame(catalog, frame, keep_module(catalog, frame->module));
}

static const struct module *copy_module(struct catalog *catalog, const struct module *module)
{
    if (!module)
        return NULL;
    const struct module **known = VECTOR_AT(&catalog->run_modules, module->id);
    if (!*known)
        *known = keep_module(catalog, module);
    return *known;
}

static const struct stack *copy_stack(struct catalog *catalog, const struct stack *stack)
{
    const struct frame **frames = VECTOR_RESERVE(&catalog->copied, stack->depth);
    for (uint32_t i = 0; i < stack->depth; i++) {
        const struct frame **known = VECTOR_AT(&catalog->run_frames, stack->frames[i]->id);
        if (!*known)
            *known = keep_frame(catalog, stack->frames[i],
                                copy_module(catalog, stack->frames[i]->module));
        frames[i] = *known;
    }
    return stack_cache_get(&catalog->stacks, frames, stack->depth, stack->end);
}

const struct stack *catalog_stack(struct catalog *catalog, const struct stack *stack)
{
    if (!stack)
        return NULL;
    struct stack_copy *known = VECTOR_AT(&catalog->run_stacks, stack->id);
    if (!known->copy || known->serial != stack->serial)
        *known = (struct stack_copy){stack->serial, copy_stack(catalog, stack)};
    return known->copy;
}

void catalog_trim(struct catalog *catalog)
{
    if (!stack_cache_is_full(&catalog->stacks))
        return;
    stack_cache_trim(&catalog->stacks);
    VECTOR_DEINIT(&catalog->run_stacks);
}
