#include "base/stack_cache.h"

#include <string.h>

#define ENTRY_OVERHEAD 160 /* the entry, the table's header for it, and the allocator's */

struct cached_stack {
    struct stack stack;
    uint64_t holds;
};

void stack_cache_deinit(struct stack_cache *cache)
{
    table_deinit(&cache->entries);
    VECTOR_DEINIT(&cache->free_ids);
    VECTOR_DEINIT(&cache->key);
    *cache = (struct stack_cache){0};
}

const struct stack *stack_cache_get(struct stack_cache *cache, const struct frame *const *frames,
                                    uint32_t depth, enum stack_end end)
{
    /* The key is the frames and then the ending, and serves as the copy's array of frames. */
    VECTOR_RESERVE(&cache->key, depth + 1);
    memcpy(cache->key.items, frames, depth * sizeof(void *));
    cache->key.items[depth] = (const struct frame *)(uintptr_t)end;
    bool added;
    struct cached_stack *entry = table_get(&cache->entries, cache->key.items,
                                           (depth + 1) * sizeof(void *), sizeof *entry, &added);
    if (added) {
        uint32_t id = cache->free_ids.count ? cache->free_ids.items[--cache->free_ids.count]
                                            : table_count(&cache->entries) - 1;
        entry->stack = (struct stack){id, end, depth, table_key(entry), ++cache->serials};
        cache->bytes += stack_size(&entry->stack);
    }
    return &entry->stack;
}

bool stack_cache_is_full(const struct stack_cache *cache)
{
    return cache->bytes > cache->bytes_after_trim + STACK_CACHE_GROWTH;
}

void stack_cache_trim(struct stack_cache *cache)
{
    TABLE_FOR_EACH (struct cached_stack, entry, &cache->entries) {
        if (entry->holds)
            continue;
        cache->bytes -= stack_size(&entry->stack);
        VECTOR_PUSH(&cache->free_ids, entry->stack.id);
        table_remove(&cache->entries, entry);
    }
    cache->bytes_after_trim = cache->bytes;
}

void stack_hold(const struct stack *stack)
{
    if (stack)
        CONTAINER_OF(stack, struct cached_stack, stack)->holds++;
}

void stack_release(const struct stack *stack)
{
    if (stack)
        CONTAINER_OF(stack, struct cached_stack, stack)->holds--;
}

size_t stack_size(const struct stack *stack)
{
    return ENTRY_OVERHEAD + stack->depth * sizeof(void *);
}
