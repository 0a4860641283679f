#include "sampler/symbols/symbolizer.h"

#include "base/limits.h"
#include "base/quota.h"
#include "base/table.h"
#include "base/text.h"
#include "sampler/arch/arch.h"
#include "sampler/symbols/binary.h"
#include "sampler/symbols/perf_map.h"

#include <inttypes.h>
#include <string.h>

#define JIT_FRAMES 2048     /* the quota of addresses outside ELF files that have a frame each */
#define JIT_ADDRESSES 16384 /* remembered of the others */

struct named_image {
    struct module module;
    struct binary *binary; /* NULL for code that is no ELF file */
    struct perf_map perf_map;
};

/* The frames of one location, innermost first. */
struct named_location {
    struct frame *frames;
    size_t count;
};

/* An address outside ELF files that shares a frame with others. */
struct jit_address {
    const struct named_location *shared;
    uint64_t hits;
};

struct symbolizer {
    struct debug_search search;
    struct table strings;
    struct table images;        /* const struct image * -> struct named_image */
    struct table locations;     /* struct location -> struct named_location */
    struct table jit_addresses; /* struct location -> struct jit_address */
    struct table jit_functions; /* by module, name and flags -> struct named_location */
    size_t jit_frames;          /* those in `locations` */
    bool warned_of_jit;
    struct stack_cache stacks;
    uint32_t frame_count;
    const struct frame *frames[LIMIT_NAMED_FRAMES]; /* of the stack being named */
};

struct symbolizer *symbolizer_create(const struct symbolizer_options *options)
{
    struct symbolizer *symbolizer = NEW(struct symbolizer);
    for (size_t i = 0; i < options->debuginfo_dir_count; i++)
        debug_search_add_directory(&symbolizer->search, options->debuginfo_dirs[i]);
    if (options->debuginfod)
        debug_search_use_debuginfod(&symbolizer->search, options->interrupted);
    return symbolizer;
}

void symbolizer_destroy(struct symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    TABLE_FOR_EACH (struct named_location, named, &symbolizer->locations)
        free(named->frames);
    TABLE_FOR_EACH (struct named_location, named, &symbolizer->jit_functions)
        free(named->frames);
    TABLE_FOR_EACH (struct named_image, named, &symbolizer->images) {
        binary_destroy(named->binary);
        perf_map_deinit(&named->perf_map);
    }
    stack_cache_deinit(&symbolizer->stacks);
    table_deinit(&symbolizer->locations);
    table_deinit(&symbolizer->jit_addresses);
    table_deinit(&symbolizer->jit_functions);
    table_deinit(&symbolizer->images);
    table_deinit(&symbolizer->strings);
    debug_search_deinit(&symbolizer->search);
    free(symbolizer);
}

/* The symbolizer's clean copy. NULL stays NULL. */
static const char *keep(struct symbolizer *symbolizer, const char *raw)
{
    AUTO_FREE char *clean = raw ? text_clean(raw) : NULL;
    return table_intern(&symbolizer->strings, clean);
}

static struct named_image *name_image(struct symbolizer *symbolizer, const struct image *image)
{
    bool added;
    struct named_image *named =
        table_get(&symbolizer->images, &image, sizeof image, sizeof *named, &added);
    if (!added)
        return named;
    AUTO_FREE char *build_id = span_hex((struct span){image->build_id, image->build_id_size});
    named->module = (struct module){
        .id = table_count(&symbolizer->images) - 1,
        .path = keep(symbolizer, image->path),
        .name = keep(symbolizer, text_base_name(image->path)),
        .build_id = keep(symbolizer, build_id),
    };
    named->binary = image->bytes ? binary_create(&symbolizer->search, image) : NULL;
    return named;
}

/* Always gives at least the outermost frame, which may lack a name. */
static void find_frames(struct named_image *named, const struct location *location,
                        source_frames *found)
{
    uint64_t address = location_instruction(location);
    char *function = NULL;
    if (named && named->binary) {
        function = binary_function(named->binary, location);
        struct source *source = binary_source(named->binary);
        if (source && !(location->flags & LOCATION_SIGNAL))
            source_find(source, address, !function, found);
    } else if (named && location->image->inner_pid) {
        function = xstrdup(perf_map_find(&named->perf_map, location->image, address));
    }
    struct source_frame *outermost = VECTOR_AT(found, 0);
    if (function)
        outermost->function = function;
}

/* By the function's start where that is known, so that its samples group together. */
static const char *name_by_address(struct symbolizer *symbolizer, const struct module *module,
                                   const struct location *location)
{
    uint64_t start = location->function_start ? location->function_start : location->address;
    AUTO_FREE char *name = xasprintf("%s+0x%" PRIx64, module ? module->name : "[unknown]", start);
    return keep(symbolizer, name);
}

/* Adds to the innermost frame what the instructions at the location tell. */
static void read_code(struct symbolizer *symbolizer, struct binary *binary,
                      const struct location *location, struct frame *frame)
{
    if (location->flags & LOCATION_SIGNAL)
        return;
    if (location->flags & LOCATION_RETURN) {
        AUTO_FREE char *callee = binary_callee(binary, location->address);
        frame->callee = keep(symbolizer, callee);
    } else if (arch.is_spin_wait(image_code_at(location->image, location->address),
                                 location->address)) {
        frame->flags |= FRAME_PAUSE;
    }
}

static unsigned flags_of(const struct location *location)
{
    return (location->flags & LOCATION_SIGNAL ? FRAME_SIGNAL : 0) |
           (location->flags & LOCATION_INFERRED ? FRAME_INFERRED : 0);
}

static const struct named_location *add_location(struct symbolizer *symbolizer,
                                                 struct named_image *image,
                                                 const struct location *location)
{
    struct named_location *named =
        table_get(&symbolizer->locations, location, sizeof *location, sizeof *named, NULL);
    source_frames found = {0};
    find_frames(image, location, &found);
    named->frames = xcalloc(found.count, sizeof *named->frames);
    for (size_t i = found.count; i-- > 0;) {
        if (i && !found.items[i].function) /* inlined, and its name is in a file that is missing */
            continue;
        named->frames[named->count++] = (struct frame){
            .id = symbolizer->frame_count++,
            .module = image ? &image->module : NULL,
            .address = location->address,
            .function = keep(symbolizer, found.items[i].function),
            .file = keep(symbolizer, found.items[i].file),
            .line = found.items[i].line,
            .flags = i ? FRAME_INLINE : 0,
        };
    }
    source_frames_deinit(&found);

    struct frame *outermost = &named->frames[named->count - 1];
    if (!outermost->function) {
        outermost->function = name_by_address(symbolizer, outermost->module, location);
        outermost->flags |= FRAME_NAMELESS;
    }
    outermost->flags |= flags_of(location);
    if (image && image->binary)
        read_code(symbolizer, image->binary, location, &named->frames[0]);
    return named;
}

static void warn_of_jit(struct symbolizer *symbolizer)
{
    if (!symbolizer->warned_of_jit)
        VECTOR_PUSH(&symbolizer->search.warnings,
                    xstrdup("generated code without names was seen at too many addresses to "
                            "list: the rare ones, and the first samples of others, count as one "
                            "function, MODULE+other. A perf map would name them"));
    symbolizer->warned_of_jit = true;
}

/* One frame, without an address, for a whole function of a perf map or for all nameless code. */
static const struct named_location *name_jit_function(struct symbolizer *symbolizer,
                                                      struct named_image *image,
                                                      const struct location *location)
{
    source_frames found = {0};
    find_frames(image, location, &found);
    struct frame frame = {.module = image ? &image->module : NULL,
                          .function = keep(symbolizer, found.items[0].function),
                          .flags = flags_of(location)};
    source_frames_deinit(&found);
    if (!frame.function) {
        AUTO_FREE char *name = xasprintf("%s+other", image ? image->module.name : "[unknown]");
        frame.function = keep(symbolizer, name);
        frame.flags |= FRAME_NAMELESS;
        warn_of_jit(symbolizer);
    }
    uintptr_t key[] = {(uintptr_t)frame.module, (uintptr_t)frame.function, frame.flags};
    struct named_location *named =
        table_get(&symbolizer->jit_functions, key, sizeof key, sizeof *named, NULL);
    if (!named->count) {
        frame.id = symbolizer->frame_count++;
        *named = (struct named_location){xmemdup(&frame, sizeof frame), 1};
    }
    return named;
}

/* A file has only so many instructions, but a JIT can make new ones for ever. */
static const struct named_location *name_jit_location(struct symbolizer *symbolizer,
                                                      struct named_image *image,
                                                      const struct location *location)
{
    if (symbolizer->jit_frames >= JIT_FRAMES) {
        if (table_count(&symbolizer->jit_addresses) >= JIT_ADDRESSES)
            table_deinit(&symbolizer->jit_addresses);
        struct jit_address *address = table_get(&symbolizer->jit_addresses, location,
                                                sizeof *location, sizeof *address, NULL);
        if (!address->shared)
            address->shared = name_jit_function(symbolizer, image, location);
        if (!(address->shared->frames->flags & FRAME_NAMELESS) ||
            !quota_admits(JIT_FRAMES, symbolizer->jit_frames, ++address->hits))
            return address->shared;
    }
    symbolizer->jit_frames++;
    return add_location(symbolizer, image, location);
}

static const struct named_location *name_location(struct symbolizer *symbolizer,
                                                  const struct location *location)
{
    const struct named_location *named =
        table_find(&symbolizer->locations, location, sizeof *location);
    if (named)
        return named;
    struct named_image *image = location->image ? name_image(symbolizer, location->image) : NULL;
    return image && image->binary ? add_location(symbolizer, image, location)
                                  : name_jit_location(symbolizer, image, location);
}

const struct stack *symbolizer_stack(struct symbolizer *symbolizer,
                                     const struct location *locations, uint32_t depth,
                                     enum stack_end end)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < depth; i++) {
        const struct named_location *named = name_location(symbolizer, &locations[i]);
        if (count + named->count > LIMIT_NAMED_FRAMES) {
            end = STACK_TOO_DEEP;
            break;
        }
        for (size_t j = 0; j < named->count; j++)
            symbolizer->frames[count++] = &named->frames[j];
    }
    return stack_cache_get(&symbolizer->stacks, symbolizer->frames, count, end);
}

bool symbolizer_is_full(const struct symbolizer *symbolizer)
{
    return stack_cache_is_full(&symbolizer->stacks);
}

void symbolizer_trim(struct symbolizer *symbolizer, const struct stack *const *in_use, size_t count)
{
    for (size_t i = 0; i < count; i++)
        stack_hold(in_use[i]);
    stack_cache_trim(&symbolizer->stacks);
    for (size_t i = 0; i < count; i++)
        stack_release(in_use[i]);
}

const char *symbolizer_variable(struct symbolizer *symbolizer, const struct image *image,
                                uint64_t address, bool thorough)
{
    struct binary *binary = name_image(symbolizer, image)->binary;
    AUTO_FREE char *name = binary ? binary_variable(binary, address, thorough) : NULL;
    return keep(symbolizer, name);
}

char *symbolizer_take_warning(struct symbolizer *symbolizer)
{
    char **warnings = symbolizer->search.warnings.items;
    if (!symbolizer->search.warnings.count)
        return NULL;
    char *first = warnings[0];
    memmove(warnings, warnings + 1, --symbolizer->search.warnings.count * sizeof *warnings);
    return first;
}
