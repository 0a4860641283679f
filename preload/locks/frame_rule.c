#include "preload/locks/frame_rule.h"

#include <dwarf.h>
#include <string.h>

/* As DWARF numbers them. */
#if defined(__x86_64__)
enum {
    COLUMN_FP = 6,
    COLUMN_SP = 7,
    COLUMN_RETURN = 16
};
#elif defined(__aarch64__)
enum {
    COLUMN_FP = 29,
    COLUMN_SP = 31,
    COLUMN_RETURN = 30
};
#else
#error "give the DWARF numbers of this processor's frame pointer, stack pointer and return address"
#endif

#define RELATIVE_32 (DW_EH_PE_pcrel | DW_EH_PE_sdata4)
#define REMEMBERED 4
#define LARGEST_FRAME (1 << 20)

struct row {
    uint64_t base;
    int64_t offset, return_slot, fp_slot;
};

struct machine {
    const uint8_t *at, *end;
    uintptr_t location, goal;
    uint64_t code_factor;
    int64_t data_factor;
    struct row row, remembered[REMEMBERED];
    unsigned depth;
};

static uint64_t take_bytes(struct machine *machine, size_t size)
{
    uint64_t value = 0;
    if (machine->at + size <= machine->end)
        memcpy(&value, machine->at, size);
    machine->at += size;
    return value;
}

static int64_t take_leb(struct machine *machine, bool is_signed)
{
    uint64_t value = 0, byte = 0x80;
    unsigned shift = 0;
    for (; byte & 0x80 && shift < 57; shift += 7) {
        byte = take_bytes(machine, 1);
        value |= (byte & 0x7f) << shift;
    }
    return (int64_t)(is_signed && byte & 0x40 ? value | UINT64_MAX << shift : value);
}

static bool is_followed(uint64_t column)
{
    return column == COLUMN_FP || column == COLUMN_SP || column == COLUMN_RETURN;
}

/* A slot of 0 means that the register is not saved. */
static bool set_slot(struct machine *machine, uint64_t column, int64_t factored)
{
    if (column == COLUMN_FP)
        machine->row.fp_slot = factored * machine->data_factor;
    else if (column == COLUMN_RETURN)
        machine->row.return_slot = factored * machine->data_factor;
    return column != COLUMN_SP;
}

static bool advance(struct machine *machine, uint64_t delta)
{
    machine->location += delta * machine->code_factor;
    return true;
}

static bool step(struct machine *machine)
{
    uint64_t code = take_bytes(machine, 1), operand = code & 0x3f;
    switch (code & 0xc0 ? code & 0xc0 : code) {
    case DW_CFA_advance_loc:
        return advance(machine, operand);
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        return advance(machine, take_bytes(machine, 1U << (code - DW_CFA_advance_loc1)));
    case DW_CFA_offset:
        return set_slot(machine, operand, take_leb(machine, false));
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        operand = take_leb(machine, false);
        return set_slot(machine, operand, take_leb(machine, code == DW_CFA_offset_extended_sf));
    case DW_CFA_restore:
        return set_slot(machine, operand, 0);
    case DW_CFA_restore_extended:
    case DW_CFA_undefined:
        return !is_followed(take_leb(machine, false));
    case DW_CFA_remember_state:
        machine->remembered[machine->depth % REMEMBERED] = machine->row;
        return machine->depth++ < REMEMBERED;
    case DW_CFA_restore_state:
        machine->row = machine->remembered[--machine->depth % REMEMBERED];
        return machine->depth < REMEMBERED;
    case DW_CFA_def_cfa:
        machine->row.base = take_leb(machine, false);
        machine->row.offset = take_leb(machine, false);
        return true;
    case DW_CFA_def_cfa_register:
        machine->row.base = take_leb(machine, false);
        return true;
    case DW_CFA_def_cfa_offset:
        machine->row.offset = take_leb(machine, false);
        return true;
    case DW_CFA_GNU_args_size:
        take_leb(machine, false);
        return true;
    case DW_CFA_nop:
    case DW_CFA_GNU_window_save: /* on aarch64: the return address is signed from here on */
        return true;
    default:
        return false;
    }
}

static bool run(struct machine *machine)
{
    while (machine->at < machine->end && machine->location <= machine->goal)
        if (!step(machine))
            return false;
    return true;
}

static void enter_record(struct machine *machine, const uint8_t *record)
{
    uint32_t length;
    memcpy(&length, record, sizeof length);
    machine->at = record + sizeof length;
    machine->end = machine->at + (length == UINT32_MAX ? 0 : length);
}

/* Takes only a CIE whose FDEs have relative 32-bit addresses, and are no signal frames. */
static bool run_cie(struct machine *machine, const uint8_t *cie)
{
    enter_record(machine, cie);
    if (take_bytes(machine, 4) != 0 || take_bytes(machine, 1) != 1)
        return false;
    const char *augmentation = (const char *)machine->at;
    if (strcmp(augmentation, "zR") != 0 && strcmp(augmentation, "zPLR") != 0)
        return false;
    machine->at += strlen(augmentation) + 1;
    machine->code_factor = take_leb(machine, false);
    machine->data_factor = take_leb(machine, true);
    if (take_bytes(machine, 1) != COLUMN_RETURN)
        return false;
    int64_t size = take_leb(machine, false);
    machine->at += size - 1;
    return take_bytes(machine, 1) == RELATIVE_32 && run(machine);
}

static const uint8_t *find_fde(const uint8_t *index, uintptr_t address)
{
    static const uint8_t usual[] = {1, RELATIVE_32, DW_EH_PE_udata4,
                                    DW_EH_PE_datarel | DW_EH_PE_sdata4};
    if (memcmp(index, usual, sizeof usual) != 0)
        return NULL;
    const int32_t(*entries)[2] = (const void *)(index + 12);
    uint32_t low = 0;
    for (uint32_t high = *(const uint32_t *)(index + 8); low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if ((uintptr_t)(index + entries[middle][0]) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? index + entries[low - 1][1] : NULL;
}

static bool is_in_frame(int64_t slot, const struct row *row)
{
    return slot < 0 && slot > INT16_MIN && (row->base == COLUMN_FP || -slot <= row->offset);
}

bool frame_rule_find(const uint8_t *index, uintptr_t return_address, uintptr_t largest,
                     struct frame_rule *rule)
{
    struct machine machine = {.goal = return_address - 1};
    const uint8_t *fde = find_fde(index, machine.goal);
    if (!fde)
        return false;
    enter_record(&machine, fde);
    const uint8_t *field = machine.at;
    uint64_t to_cie = take_bytes(&machine, 4);
    uintptr_t start = (uintptr_t)field + 4 + (int32_t)take_bytes(&machine, 4);
    uint64_t size = take_bytes(&machine, 4);
    int64_t augmentation_size = take_leb(&machine, false);
    const uint8_t *instructions = machine.at + augmentation_size, *end = machine.end;
    /* A return address at the very end is more likely the start of a fibre's trampoline. */
    if (!to_cie || size > largest || return_address - start >= size ||
        !run_cie(&machine, field - to_cie))
        return false;
    machine.at = instructions;
    machine.end = end;
    machine.location = start;
    const struct row *row = &machine.row;
    if (!run(&machine) || (row->base != COLUMN_SP && row->base != COLUMN_FP) || row->offset <= 0 ||
        row->offset > LARGEST_FRAME || !is_in_frame(row->return_slot, row) ||
        (row->fp_slot && !is_in_frame(row->fp_slot, row)))
        return false;
    /* A compiler keeps the stack aligned at a call. Code that does not may have wrong tables. */
    *rule =
        (struct frame_rule){row->offset, row->return_slot, row->fp_slot, row->base == COLUMN_FP};
    return row->offset % 16 == 0;
}
