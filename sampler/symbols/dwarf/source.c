#include "sampler/symbols/dwarf/source.h"

#include "base/table.h"
#include "sampler/symbols/dwarf/dies.h"
#include "sampler/symbols/elf/ranges.h"

#include <string.h>

/* Where linkers put the DWARF of code that they have discarded: at 0, or 1 in a range list. */
#define DISCARDED 1
/* Any number of entries can share one long range list, so the file's size bounds neither. */
#define RANGES_PER_IMAGE (8 << 20)
#define RANGES_PER_LOOKUP (1 << 20)

struct unit {
    long *budget;
    struct ranges functions; /* to DIE offsets */
    /* libdw merges a unit's line sequences, so below this those of discarded code are mixed in. */
    uint64_t discarded_end;
};

struct source {
    Dwarf *dwarf;
    struct ranges unit_ranges; /* to DIE offsets */
    bool all_units_listed;
    long budget;        /* of ranges to index */
    struct table units; /* DIE offset -> struct unit */
    struct table names; /* address of a DIE -> char *, its function's name */
};

/* Returns the end of the entry's discarded code, if any. */
static uint64_t add_ranges(struct ranges *ranges, Dwarf_Die *die, long *budget)
{
    Dwarf_Addr base, start, end, discarded_end = 0;
    for (ptrdiff_t next = 0;
         *budget > 0 && (next = dwarf_ranges(die, next, &base, &start, &end)) > 0; --*budget) {
        if (start > DISCARDED)
            ranges_add(ranges, start, end, dwarf_dieoffset(die));
        else if (end > discarded_end)
            discarded_end = end;
    }
    return discarded_end;
}

struct source *source_create(Dwarf *dwarf)
{
    struct source *source = NEW(struct source);
    source->dwarf = dwarf;
    source->budget = RANGES_PER_IMAGE;
    Dwarf_Aranges *aranges;
    size_t count;
    if (dwarf_getaranges(dwarf, &aranges, &count))
        return source;
    for (size_t i = 0; i < count; i++) {
        Dwarf_Addr start;
        Dwarf_Word size;
        Dwarf_Off unit;
        if (!dwarf_getarangeinfo(dwarf_onearange(aranges, i), &start, &size, &unit) &&
            start > DISCARDED)
            ranges_add(&source->unit_ranges, start, start + size, unit);
    }
    return source;
}

void source_destroy(struct source *source)
{
    if (!source)
        return;
    TABLE_FOR_EACH (struct unit, unit, &source->units)
        ranges_deinit(&unit->functions);
    TABLE_FOR_EACH (void, name, &source->names)
        free(*(char **)name);
    table_deinit(&source->units);
    table_deinit(&source->names);
    ranges_deinit(&source->unit_ranges);
    free(source);
}

static bool find_unit(struct source *source, uint64_t address, Dwarf_Die *unit)
{
    const struct range *range = ranges_find(&source->unit_ranges, address);
    if (!range && !source->all_units_listed) { /* clang's units are not in .debug_aranges */
        source->all_units_listed = true;
        for (Dwarf_Off offset = 0; die_next_unit(source->dwarf, &offset, unit);)
            add_ranges(&source->unit_ranges, unit, &source->budget);
        range = ranges_find(&source->unit_ranges, address);
    }
    /* Every unit that used an inline function can claim the one copy, which is the first's. */
    for (const struct range *other = range; other && other->start == range->start;
         other = ranges_find_next(&source->unit_ranges, address, other))
        range = other;
    return range && dwarf_offdie(source->dwarf, range->value, unit);
}

static void add_function(Dwarf_Die *die, void *context)
{
    struct unit *unit = context;
    uint64_t discarded_end = add_ranges(&unit->functions, die, unit->budget);
    if (discarded_end > unit->discarded_end)
        unit->discarded_end = discarded_end;
}

static struct unit *index_unit(struct source *source, Dwarf_Die *root)
{
    Dwarf_Off offset = dwarf_dieoffset(root);
    bool added;
    struct unit *unit = table_get(&source->units, &offset, sizeof offset, sizeof *unit, &added);
    unit->budget = &source->budget;
    if (added)
        die_walk(root, DW_TAG_subprogram, add_function, unit);
    return unit;
}

static char *function_name(struct source *source, Dwarf_Die *die)
{
    Dwarf_Die origin;
    if (die_follow(die, DW_AT_abstract_origin, &origin))
        die = &origin;
    bool added;
    char **name = table_get(&source->names, &die->addr, sizeof die->addr, sizeof *name, &added);
    if (added)
        *name = die_function_name(die);
    return xstrdup(*name);
}

static void set_place(struct source_frame *frame, Dwarf_Die *unit, const char *file, uint64_t line)
{
    if (!file || !strcmp(file, "???")) /* libdw's name for "no file" */
        return;
    Dwarf_Attribute attribute;
    const char *directory = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
    bool join = file[0] != '/' && directory && directory[0] == '/';
    frame->file = join ? xasprintf("%s/%s", directory, file) : xstrdup(file);
    frame->line = line <= INT32_MAX ? line : 0;
}

static void set_call_place(struct source_frame *caller, Dwarf_Die *unit, Dwarf_Die *call)
{
    Dwarf_Files *files;
    Dwarf_Word file, line;
    if (die_number(call, DW_AT_call_file, &file) && die_number(call, DW_AT_call_line, &line) &&
        !dwarf_getsrcfiles(unit, &files, NULL))
        set_place(caller, unit, dwarf_filesrc(files, file, NULL, NULL), line);
}

static void set_instruction_place(struct source_frame *frame, Dwarf_Die *unit, uint64_t address)
{
    Dwarf_Line *row = dwarf_getsrc_die(unit, address);
    int line;
    if (row && !dwarf_lineno(row, &line))
        set_place(frame, unit, dwarf_linesrc(row, NULL, NULL), line);
}

static bool holds(Dwarf_Die *die, uint64_t address, long *budget)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t next = 0;
         --*budget > 0 && (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
        if (address >= start && address < end)
            return true;
    return false;
}

/* Replaces `scope` with the block or inlined call within it that holds the address. */
static bool enter_scope(Dwarf_Die *scope, uint64_t address, long *budget)
{
    DIE_FOR_EACH_CHILD (child, scope) {
        int tag = dwarf_tag(child);
        if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block ||
             tag == DW_TAG_try_block || tag == DW_TAG_catch_block) &&
            holds(child, address, budget)) {
            *scope = *child;
            return true;
        }
    }
    return false;
}

void source_find(struct source *source, uint64_t address, bool name_outermost,
                 source_frames *frames)
{
    Dwarf_Die root, scope;
    if (!find_unit(source, address, &root))
        return;
    struct unit *unit = index_unit(source, &root);
    const struct range *function = ranges_find(&unit->functions, address);
    struct source_frame frame = {0};
    long budget = RANGES_PER_LOOKUP;
    if (function && dwarf_offdie(source->dwarf, function->value, &scope)) {
        frame.function = name_outermost ? function_name(source, &scope) : NULL;
        for (int depth = 0; depth < DIE_DEPTH_LIMIT && enter_scope(&scope, address, &budget);
             depth++) {
            if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine)
                continue;
            set_call_place(&frame, &root, &scope);
            VECTOR_PUSH(frames, frame);
            frame = (struct source_frame){.function = function_name(source, &scope)};
        }
    }
    if (address >= unit->discarded_end)
        set_instruction_place(&frame, &root, address);
    VECTOR_PUSH(frames, frame);
}

void source_frames_deinit(source_frames *frames)
{
    VECTOR_FOR_EACH (frame, frames) {
        free(frame->function);
        free(frame->file);
    }
    VECTOR_DEINIT(frames);
}
