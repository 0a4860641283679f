#include "sampler/symbols/symbolizer.h"

#include "base/limits.h"
#include "base/quota.h"
#include "base/table.h"
#include "base/text.h"
#include "sampler/arch/arch.h"
#include "sampler/symbols/binary.h"
#include "sampler/symbols/jit/jit_names.h"

#include <inttypes.h>
#include <string.h>

#define STRAY_FRAMES 2048     /* the quota of addresses in unknown code that have a frame each */
#define STRAY_ADDRESSES 16384 /* remembered of the others */

struct named_image {
    struct module module;
    struct binary *binary; /* NULL for code that is no ELF file */
    struct jit_names jit;
};

/* The frames of one location, innermost first. */
struct named_location {
    struct frame *frames;
    size_t count;
};

struct symbolizer {
    struct debug_search search;
    struct table strings;
    struct table script_files; /* by path -> struct module */
    struct table images;       /* const struct image * -> struct named_image */
    struct table locations;    /* struct location -> struct named_location */
    struct table functions;    /* by module, name and flags -> struct named_location */
    struct table stray_hits;   /* struct location -> uint64_t */
    size_t stray_frames;       /* those in `locations` */
    uint64_t stack_count;
    bool warned_of_strays, advised_on_names[JIT_COUNT], advised_on_callers[JIT_COUNT];
    struct stack_cache stacks;
    uint32_t module_count, frame_count;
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
    TABLE_FOR_EACH (struct named_location, named, &symbolizer->functions)
        free(named->frames);
    TABLE_FOR_EACH (struct named_image, named, &symbolizer->images) {
        binary_destroy(named->binary);
        jit_names_deinit(&named->jit);
    }
    stack_cache_deinit(&symbolizer->stacks);
    table_deinit(&symbolizer->locations);
    table_deinit(&symbolizer->stray_hits);
    table_deinit(&symbolizer->functions);
    table_deinit(&symbolizer->images);
    table_deinit(&symbolizer->script_files);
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
        .id = symbolizer->module_count++,
        .path = keep(symbolizer, image->path),
        .name = keep(symbolizer, text_base_name(image->path)),
        .build_id = keep(symbolizer, build_id),
        .modified_unix_ns = image->modified_unix_ns,
    };
    named->binary = image->bytes ? binary_create(&symbolizer->search, image) : NULL;
    return named;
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
    if (image && image->binary)
        binary_frames(image->binary, location, &found);
    if (!found.count)
        VECTOR_PUSH(&found, (struct source_frame){0});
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

/* One frame, without an address, for all of a function. */
static const struct named_location *name_function(struct symbolizer *symbolizer,
                                                  const struct named_image *image, const char *raw,
                                                  unsigned flags)
{
    struct frame frame = {
        .module = image ? &image->module : NULL, .function = keep(symbolizer, raw), .flags = flags};
    uintptr_t key[] = {(uintptr_t)frame.module, (uintptr_t)frame.function, frame.flags};
    struct named_location *named =
        table_get(&symbolizer->functions, key, sizeof key, sizeof *named, NULL);
    if (!named->count) {
        frame.id = symbolizer->frame_count++;
        *named = (struct named_location){xmemdup(&frame, sizeof frame), 1};
    }
    return named;
}

static bool is_generated(const struct location *location)
{
    return location->image && location->image->inner_pid;
}

/* A JIT makes new addresses for ever, and gives old ones to other functions. */
static const struct named_location *name_generated(struct symbolizer *symbolizer,
                                                   const struct location *location)
{
    struct named_image *image = name_image(symbolizer, location->image);
    const char *name = jit_names_find(&image->jit, location->image, location_instruction(location),
                                      symbolizer->stack_count);
    return name_function(symbolizer, image, name ? name : FUNCTION_GENERATED,
                         name ? 0 : FRAME_NAMELESS);
}

static void warn_of_strays(struct symbolizer *symbolizer)
{
    if (!symbolizer->warned_of_strays)
        VECTOR_PUSH(
            &symbolizer->search.warnings,
            xstrdup("code without names was seen at too many addresses to list: the rare "
                    "ones, and the first samples of others, count as one function, MODULE+other"));
    symbolizer->warned_of_strays = true;
}

/* In a file that is no ELF file, or in no mapping: there is no end to such addresses. */
static const struct named_location *name_stray_location(struct symbolizer *symbolizer,
                                                        struct named_image *image,
                                                        const struct location *location)
{
    if (symbolizer->stray_frames >= STRAY_FRAMES) {
        if (table_count(&symbolizer->stray_hits) >= STRAY_ADDRESSES)
            table_deinit(&symbolizer->stray_hits);
        uint64_t *hits =
            table_get(&symbolizer->stray_hits, location, sizeof *location, sizeof *hits, NULL);
        if (!quota_admits(STRAY_FRAMES, symbolizer->stray_frames, ++*hits)) {
            warn_of_strays(symbolizer);
            AUTO_FREE char *name = xasprintf("%s+other", image ? image->module.name : "[unknown]");
            return name_function(symbolizer, image, name, flags_of(location) | FRAME_NAMELESS);
        }
    }
    symbolizer->stray_frames++;
    return add_location(symbolizer, image, location);
}

static const struct module *name_script_file(struct symbolizer *symbolizer, const char *path)
{
    bool added;
    struct module *module =
        table_get(&symbolizer->script_files, path, strlen(path), sizeof *module, &added);
    if (added)
        *module = (struct module){symbolizer->module_count++, path, .name = text_base_name(path)};
    return module;
}

static const struct named_location *add_script_location(struct symbolizer *symbolizer,
                                                        const struct location *location)
{
    const struct script_location *script = (const void *)(uintptr_t)location->address;
    const char *file = keep(symbolizer, script->file);
    struct frame frame = {.id = symbolizer->frame_count++,
                          .module = file ? name_script_file(symbolizer, file) : NULL,
                          .function = keep(symbolizer, script->function),
                          .file = file,
                          .line = script->line,
                          .flags = script->flags,
                          .language = script->language};
    struct named_location *named =
        table_get(&symbolizer->locations, location, sizeof *location, sizeof *named, NULL);
    *named = (struct named_location){xmemdup(&frame, sizeof frame), 1};
    return named;
}

static const struct named_location *name_location(struct symbolizer *symbolizer,
                                                  const struct location *location)
{
    if (is_generated(location))
        return name_generated(symbolizer, location);
    const struct named_location *named =
        table_find(&symbolizer->locations, location, sizeof *location);
    if (named)
        return named;
    if (location->flags & LOCATION_SCRIPT)
        return add_script_location(symbolizer, location);
    struct named_image *image = location->image ? name_image(symbolizer, location->image) : NULL;
    return image && image->binary ? add_location(symbolizer, image, location)
                                  : name_stray_location(symbolizer, image, location);
}

static void advise(struct symbolizer *symbolizer, bool *done, char *advice)
{
    if (advice)
        VECTOR_PUSH(&symbolizer->search.warnings, advice);
    *done = advice;
}

/* Makes one frame of each run of nameless ones, and returns how many frames are left. */
static uint32_t group_generated(struct symbolizer *symbolizer, const struct image *image,
                                uint32_t count, enum stack_end end)
{
    struct named_image *named = name_image(symbolizer, image);
    const struct frame **frames = symbolizer->frames;
    uint32_t kept = 0;
    bool any_nameless = false;
    for (uint32_t i = 0; i < count; i++) {
        bool nameless = frames[i]->module == &named->module && frames[i]->flags & FRAME_NAMELESS;
        any_nameless |= nameless;
        if (!nameless || !kept || frames[kept - 1] != frames[i])
            frames[kept++] = frames[i];
    }
    struct jit_names *jit = &named->jit;
    jit->stacks++;
    jit->nameless += any_nameless;
    jit->cut += end == STACK_NO_UNWIND_INFO && frames[kept - 1]->module == &named->module;
    if (!symbolizer->advised_on_names[image->jit])
        advise(symbolizer, &symbolizer->advised_on_names[image->jit],
               jit_advice_on_names(jit, image));
    if (!symbolizer->advised_on_callers[image->jit])
        advise(symbolizer, &symbolizer->advised_on_callers[image->jit],
               jit_advice_on_callers(jit, image));
    return kept;
}

const struct stack *symbolizer_stack(struct symbolizer *symbolizer,
                                     const struct location *locations, uint32_t depth,
                                     enum stack_end end)
{
    symbolizer->stack_count++;
    /* A script's frames are kept before the native ones. */
    uint32_t count = 0, reserved = 0;
    for (uint32_t i = 0; i < depth; i++)
        reserved += !!(locations[i].flags & LOCATION_SCRIPT);
    bool full = false;
    for (uint32_t i = 0; i < depth; i++) {
        bool script = locations[i].flags & LOCATION_SCRIPT;
        if (full && !script)
            continue;
        const struct named_location *named = name_location(symbolizer, &locations[i]);
        reserved -= script;
        if (count + named->count + reserved > LIMIT_NAMED_FRAMES) {
            end = STACK_TOO_DEEP;
            full = true;
            continue;
        }
        for (size_t j = 0; j < named->count; j++)
            symbolizer->frames[count++] = &named->frames[j];
    }
    const struct location *generated = locations;
    while (generated < locations + depth && !is_generated(generated))
        generated++;
    if (generated < locations + depth)
        count = group_generated(symbolizer, generated->image, count, end);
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
