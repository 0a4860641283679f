#include "sampler/symbols/binary.h"

#include "base/demangle.h"
#include "sampler/symbols/dwarf/dwarf_view.h"
#include "sampler/symbols/dwarf/variables.h"
#include "sampler/symbols/elf/dynamic.h"
#include "sampler/symbols/go_names.h"

#include <inttypes.h>

struct binary {
    const struct image *image;
    Elf *elf;
    struct debug_file separate, shared, packed;
    struct dynamic dynamic;
    struct go_names go;
    struct symbols functions, data;
    struct dwarf_view *view, *shared_view;
    struct source *source;
    struct variables *variables;
    bool data_listed;
};

static void list_symbols(struct binary *binary, struct symbols *symbols, enum symbol_kind kind)
{
    symbols_add(symbols, &binary->dynamic.symbols, kind);
    Elf *files[] = {binary->separate.elf, binary->elf, binary->packed.elf};
    for (size_t i = 0; i < ARRAY_LENGTH(files); i++) {
        struct symbol_table table = symbol_table_of(files[i], ".symtab");
        symbols_add(symbols, &table, kind);
        if (table.entries.size)
            return;
    }
}

static void open_dwarf(struct binary *binary, struct debug_search *search)
{
    Elf *elf = binary->separate.elf ? binary->separate.elf : binary->elf;
    const char *path = binary->separate.elf ? binary->separate.path : binary->image->path;
    if (!dwarf_view_possible(elf))
        return;
    binary->view = dwarf_view_create(elf);
    if (!binary->view) {
        debug_search_warn(search,
                          "no source lines from %s: its debug information is damaged or cannot "
                          "be inflated; reinstall or rebuild it",
                          path);
        return;
    }
    debug_file_find_shared(search, binary->image, elf, path, &binary->shared);
    if (binary->shared.elf && (binary->shared_view = dwarf_view_create(binary->shared.elf)))
        dwarf_setalt(dwarf_view_dwarf(binary->view), dwarf_view_dwarf(binary->shared_view));
    binary->source = source_create(dwarf_view_dwarf(binary->view));
}

struct binary *binary_create(struct debug_search *search, const struct image *image)
{
    struct binary *binary = NEW(struct binary);
    binary->image = image;
    binary->elf = image->from_memory ? NULL : sections_open(image->bytes, image->size);
    dynamic_init(&binary->dynamic, image, binary->elf);
    if (!dwarf_view_possible(binary->elf))
        debug_file_find(search, image, binary->elf, &binary->separate);
    if (image->is_closed && !binary->separate.elf && !search->warned_of_closed) {
        debug_search_warn(search,
                          "cannot open %s, so it has only its exported names; run stackshot as the "
                          "target's user or inside its container, or give the folder of a copy "
                          "with --debuginfo-dir",
                          image->path);
        search->warned_of_closed = true;
    }
    if (!binary->separate.elf)
        debug_file_unpack(binary->elf, &binary->packed);
    list_symbols(binary, &binary->functions, SYMBOL_FUNCTION);
    go_names_init(&binary->go, image);
    open_dwarf(binary, search);
    return binary;
}

void binary_destroy(struct binary *binary)
{
    if (!binary)
        return;
    variables_destroy(binary->variables);
    source_destroy(binary->source);
    dwarf_view_destroy(binary->view);
    dwarf_view_destroy(binary->shared_view);
    symbols_deinit(&binary->functions);
    symbols_deinit(&binary->data);
    dynamic_deinit(&binary->dynamic);
    debug_file_close(&binary->separate);
    debug_file_close(&binary->shared);
    debug_file_close(&binary->packed);
    elf_end(binary->elf);
    free(binary);
}

static const char *symbol_starting_at(struct binary *binary, uint64_t address)
{
    const struct symbol *symbol = address ? symbols_find(&binary->functions, address) : NULL;
    return symbol && symbol->start == address ? symbol->name : NULL;
}

static const char *slot_symbol(struct binary *binary, uint64_t slot)
{
    uint64_t address = 0;
    const char *name = slot ? dynamic_slot_symbol(&binary->dynamic, slot, &address) : NULL;
    return name ? name : symbol_starting_at(binary, address);
}

static const char *stub_symbol(struct binary *binary, uint64_t stub)
{
    return slot_symbol(binary, arch.stub_slot(image_code_at(binary->image, stub), stub));
}

/* Goes by section: elsewhere, a jump through the GOT is some function's tail call. */
static bool is_in_plt(struct binary *binary, uint64_t address)
{
    static const char *const names[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    struct section section;
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++)
        if (section_named(binary->elf, names[i], &section) &&
            address - section.header.sh_addr < section.header.sh_size)
            return true;
    return false;
}

static char *plt_name(struct binary *binary, uint64_t address)
{
    const char *symbol = stub_symbol(binary, address & ~UINT64_C(7)); /* 8 or 16 bytes each */
    if (!symbol)
        symbol = stub_symbol(binary, address & ~UINT64_C(15));
    AUTO_FREE char *name = symbol ? demangle(symbol) : NULL;
    return name ? xasprintf("%s@plt", name) : NULL;
}

static char *function_at(struct binary *binary, const struct location *location)
{
    /* A signal handler returns to the first byte of the trampoline, which never called it. */
    uint64_t address =
        location->flags & LOCATION_SIGNAL ? location->address : location_instruction(location);
    if (!(location->flags & LOCATION_RETURN) && is_in_plt(binary, address))
        return plt_name(binary, address);
    const struct symbol *symbol = symbols_find(&binary->functions, address);
    if (!symbol && location->function_start) { /* the unwind tables give a size that it lacks */
        symbol = symbols_find(&binary->functions, location->function_start);
        if (symbol && symbol->size)
            return NULL;
    }
    return symbol ? demangle(symbol->name) : NULL;
}

void binary_frames(struct binary *binary, const struct location *location, source_frames *frames)
{
    uint64_t address = location_instruction(location);
    if (go_names_find(&binary->go, address, frames))
        return;
    char *function = function_at(binary, location);
    if (binary->source && !(location->flags & LOCATION_SIGNAL))
        source_find(binary->source, address, !function, frames);
    if (function)
        VECTOR_AT(frames, 0)->function = function;
}

char *binary_callee(struct binary *binary, uint64_t return_address)
{
    struct code code = image_code_at(binary->image, return_address - 1);
    struct call call = arch.call_before(code, return_address);
    char *in_go = call.kind == CALL_DIRECT ? go_names_starting_at(&binary->go, call.address) : NULL;
    if (in_go)
        return in_go;
    const char *symbol = NULL;
    if (call.kind == CALL_SLOT)
        symbol = slot_symbol(binary, call.address);
    if (call.kind == CALL_DIRECT && !is_in_plt(binary, call.address))
        symbol = symbol_starting_at(binary, call.address);
    if (call.kind == CALL_DIRECT && !symbol)
        symbol = stub_symbol(binary, call.address);
    return symbol ? demangle(symbol) : NULL;
}

/* Some tens of milliseconds' worth, even if it is compressed. */
static bool has_little_dwarf(struct binary *binary)
{
    struct section info;
    return section_named(binary->separate.elf ? binary->separate.elf : binary->elf, ".debug_info",
                         &info) &&
           info.header.sh_size < (1 << 20);
}

char *binary_variable(struct binary *binary, uint64_t address, bool thorough)
{
    if (!binary->data_listed)
        list_symbols(binary, &binary->data, SYMBOL_VARIABLE);
    binary->data_listed = true;
    const struct symbol *symbol = symbols_find(&binary->data, address);
    if (!symbol)
        return NULL;
    if (binary->view && !binary->variables && (thorough || has_little_dwarf(binary)))
        binary->variables = variables_create(dwarf_view_dwarf(binary->view));
    uint64_t offset = address - symbol->start;
    AUTO_FREE char *name = demangle(symbol->name);
    AUTO_FREE char *path =
        binary->variables ? variables_path(binary->variables, symbol->start, offset) : NULL;
    if (!path && offset)
        return xasprintf("%s+0x%" PRIx64, name, offset);
    return xasprintf("%s%s", name, path ? path : "");
}
