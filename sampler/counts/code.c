#include "sampler/counts/code.h"

#include "sampler/target/live.h"
#include "sampler/unwind/rule.h"

#include <errno.h>
#include <string.h>

void counted_code_deinit(struct counted_code *code)
{
    VECTOR_FOR_EACH (module, &code->modules)
        free(*module);
    VECTOR_FOR_EACH (stack, &code->stacks)
        stack_release(*stack);
    VECTOR_DEINIT(&code->modules);
    VECTOR_DEINIT(&code->stacks);
}

static struct counted_module *get_module(struct counted_code *code, uint32_t id)
{
    if (!id || id >= SET_CAPACITY(code->table->modules))
        return NULL;
    struct counted_module **module = VECTOR_AT(&code->modules, id);
    if (!*module) {
        *module = NEW(struct counted_module);
        memcpy((*module)->path, code->table->modules.items[id].path, sizeof(*module)->path - 1);
    }
    return *module;
}

const char *counted_code_path(struct counted_code *code, uint32_t module)
{
    const struct counted_module *found = get_module(code, module);
    return found ? found->path : NULL;
}

/* All that is left of the process's memory, and enough to tell a file that has been replaced. */
static size_t read_build_id(const struct target_reader *target, const struct memory_range *ranges,
                            size_t count, void *bytes)
{
    const struct table_module *module = target->context;
    if (count == 1 && ranges->address == module->build_id_address &&
        ranges->size == module->build_id_size && ranges->size <= sizeof module->build_id) {
        memcpy(bytes, module->build_id, ranges->size);
        return ranges->size;
    }
    errno = module->build_id_size ? EFAULT : ESRCH;
    return 0;
}

/* As if it were mapped at the addresses that it was linked for. */
static struct cached_image *load(struct counted_code *code, uint32_t id, const char *path)
{
    static const struct target_operations operations = {.read = read_build_id};
    struct table_module module = code->table->modules.items[id];
    struct requester requester;
    requester_init(&requester, &(struct target_reader){&operations, .context = &module});
    target_identify(LIVE_TARGET(getpid(), getpid()), &requester.identity);
    struct mapping mapping = {MAPPING_FILE,
                              .start = module.code_address,
                              .end = module.code_address + 1,
                              .offset = module.code_offset,
                              .device = module.device,
                              .inode = module.inode,
                              .path = path};
    uint64_t bias = 0;
    struct cached_image *cached = image_cache_load(code->images, &requester, &mapping, &bias);
    return cached && !bias ? cached : image_cache_opaque(code->images, *path ? path : "[unknown]");
}

static struct cached_image *get_image(struct counted_code *code, uint32_t id)
{
    struct counted_module *module = get_module(code, id);
    if (module && !module->cached)
        module->cached = load(code, id, module->path);
    return module ? module->cached : NULL;
}

const struct image *counted_code_image(struct counted_code *code, uint32_t module)
{
    const struct cached_image *cached = get_image(code, module);
    return cached ? &cached->image : NULL;
}

static struct location locate(struct counted_code *code, const struct table_frame *frame)
{
    struct cached_image *cached = get_image(code, frame->module);
    struct location location = {cached ? &cached->image : NULL, frame->address, 0, LOCATION_RETURN};
    if (cached && cached->image.bytes)
        location.function_start = rule_find(cached, frame->address, true)->function_start;
    return location;
}

const struct stack *counted_code_stack(struct counted_code *code, uint32_t frame)
{
    uint32_t capacity = SET_CAPACITY(code->table->frames);
    if (!frame || frame >= capacity)
        return NULL;
    const struct stack **stack = VECTOR_AT(&code->stacks, frame);
    if (*stack)
        return *stack;
    struct location locations[LOCK_STACK_DEPTH];
    uint32_t first = LOCK_STACK_DEPTH;
    while (first && frame && frame < capacity) {
        struct table_frame copy = code->table->frames.items[frame];
        locations[--first] = locate(code, &copy);
        frame = copy.callee;
    }
    *stack = symbolizer_stack(code->symbolizer, locations + first, LOCK_STACK_DEPTH - first,
                              STACK_COPY_SHORT);
    stack_hold(*stack);
    return *stack;
}
