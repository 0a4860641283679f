#include "aggregate/dumps/intern_pool.h"

#include "aggregate/dumps/calls.h"
#include "aggregate/dumps/names.h"
#include "base/limits.h"
#include "base/text.h"

#include <inttypes.h>
#include <string.h>

#define ENTRY_BYTES 96 /* that a table takes for each entry, about */

void intern_pool_deinit(struct intern_pool *pool)
{
    table_deinit(&pool->strings);
    table_deinit(&pool->names);
    table_deinit(&pool->modules);
    table_deinit(&pool->frames);
    table_deinit(&pool->stacks);
    table_deinit(&pool->homes);
}

static void *keep(struct intern_pool *pool, struct table *table, const void *key, size_t key_size,
                  size_t value_size, bool *added)
{
    void *value = table_get(table, key, key_size, value_size, added);
    pool->bytes += *added ? ENTRY_BYTES + key_size + value_size : 0;
    return value;
}

const char *intern_pool_text(struct intern_pool *pool, const char *text)
{
    if (!text)
        return NULL;
    AUTO_FREE char *clean = text_clean(text);
    bool added;
    return table_key(keep(pool, &pool->strings, clean, strlen(clean), 0, &added));
}

static void tidy_name(struct intern_pool *pool, struct printed_frame *frame)
{
    if (!frame->function || frame->language != LANGUAGE_NATIVE)
        return;
    bool added;
    const char **name =
        keep(pool, &pool->names, frame->function, strlen(frame->function), sizeof *name, &added);
    if (added) {
        AUTO_FREE char *tidy = name_tidy(frame->function);
        *name = intern_pool_text(pool, tidy);
    }
    free(frame->function);
    frame->function = **name ? xstrdup(*name) : NULL;
}

static bool read_alike(const struct printed_frame *a, const struct printed_frame *b)
{
    return a->line == b->line && !text_compare(a->function, b->function);
}

/*
 * For the function that a frame was inlined into, gdb leaves out the address and eu-stack repeats
 * it. Recursion repeats it too, but then the innermost function at that address comes again.
 */
static void mark_inline(printed_frames *frames)
{
    bool addresses = false;
    VECTOR_FOR_EACH (frame, frames)
        addresses |= frame->has_address && !frame->marks_inline;
    const struct printed_frame *innermost = frames->items;
    for (size_t i = 1; addresses && i < frames->count; i++) {
        struct printed_frame *inner = &frames->items[i - 1], *outer = &frames->items[i];
        bool shared = outer->by_gdb
                          ? !outer->has_address
                          : outer->address == inner->address && !read_alike(outer, innermost);
        if (shared && !((inner->flags | outer->flags) & FRAME_SIGNAL)) {
            inner->flags |= FRAME_INLINE;
            outer->address = inner->address;
        } else {
            innermost = outer;
        }
    }
}

/* In batch mode, gdb does not say that `bt 5` left frames out. A nameless frame may be a root. */
static bool may_be_root(const struct printed_frame *frame)
{
    static const char *const roots[] = {"main", "clone", "start", "goexit"};
    bool root =
        !frame->by_gdb || !frame->function || (frame->file && strcasestr(frame->file, ".f"));
    for (size_t i = 0; !root && i < ARRAY_LENGTH(roots); i++)
        root = strcasestr(frame->function, roots[i]);
    return root;
}

static const struct module *keep_module(struct intern_pool *pool, const char *printed)
{
    if (!printed)
        return NULL;
    const char *path =
        intern_pool_text(pool, text_starts_with(printed, "[vdso") ? "[vdso]" : printed);
    bool added;
    struct module *module = keep(pool, &pool->modules, &path, sizeof path, sizeof *module, &added);
    if (added)
        *module = (struct module){table_count(&pool->modules) - 1, path, text_base_name(path),
                                  .build_id = NULL};
    return module;
}

static const struct frame *keep_frame(struct intern_pool *pool, const struct printed_frame *printed)
{
    struct frame frame = {.id = table_count(&pool->frames),
                          .module = keep_module(pool, printed->module),
                          .address = printed->address,
                          .file = intern_pool_text(pool, printed->file),
                          .line = printed->line,
                          .flags = printed->flags,
                          .language = printed->language};
    const char *name = printed->function;
    if (name) {
        frame.function =
            intern_pool_text(pool, frame.flags & FRAME_INLINE || frame.language != LANGUAGE_NATIVE
                                       ? name
                                       : call_public_name(name));
    } else {
        /* Few tools tell where the module starts. */
        const char *module = frame.module ? frame.module->name : "unknown";
        AUTO_FREE char *label = printed->offset
                                    ? xasprintf("%s+0x%" PRIx64, module, printed->offset)
                                    : xasprintf("[%s]", module);
        frame.function = intern_pool_text(pool, label);
        frame.flags |= FRAME_NAMELESS;
    }
    uint64_t key[] = {(uintptr_t)frame.module,
                      (uintptr_t)frame.function,
                      (uintptr_t)frame.file,
                      frame.address,
                      frame.line,
                      frame.flags,
                      frame.language};
    bool added;
    struct frame *kept = keep(pool, &pool->frames, key, sizeof key, sizeof *kept, &added);
    if (added)
        *kept = frame;
    return kept;
}

/* `frames` has room for one more. */
static const struct stack *keep_stack(struct intern_pool *pool, const struct frame **frames,
                                      uint32_t depth, enum stack_end end)
{
    frames[depth] = (const struct frame *)(uintptr_t)end;
    bool added;
    struct stack *kept =
        keep(pool, &pool->stacks, frames, (depth + 1) * sizeof *frames, sizeof *kept, &added);
    if (added)
        *kept = (struct stack){table_count(&pool->stacks) - 1, end, depth, table_key(kept), 0};
    return kept;
}

const struct stack *intern_pool_cut(struct intern_pool *pool, const struct stack *stack)
{
    AUTO_FREE const struct frame **frames =
        xmemdup(stack->frames, (stack->depth + 1) * sizeof *frames);
    return keep_stack(pool, frames, stack->depth, STACK_UNFINISHED);
}

const struct lock_home *intern_pool_home(struct intern_pool *pool, const char *variable)
{
    const char *name = intern_pool_text(pool, variable);
    bool added;
    struct lock_home *home = keep(pool, &pool->homes, &name, sizeof name, sizeof *home, &added);
    if (added)
        *home = (struct lock_home){.id = table_count(&pool->homes) - 1,
                                   .kind = name ? HOME_STATIC : HOME_UNKNOWN,
                                   .name = name,
                                   .variable = name};
    return home;
}

struct error *intern_pool_sample(struct intern_pool *pool, printed_frames *frames,
                                 enum stack_end end, struct sample *sample)
{
    if (pool->bytes > LIMIT_DEFINITION_BYTES)
        return error_create(
            ERROR_FORMAT, "its distinct stacks take more than the limit of %d MiB; split the file",
            LIMIT_DEFINITION_BYTES >> 20);
    *sample = (struct sample){.cpu = -1, .timeout_ns = TIMEOUT_NONE};
    if (!frames->count) {
        sample->state = STATE_UNREADABLE;
        return NULL;
    }
    VECTOR_FOR_EACH (frame, frames)
        tidy_name(pool, frame);
    mark_inline(frames);
    if (end == STACK_ROOT && !may_be_root(&frames->items[frames->count - 1]))
        end = STACK_UNFINISHED;
    AUTO_FREE char *variable = call_infer(frames, &pool->strings, sample);
    if (sample->lock.address)
        sample->lock.home = intern_pool_home(pool, variable);
    AUTO_FREE const struct frame **kept = xcalloc(frames->count + 1, sizeof *kept);
    for (size_t i = 0; i < frames->count; i++)
        kept[i] = keep_frame(pool, &frames->items[i]);
    sample->stack = keep_stack(pool, kept, frames->count, end);
    return NULL;
}
