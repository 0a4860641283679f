#include "sampler/unwind/dwarf/row.h"

#include "sampler/unwind/dwarf/frame_table.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <string.h>

/* A register, or REGISTER_SCRATCH, plus an offset. */
struct sum {
    uint64_t base, offset;
};

static bool add_recovery(struct row *row, unsigned target, struct sum sum, bool load)
{
    struct recovery recovery = {target, sum.base, load, (int32_t)sum.offset};
    bool resumes = target == REGISTER_PC && !load;
    if (sum.base > REGISTER_SCRATCH || (sum.base == REGISTER_PC && !resumes) ||
        recovery.offset != (int64_t)sum.offset)
        return false;
    row->recoveries[row->count++] = recovery;
    return true;
}

static bool adds_constant(const Dwarf_Op *operations, size_t count)
{
    return count >= 2 && operations[0].atom >= DW_OP_const1u &&
           operations[0].atom <= DW_OP_consts &&
           (operations[1].atom == DW_OP_plus || operations[1].atom == DW_OP_minus);
}

/* Applies operations for as long as the result stays a sum, and returns how many that was. */
static size_t evaluate(const Dwarf_Op *operations, size_t count, struct sum *sum)
{
    for (size_t i = 0; i < count; i++) {
        const Dwarf_Op *operation = &operations[i];
        if (operation->atom >= DW_OP_breg0 && operation->atom <= DW_OP_breg31)
            *sum = (struct sum){operation->atom - DW_OP_breg0, operation->number};
        else if (operation->atom == DW_OP_bregx)
            *sum = (struct sum){operation->number, operation->number2};
        else if (operation->atom == DW_OP_plus_uconst)
            sum->offset += operation->number;
        else if (adds_constant(operation, count - i))
            sum->offset +=
                operations[++i].atom == DW_OP_plus ? operation->number : -operation->number;
        else if (operation->atom != DW_OP_call_frame_cfa) /* which `sum` is to begin with */
            return i;
    }
    return count;
}

/* The CFA can be loaded from the stack, as where gcc has realigned it. */
static bool read_cfa(Dwarf_Frame *frame, struct row *row, struct sum *cfa)
{
    Dwarf_Op *operations;
    size_t count;
    *cfa = (struct sum){.base = UINT64_MAX};
    if (dwarf_frame_cfa(frame, &operations, &count))
        return false;
    size_t done = evaluate(operations, count, cfa);
    if (done < count && operations[done].atom == DW_OP_deref) {
        if (!add_recovery(row, REGISTER_SCRATCH, *cfa, true))
            return false;
        *cfa = (struct sum){.base = REGISTER_SCRATCH};
        done += 1 + evaluate(operations + done + 1, count - done - 1, cfa);
    }
    return done == count;
}

/* A register that is undefined gets no recovery. */
static bool read_register(Dwarf_Frame *frame, unsigned target, struct sum cfa, struct row *row)
{
    unsigned column = target == REGISTER_PC ? arch.return_column : target;
    Dwarf_Op room[3], *operations;
    size_t count;
    if (dwarf_frame_register(frame, (int)column, room, &operations, &count))
        return false;
    if (!count && target == REGISTER_SP)
        return add_recovery(row, target, cfa, false);
    if (!count && !operations && target == REGISTER_PC) /* still in the link register */
        return column != REGISTER_PC &&
               add_recovery(row, target, (struct sum){.base = column}, false);
    if (!count) {
        row->unchanged |= operations ? 0 : REGISTER_BIT(target);
        return true;
    }
    if (count == 1 && operations->atom == DW_OP_regx)
        return add_recovery(row, target, (struct sum){.base = operations->number}, false);
    bool is_value = operations[count - 1].atom == DW_OP_stack_value;
    struct sum sum = cfa;
    return evaluate(operations, count, &sum) == count - is_value &&
           add_recovery(row, target, sum, !is_value);
}

static bool is_root(Dwarf_Frame *frame)
{
    Dwarf_Op room[3], *operations;
    size_t count;
    return !dwarf_frame_register(frame, (int)arch.return_column, room, &operations, &count) &&
           !count && operations;
}

static enum row_kind read_frame(Dwarf_Frame *frame, struct row *row)
{
    struct sum cfa;
    if (is_root(frame))
        return ROW_ROOT;
    bool simple = read_cfa(frame, row, &cfa);
    for (unsigned number = 0; simple && number < arch.register_count; number++)
        simple = read_register(frame, number, cfa, row);
    return simple ? ROW_SIMPLE : ROW_COMPLEX;
}

/* libdw takes call frame information only from an ELF file. This one has nothing else. */
struct wrapper {
    Elf64_Ehdr header;
    Elf64_Shdr sections[3];
    char names[16];
    uint8_t eh_frame[];
};

static struct wrapper *wrap(const uint8_t *eh_frame, size_t size)
{
    struct wrapper *wrapper = xmalloc(sizeof *wrapper + size);
    *wrapper = (struct wrapper){.header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3,
                                                       ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                                           .e_type = ET_DYN,
                                           .e_machine = arch.elf_machine,
                                           .e_version = EV_CURRENT,
                                           .e_ehsize = sizeof(Elf64_Ehdr),
                                           .e_shoff = offsetof(struct wrapper, sections),
                                           .e_shentsize = sizeof(Elf64_Shdr),
                                           .e_shnum = ARRAY_LENGTH(wrapper->sections),
                                           .e_shstrndx = 1},
                                .sections[1] = {.sh_type = SHT_STRTAB,
                                                .sh_offset = offsetof(struct wrapper, names),
                                                .sh_size = sizeof wrapper->names},
                                .sections[2] = {.sh_name = 1,
                                                .sh_type = SHT_PROGBITS,
                                                .sh_offset = offsetof(struct wrapper, eh_frame),
                                                .sh_size = size},
                                .names = "\0.eh_frame"};
    memcpy(wrapper->eh_frame, eh_frame, size);
    return wrapper;
}

static enum row_kind read_table(const struct frame_table *table, struct row *row)
{
    size_t size = table->contents.bytes.count - FRAME_TABLE_INDEX_SIZE;
    AUTO_FREE struct wrapper *wrapper =
        wrap(table->contents.bytes.items + FRAME_TABLE_INDEX_SIZE, size);
    elf_version(EV_CURRENT);
    Elf *elf = elf_memory((char *)wrapper, sizeof *wrapper + size);
    Dwarf_CFI *cfi = elf ? dwarf_getcfi_elf(elf) : NULL;
    AUTO_FREE Dwarf_Frame *frame = NULL;
    /* libunwind accepts some instructions that libdw refuses. */
    enum row_kind kind =
        dwarf_cfi_addrframe(cfi, table->pc, &frame) ? ROW_COMPLEX : read_frame(frame, row);
    dwarf_cfi_end(cfi);
    elf_end(elf);
    return kind;
}

enum row_kind row_read(const struct fde *fde, uint64_t address, struct row *row)
{
    struct frame_table table = {0};
    *row = (struct row){0};
    enum row_kind kind =
        frame_table_load(&table, fde, address) ? read_table(&table, row) : ROW_INVALID;
    frame_table_deinit(&table);
    return kind;
}
