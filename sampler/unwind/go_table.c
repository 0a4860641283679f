#include "sampler/unwind/go_table.h"

#include "base/limits.h"
#include "base/memory.h"
#include "sampler/unwind/dwarf/reader.h"

enum {
    WORD = sizeof(uint64_t),
    BUILD_ID_NOTE = 4,
    MAX_SEARCH = 1 << 30, /* bytes of all segments */
    MAX_CANDIDATES = 16,
    MAX_LIST = 1 << 20, /* bytes */
    MODULE_FIRST_PC = 20 * WORD,
    MODULE_TEXT = 22 * WORD,
};

static struct code from(struct code code, uint64_t offset)
{
    return code_from(code, code.address + offset);
}

uint64_t go_number(struct code code, uint64_t offset, size_t size)
{
    return read_unsigned(&(struct reader){.rest = from(code, offset)}, size);
}

static struct code loaded_from(const struct image *image, uint64_t address)
{
    return code_from(image_code_at(image, address), address);
}

/* lld leaves zeros where a position-independent program has pointers. Gives the other member of the
 * relocation that has this address, or else this value. */
static uint64_t find_relocation(const struct image *image, uint64_t address, uint64_t value)
{
    Elf64_Shdr section;
    if (!image_section(image, ".rela.dyn", &section) && !image_section(image, ".rela", &section))
        return 0;
    struct code list = image_file_part(image, section.sh_offset, section.sh_size);
    Elf64_Rela entry;
    for (size_t at = 0; at + sizeof entry <= list.size; at += sizeof entry) {
        memcpy(&entry, list.bytes + at, sizeof entry);
        if (entry.r_info == arch.relocations.relative &&
            (address ? entry.r_offset == address : (uint64_t)entry.r_addend == value))
            return address ? (uint64_t)entry.r_addend : entry.r_offset;
    }
    return 0;
}

uint64_t go_pointer(const struct image *image, uint64_t address)
{
    uint64_t value = go_number(loaded_from(image, address), 0, WORD);
    return value || !address ? value : find_relocation(image, address, 0);
}

static size_t field_size(const struct go_table *table)
{
    return table->format >= GO_1_18 ? sizeof(uint32_t) : WORD;
}

static uint64_t start_of(const struct go_table *table, uint64_t index)
{
    return table->text + go_number(table->index, 2 * index * field_size(table), field_size(table));
}

/* After the magic number: two zeros, the size of the least instruction, that of a pointer. */
static uint64_t sizes_in_header(void)
{
    return WORD << 24 | arch.instruction_unit << 16;
}

static enum go_format format_of(uint64_t first_word)
{
    static const uint32_t magics[] = {[GO_1_2] = 0xfffffffb,
                                      [GO_1_16] = 0xfffffffa,
                                      [GO_1_18] = 0xfffffff0,
                                      [GO_1_20] = 0xfffffff1};
    for (enum go_format format = GO_1_2; first_word >> 32 == sizes_in_header() && format <= GO_1_20;
         format++)
        if ((uint32_t)first_word == magics[format])
            return format;
    return GO_NONE;
}

static bool read_header(struct code all, struct go_table *table)
{
    *table =
        (struct go_table){format_of(go_number(all, 0, WORD)), .count = go_number(all, WORD, WORD)};
    if (!table->format || table->count > all.size / WORD)
        return false;
    if (table->format == GO_1_2) {
        table->records = table->names = table->values = table->files = all;
        table->index = from(all, 2 * sizeof(uint64_t));
        table->units = from(all, go_number(table->index, (2 * table->count + 1) * WORD, 4));
    } else {
        struct code *parts[] = {&table->names, &table->units, &table->files, &table->values,
                                &table->records};
        size_t first = table->format == GO_1_16 ? 3 : 4;
        for (size_t i = 0; i < ARRAY_LENGTH(parts); i++)
            *parts[i] = from(all, go_number(all, (first + i) * WORD, WORD));
        table->index = table->records;
    }
    return table->count && table->index.size >= (2 * table->count + 1) * field_size(table);
}

/* Calls `accept` at each aligned word that `matches`, until it agrees. */
struct scan {
    uint32_t segment_flags;
    uint64_t mask, value;
    bool (*accept)(const struct image *image, uint64_t address, struct go_table *table);
};

static bool scan_segments(const struct image *image, struct scan scan, struct go_table *table)
{
    Elf64_Phdr segment;
    uint64_t searched = 0, candidates = 0, word;
    for (size_t i = 0; image_segment(image, i, &segment); i++) {
        if (segment.p_type != PT_LOAD || !(segment.p_flags & scan.segment_flags))
            continue;
        struct code code = loaded_from(image, (segment.p_vaddr + WORD - 1) & -(uint64_t)WORD);
        for (size_t at = 0; at + WORD <= code.size && (searched += WORD) < MAX_SEARCH; at += WORD) {
            memcpy(&word, code.bytes + at, WORD);
            if ((word & scan.mask) == scan.value && ++candidates <= MAX_CANDIDATES &&
                scan.accept(image, code.address + at, table))
                return true;
        }
    }
    return false;
}

/* The runtime's moduledata begins with pointers to the table and to its names. */
static bool accept_module(const struct image *image, uint64_t address, struct go_table *table)
{
    if (!address || go_pointer(image, address + WORD) != table->names.address)
        return false;
    uint64_t text = go_pointer(image, address + MODULE_TEXT);
    if (!text || go_pointer(image, address + MODULE_FIRST_PC) != text + start_of(table, 0))
        return false;
    table->module = address;
    table->text = text;
    return true;
}

/* From Go 1.26 on only moduledata says where the code starts, which after cgo is not .text. */
static bool accept_table(const struct image *image, uint64_t address, struct go_table *table)
{
    struct go_function first;
    return read_header(loaded_from(image, address), table) &&
           (table->format < GO_1_18 ||
            scan_segments(image, (struct scan){PF_W, UINT64_MAX, address, accept_module}, table) ||
            accept_module(image, find_relocation(image, 0, address), table)) &&
           go_function(table, 0, &first) && image_bytes_at(image, first.start, 1);
}

void go_table_find(const struct image *image, struct go_table *table)
{
    Elf64_Shdr section;
    if ((image_section(image, ".gopclntab", &section) ||
         image_section(image, ".data.rel.ro.gopclntab", &section)) &&
        accept_table(image, section.sh_addr, table))
        return;
    /* An external linker merges the section with others. */
    bool is_go = image_note(image, "Go", BUILD_ID_NOTE).size ||
                 image_section(image, ".go.buildinfo", &section);
    struct scan headers = {PF_R, ~UINT64_C(0xf), sizes_in_header() << 32 | 0xfffffff0,
                           accept_table};
    if (!is_go || !scan_segments(image, headers, table))
        *table = (struct go_table){0};
}

bool go_function(const struct go_table *table, uint64_t index, struct go_function *function)
{
    size_t size = field_size(table);
    struct reader reader = {
        .rest = from(table->records, go_number(table->index, (2 * index + 1) * size, size))};
    *function = (struct go_function){start_of(table, index), .end = start_of(table, index + 1)};
    uint64_t start = table->text + read_unsigned(&reader, size);
    function->name = read_unsigned(&reader, 4);
    read_block(&reader, 8); /* the arguments' size, and where deferred calls are made */
    function->frame_sizes = read_unsigned(&reader, 4);
    function->files = read_unsigned(&reader, 4);
    function->lines = read_unsigned(&reader, 4);
    function->value_count = read_unsigned(&reader, 4);
    function->unit = table->format >= GO_1_16 ? read_unsigned(&reader, 4) : 0;
    read_block(&reader, table->format >= GO_1_20 ? 4 : 0); /* its first line */
    uint32_t last = read_unsigned(&reader, 4);
    function->flags = table->format >= GO_1_16 ? last >> 8 & 0xff : 0;
    /* Until Go 1.12 the count had the whole word, and since then its last byte. */
    function->data_count = last >> 24 || table->format > GO_1_2 ? last >> 24 : last & 0xff;
    function->rest = reader.rest;
    return index < table->count && !reader.failed && start == function->start &&
           start < function->end;
}

bool go_function_at(const struct go_table *table, uint64_t address, struct go_function *function)
{
    uint64_t low = 0, high = table->count;
    while (low < high) {
        uint64_t middle = (low + high) / 2;
        if (start_of(table, middle) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    /* A function's range has the padding after it, and with cgo can have C code. */
    return low && go_function(table, low - 1, function) && address < function->end &&
           go_value_at(table, function, function->frame_sizes, address) >= 0;
}

/* A list is pairs of steps: the value's, zigzag encoded, and the address's. 0 finds the first. */
static int32_t find_value(const struct go_table *table, const struct go_function *function,
                          uint32_t list, uint64_t address)
{
    struct reader reader = {.rest = from(table->values, list)};
    reader.rest.size = reader.rest.size < MAX_LIST ? reader.rest.size : MAX_LIST;
    uint32_t value = UINT32_MAX;
    uint64_t end = function->start;
    for (bool first = true; list; first = false) {
        uint32_t step = read_uleb128(&reader);
        end += (uint64_t)(uint32_t)read_uleb128(&reader) * arch.instruction_unit;
        if (reader.failed || (!step && !first))
            break;
        value += step & 1 ? ~(step >> 1) : step >> 1;
        if (address ? address < end : value <= INT32_MAX)
            return (int32_t)value;
    }
    return -1;
}

int32_t go_value_at(const struct go_table *table, const struct go_function *function, uint32_t list,
                    uint64_t address)
{
    return address && address >= function->start ? find_value(table, function, list, address) : -1;
}

int32_t go_first_value(const struct go_table *table, const struct go_function *function,
                       uint32_t list)
{
    return find_value(table, function, list, 0);
}

static struct code string_at(struct code strings, uint64_t offset)
{
    struct code text = from(strings, offset);
    size_t most = text.size < LIMIT_TEXT ? text.size : LIMIT_TEXT;
    text.size = most ? strnlen((const char *)text.bytes, most) : 0;
    return text;
}

struct code go_name(const struct go_table *table, uint32_t offset)
{
    return string_at(table->names, offset);
}

struct code go_file(const struct go_table *table, const struct go_function *function,
                    int32_t number)
{
    uint64_t slot = ((uint64_t)function->unit + (uint32_t)number) * sizeof(uint32_t);
    /* The first format's list begins with its length. */
    if (number < (table->format == GO_1_2) || slot >= table->units.size)
        return (struct code){0};
    return string_at(table->files, go_number(table->units, slot, sizeof(uint32_t)));
}
