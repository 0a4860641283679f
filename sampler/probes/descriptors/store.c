#include "sampler/probes/descriptors/store.h"

#include "base/text.h"

#include <string.h>

#define DESCRIPTORS_KEPT 20000
#define WATCHES_KEPT 20000

struct kept_descriptor {
    struct descriptor descriptor;
    const struct location *locations; /* of its origin */
    uint32_t depth;
    enum stack_end end;
};

void descriptor_store_deinit(struct descriptor_store *store)
{
    table_deinit(&store->descriptors);
    table_deinit(&store->watches);
    table_deinit(&store->strings);
    table_deinit(&store->origins);
}

bool descriptor_store_is_full(const struct descriptor_store *store)
{
    return table_count(&store->descriptors) >= DESCRIPTORS_KEPT;
}

static void keep_text(struct descriptor_store *store, const char **text)
{
    AUTO_FREE char *clean = *text ? text_clean(*text) : NULL;
    *text = table_intern(&store->strings, clean);
}

static struct descriptor anonymous(enum descriptor_kind kind)
{
    static const char *const names[] = {
        [DESCRIPTOR_OTHER] = "(other)",   [DESCRIPTOR_FILE] = "(file)",
        [DESCRIPTOR_DEVICE] = "(device)", [DESCRIPTOR_TERMINAL] = "(terminal)",
        [DESCRIPTOR_PIPE] = "(pipe)",     [DESCRIPTOR_SOCKET] = "(socket)",
        [DESCRIPTOR_EVENT] = "(event)"};
    return (struct descriptor){.kind = kind, .name = names[kind], .number = -1};
}

const struct descriptor *descriptor_store_keep(struct descriptor_store *store,
                                               const struct descriptor *draft,
                                               const struct origin *origin)
{
    bool full = descriptor_store_is_full(store);
    struct kept_descriptor made = {.descriptor = full ? anonymous(draft->kind) : *draft};
    struct descriptor *facts = &made.descriptor;
    const char **texts[] = {&facts->name, &facts->protocol, &facts->local, &facts->remote,
                            &facts->peer_name};
    for (size_t i = 0; i < ARRAY_LENGTH(texts); i++)
        keep_text(store, texts[i]);
    facts->origin = NULL;
    facts->origin_gap = origin && !full ? origin->gap : ORIGIN_NO_GAP;
    if (origin && origin->locations && !full) {
        made.locations = table_key(table_get(&store->origins, origin->locations,
                                             origin->depth * sizeof *origin->locations, 0, NULL));
        made.depth = origin->depth;
        made.end = origin->end;
    }
    uintptr_t key[] = {
        (uintptr_t)facts->name,
        (uintptr_t)facts->protocol,
        (uintptr_t)facts->local,
        (uintptr_t)facts->remote,
        (uintptr_t)facts->peer_name,
        (uintptr_t)made.locations,
        (uintptr_t)facts->number,
        (uintptr_t)facts->peer_pid,
        (uintptr_t)facts->peer_rank,
        facts->kind,
        facts->listener,
        facts->peer_shared,
        facts->origin_gap,
    };
    bool added;
    facts->id = table_count(&store->descriptors);
    struct kept_descriptor *kept =
        table_get(&store->descriptors, key, sizeof key, sizeof *kept, &added);
    if (added)
        *kept = made;
    return &kept->descriptor;
}

const struct watched_set *descriptor_store_watch(struct descriptor_store *store, uint32_t total,
                                                 const struct descriptor *const *descriptors,
                                                 uint32_t count)
{
    /* The key is the descriptors and then the total, and serves as the copy's array of them. */
    const struct descriptor *key[LIMIT_WATCHED + 1];
    memcpy(key, descriptors, count * sizeof(void *));
    key[count] = (const struct descriptor *)(uintptr_t)total;
    size_t size = (count + 1) * sizeof(void *), id = table_count(&store->watches);
    struct watched_set *watch = table_find(&store->watches, key, size);
    if (watch || id >= WATCHES_KEPT)
        return watch;
    watch = table_get(&store->watches, key, size, sizeof *watch, NULL);
    *watch = (struct watched_set){id, total, count, count ? table_key(watch) : NULL};
    return watch;
}

/* The unwinding thread never reads `origin`, so this thread may write it. */
static void name_origin(struct symbolizer *symbolizer, const struct descriptor *descriptor)
{
    struct kept_descriptor *kept = CONTAINER_OF(descriptor, struct kept_descriptor, descriptor);
    if (!kept->locations || descriptor->origin)
        return;
    kept->descriptor.origin = symbolizer_stack(symbolizer, kept->locations, kept->depth, kept->end);
    stack_hold(descriptor->origin);
}

void descriptor_store_name_origins(struct symbolizer *symbolizer, const struct sample *sample)
{
    if (sample->descriptor)
        name_origin(symbolizer, sample->descriptor);
    for (uint32_t i = 0; sample->watch && i < sample->watch->count; i++)
        name_origin(symbolizer, sample->watch->descriptors[i]);
}
