#include "aggregate/analysis/catalog.h"

#include <string.h>

void catalog_begin_run(struct catalog *catalog)
{
    VECTOR_DEINIT(&catalog->run_frames);
    VECTOR_DEINIT(&catalog->run_stacks);
}

void catalog_deinit(struct catalog *catalog)
{
    catalog_begin_run(catalog);
    table_deinit(&catalog->strings);
    table_deinit(&catalog->modules);
    table_deinit(&catalog->frames);
    table_deinit(&catalog->stacks);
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
        *kept = (struct module){table_count(&catalog->modules) - 1, key[0], key[1], key[2]};
    return kept;
}

const struct frame *catalog_frame(struct catalog *catalog, const struct frame *frame)
{
    const struct frame **known = VECTOR_AT(&catalog->run_frames, frame->id);
    if (*known)
        return *known;
    struct frame copy = *frame;
    copy.id = table_count(&catalog->frames);
    copy.module = keep_module(catalog, frame->module);
    copy.function = table_intern(&catalog->strings, frame->function);
    copy.file = table_intern(&catalog->strings, frame->file);
    copy.callee = table_intern(&catalog->strings, frame->callee);
    uint64_t key[] = {(uintptr_t)copy.module,
                      (uintptr_t)copy.function,
                      (uintptr_t)copy.file,
                      (uintptr_t)copy.callee,
                      copy.address,
                      copy.line,
                      copy.flags};
    bool added;
    struct frame *kept = table_get(&catalog->frames, key, sizeof key, sizeof *kept, &added);
    if (added)
        *kept = copy;
    return *known = kept;
}

static const struct stack *keep_stack(struct catalog *catalog, const struct stack *stack)
{
    /* The key is the frames and then the ending, and serves as the copy's array of frames. */
    size_t size = (stack->depth + 1) * sizeof(struct frame *);
    AUTO_FREE const struct frame **key = xmalloc(size);
    for (uint32_t i = 0; i < stack->depth; i++)
        key[i] = catalog_frame(catalog, stack->frames[i]);
    key[stack->depth] = (const struct frame *)(uintptr_t)stack->end;
    bool added;
    struct stack *kept = table_get(&catalog->stacks, key, size, sizeof *kept, &added);
    if (added)
        *kept = (struct stack){table_count(&catalog->stacks) - 1, stack->end, stack->depth,
                               table_key(kept)};
    return kept;
}

const struct stack *catalog_stack(struct catalog *catalog, const struct stack *stack)
{
    if (!stack)
        return NULL;
    const struct stack **known = VECTOR_AT(&catalog->run_stacks, stack->id);
    if (!*known)
        *known = keep_stack(catalog, stack);
    return *known;
}
