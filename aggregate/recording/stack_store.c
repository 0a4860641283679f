#include "aggregate/recording/stack_store.h"

/* Above what a sampler has defined at once, unless its threads are very many and all differ. */
#define RESIDENT_BYTES (3 * (size_t)STACK_CACHE_GROWTH)
#define ENTRY_OVERHEAD 112 /* of one in `resident` */

void stack_store_deinit(struct stack_store *store)
{
    stack_cache_deinit(&store->cache);
    table_deinit(&store->resident);
    spill_destroy(store->spill);
    error_destroy(store->write_error);
    error_destroy(store->read_error);
    VECTOR_DEINIT(&store->packed);
    VECTOR_DEINIT(&store->unpacked);
}

static const struct stack *get_cached(struct stack_store *store, const struct frame *const *frames,
                                      uint32_t depth, enum stack_end end)
{
    if (stack_cache_is_full(&store->cache))
        stack_cache_trim(&store->cache);
    return stack_cache_get(&store->cache, frames, depth, end);
}

/* A byte for the ending, then each frame's id in LEB128. */
static void pack(struct stack_store *store, const struct stack *stack)
{
    uint8_t *at = VECTOR_RESERVE(&store->packed, 1 + 5 * (size_t)stack->depth);
    *at++ = stack->end;
    for (uint32_t i = 0; i < stack->depth; i++) {
        uint32_t id = stack->frames[i]->id;
        for (; id >= 0x80; id >>= 7)
            *at++ = (uint8_t)(id | 0x80);
        *at++ = (uint8_t)id;
    }
    store->packed.count = (size_t)(at - store->packed.items);
}

static const struct stack *unpack(struct stack_store *store, const uint8_t *bytes, size_t size,
                                  const struct frame *const *frames, size_t frame_count)
{
    const struct frame **unpacked = VECTOR_RESERVE(&store->unpacked, size);
    uint32_t depth = 0;
    uint64_t id = 0;
    for (size_t i = 1, shift = 0; i < size; i++) {
        id |= (uint64_t)(bytes[i] & 0x7f) << shift;
        shift += 7;
        if (id >= frame_count || shift > 35)
            return NULL;
        if (bytes[i] < 0x80) {
            unpacked[depth++] = frames[id];
            id = shift = 0;
        }
    }
    return depth && bytes[0] < STACK_ABRIDGED ? get_cached(store, unpacked, depth, bytes[0]) : NULL;
}

static struct error *write_out(struct stack_store *store, uint64_t id, const struct stack *stack)
{
    if (!store->spill)
        TRY(spill_create(&store->spill));
    pack(store, stack);
    return spill_write(store->spill, id, store->packed.items, store->packed.count);
}

void stack_store_add(struct stack_store *store, const struct stack *stack)
{
    uint64_t id = store->count++;
    if (store->resident_bytes > RESIDENT_BYTES && !store->write_error) {
        store->write_error = write_out(store, id, stack);
        if (!store->write_error)
            return;
    }
    const struct stack **kept = table_get(&store->resident, &id, sizeof id, sizeof(void *), NULL);
    *kept = get_cached(store, stack->frames, stack->depth, stack->end);
    stack_hold(*kept);
    store->resident_bytes += stack_size(*kept);
}

void stack_store_remove(struct stack_store *store, uint64_t id)
{
    const struct stack **kept = table_find(&store->resident, &id, sizeof id);
    if (!kept)
        return;
    store->resident_bytes -= stack_size(*kept);
    stack_release(*kept);
    table_remove(&store->resident, kept);
}

const struct stack *stack_store_find(struct stack_store *store, uint64_t id,
                                     const struct frame *const *frames, size_t frame_count)
{
    const struct stack **kept = table_find(&store->resident, &id, sizeof id);
    if (kept || !store->spill || store->read_error || id >= store->count)
        return kept ? *kept : NULL;
    const void *bytes;
    size_t size;
    store->read_error = spill_read(store->spill, id, &bytes, &size);
    return store->read_error ? NULL : unpack(store, bytes, size, frames, frame_count);
}

size_t stack_store_bytes(const struct stack_store *store)
{
    return store->cache.bytes + table_count(&store->resident) * ENTRY_OVERHEAD;
}
