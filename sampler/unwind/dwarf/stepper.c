#include "sampler/unwind/dwarf/stepper.h"

#include "sampler/unwind/dwarf/frame_table.h"

#include <libunwind-ptrace.h>
#include <string.h>

/* Exported by every libunwind, for its own ptrace library, but declared in no header. */
#define search_unwind_table UNW_OBJ(dwarf_search_unwind_table)
int search_unwind_table(unw_addr_space_t space, unw_word_t ip, unw_dyn_info_t *table,
                        unw_proc_info_t *info, int need_unwind_info, void *argument);

struct stepper {
    unw_addr_space_t space;
    struct frame_table table;
    const struct registers *registers;
    struct memory memory;
    enum step failure;
};

static int find_proc_info(unw_addr_space_t space, unw_word_t ip, unw_proc_info_t *info,
                          int need_unwind_info, void *argument)
{
    unw_dyn_info_t table = {
        .start_ip = 0,
        .end_ip = UINT64_MAX,
        .format = UNW_INFO_FORMAT_REMOTE_TABLE,
        .u.rti = {.segbase = FRAME_TABLE_ADDRESS,
                  .table_len = 1,
                  .table_data = FRAME_TABLE_ADDRESS},
    };
    int result = search_unwind_table(space, ip, &table, info, need_unwind_info, argument);
    /* UNW_ENOINFO would set libunwind guessing at frame pointers. */
    return result == -UNW_ENOINFO ? -UNW_EINVAL : result;
}

static int get_dyn_info_list_addr(unw_addr_space_t space, unw_word_t *address, void *argument)
{
    (void)space, (void)address, (void)argument;
    return -UNW_ENOINFO;
}

static int access_mem(unw_addr_space_t space, unw_word_t address, unw_word_t *word, int write,
                      void *argument)
{
    (void)space;
    struct stepper *stepper = argument;
    uint64_t offset = address - FRAME_TABLE_ADDRESS;
    if (write)
        return -UNW_EINVAL;
    if (offset <= stepper->table.contents.bytes.count - sizeof *word) {
        memcpy(word, stepper->table.contents.bytes.items + offset, sizeof *word);
    } else if (address - stepper->table.pc + sizeof *word <= 2 * sizeof *word) {
        *word = 0; /* on aarch64 it looks for a signal trampoline at the PC, which is made up */
    } else if (!stepper->memory.read(stepper->memory.context, address, word)) {
        stepper->failure = STEP_NO_MEMORY;
        return -UNW_EINVAL;
    }
    return 0;
}

static int access_reg(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value, int write,
                      void *argument)
{
    (void)space;
    struct stepper *stepper = argument;
    if (write || !registers_has(stepper->registers, number)) {
        stepper->failure = STEP_NO_REGISTER;
        return -UNW_EBADREG;
    }
    *value =
        (unsigned)number == REGISTER_PC ? stepper->table.pc : stepper->registers->value[number];
    return 0;
}

struct stepper *stepper_create(void)
{
    /* A newer library than we were built for copies more members. */
    struct {
        unw_accessors_t known;
        void *newer[8];
    } padded = {.known = _UPT_accessors};
    unw_accessors_t *accessors = &padded.known;
    accessors->find_proc_info = find_proc_info;
    accessors->get_dyn_info_list_addr = get_dyn_info_list_addr;
    accessors->access_mem = access_mem;
    accessors->access_reg = access_reg;
    /* These would call ptrace, and a step needs none of them. */
    accessors->access_fpreg = NULL;
    accessors->resume = NULL;
    accessors->get_proc_name = NULL;
    struct stepper *stepper = NEW(struct stepper);
    stepper->space = unw_create_addr_space(accessors, 0);
    if (!stepper->space)
        memory_exhausted();
    unw_set_caching_policy(stepper->space, UNW_CACHE_NONE);
    return stepper;
}

void stepper_destroy(struct stepper *stepper)
{
    if (!stepper)
        return;
    unw_destroy_addr_space(stepper->space);
    frame_table_deinit(&stepper->table);
    free(stepper);
}

bool stepper_load(struct stepper *stepper, const struct fde *fde, uint64_t address)
{
    /* libunwind is built for one processor. */
    return arch_selected == arch_host() && frame_table_load(&stepper->table, fde, address);
}

/* libunwind 1.6 takes the CFA for the caller's SP even where longjmp has a rule for that. */
static bool apply_sp_rule(struct stepper *stepper, unw_cursor_t *cursor, uint64_t *sp)
{
    unw_save_loc_t saved;
    if (unw_get_save_loc(cursor, REGISTER_SP, &saved) < 0)
        return true;
    if (saved.type == UNW_SLT_REG && (unsigned)saved.u.regnum != REGISTER_SP)
        return access_reg(stepper->space, saved.u.regnum, sp, false, stepper) == 0;
    if (saved.type == UNW_SLT_MEMORY && saved.u.addr != *sp)
        return access_mem(stepper->space, saved.u.addr, sp, false, stepper) == 0;
    return true;
}

enum step stepper_step(struct stepper *stepper, const struct registers *callee,
                       struct memory memory, struct registers *caller)
{
    stepper->registers = callee;
    stepper->memory = memory;
    stepper->failure = STEP_FAILED;
    unw_cursor_t cursor;
    int result = unw_init_remote(&cursor, stepper->space, stepper);
    if (result < 0 || (result = unw_step(&cursor)) < 0)
        return stepper->failure;
    if (result == 0)
        return STEP_ROOT;
    *caller = (struct registers){0};
    for (unsigned number = 0; number < arch.register_count; number++) {
        unw_word_t value;
        if (unw_get_reg(&cursor, number == REGISTER_PC ? UNW_REG_IP : number, &value) == 0)
            registers_set(caller, number, value);
    }
    return apply_sp_rule(stepper, &cursor, &caller->value[REGISTER_SP]) ? STEP_DONE
                                                                        : stepper->failure;
}
