#include "preload/locks/stacks.h"

#include "preload/locks/modules.h"
#include "preload/locks/registry.h"

#include <errno.h>
#include <sys/auxv.h>

#define LARGEST_WRAPPER 512 /* bytes of code */
#define LONGEST_STEP (1 << 20)
#define STEP_PROBES 16

/* Of `pc`, which no return address can be. */
enum {
    STEP_FREE,
    STEP_UNUSABLE, /* being filled in, or of code that is gone */
};

struct step steps[1 << STEP_BITS];

static uint32_t share(uintptr_t pc, const struct own_module *module, uint32_t callee)
{
    struct lock_table *table = this_process.table;
    uint32_t module_id = module ? module->id : 0;
    uint64_t address = module_id ? pc - module->bias : pc;
    struct set_key key = KEY(address, (uint64_t)callee << 32 | module_id);
    uint32_t id = set_find(SET(table->frames), key);
    if (id || !(id = set_take(SET(table->frames), key)))
        return id;
    *SET_ITEM(table->frames, id) = (struct table_frame){key, address, module_id, callee, 0};
    return set_publish(SET(table->frames), id, 0);
}

static unsigned depth_of(uint32_t frame)
{
    unsigned depth = 0;
    for (; frame && depth < LOCK_STACK_DEPTH; depth++)
        frame = SET_ITEM(this_process.table->frames, frame)->callee;
    return depth;
}

/* `slot` is a free one, or NULL. The result is `spare` if it cannot be kept. */
static __attribute__((noinline)) const struct step *learn(uintptr_t pc, uint32_t callee,
                                                          struct step *slot, struct step *spare)
{
    int saved = errno;
    const struct own_module *module = modules_find_code(pc - 1);
    errno = saved;
    bool unsure = !(module && module->initial) && LOAD(modules_unloading);
    uint32_t frame = module || !callee ? share(pc, module, callee) : 0;
    *spare = (struct step){STEP_UNUSABLE, .callee = callee, .frame = frame ? frame : callee,
                           .may_unload = module && !module->initial};
    spare->goes_on = frame && depth_of(frame) < LOCK_STACK_DEPTH && module && module->frame_index &&
                     !unsure &&
                     frame_rule_find(module->frame_index, pc, LARGEST_WRAPPER, &spare->rule);
    uintptr_t free = STEP_FREE;
    if (!slot || unsure || !EXCHANGE_IF(slot->pc, free, STEP_UNUSABLE))
        return spare;
    *slot = *spare;
    STORE(slot->pc, pc);
    return slot;
}

ALWAYS_INLINE const struct step *find_step(uintptr_t pc, uint32_t callee, struct step *spare)
{
    for (uint32_t i = 0; i < STEP_PROBES; i++) {
        struct step *step = &steps[(step_slot(pc, callee) + i) % (1 << STEP_BITS)];
        uintptr_t found = LOAD(step->pc);
        if (found == pc && step->callee == callee)
            return step;
        if (found == STEP_FREE)
            return learn(pc, callee, step, spare);
    }
    return learn(pc, callee, NULL, spare);
}

/* A function that the C library calls, as it does main, is no wrapper: later walks end there. */
static __attribute__((noinline)) const struct step *find_caller(const struct step *step,
                                                                uintptr_t pc, struct step *spare)
{
    struct step *kept = step != spare && !LOAD(step->likely) ? (struct step *)step : NULL;
    if (kept && modules_find(pc) && modules_find(pc) == modules_find((uintptr_t)getauxval)) {
        STORE(kept->goes_on, false);
        return NULL;
    }
    const struct step *next = find_step(pc, step->frame, spare);
    if (kept && next != spare)
        STORE(kept->likely, next);
    return next;
}

uint32_t stacks_walk(const struct step *step, uintptr_t first_pc, uintptr_t sp, uintptr_t fp)
{
    struct step spare;
    if (RARELY(!step))
        step = find_step(first_pc, 0, &spare);
    bool unloading = LOAD(modules_unloading);
    while (sp && step->goes_on && !(step->may_unload & unloading)) {
        uintptr_t cfa = sp + step->rule.cfa_offset;
        if (step->rule.from_fp) {
            cfa = fp + step->rule.cfa_offset;
            if (RARELY(fp - sp >= LONGEST_STEP || fp % 16))
                break;
        }
        uintptr_t pc = without_signature(*(const uintptr_t *)(cfa + step->rule.return_slot));
        if (step->rule.fp_slot)
            fp = *(const uintptr_t *)(cfa + step->rule.fp_slot);
        sp = cfa;
        const struct step *next = LOAD(step->likely);
        if (RARELY(!next || LOAD(next->pc) != pc) &&
            (pc <= STEP_UNUSABLE || !(next = find_caller(step, pc, &spare))))
            break;
        step = next;
    }
    return step->frame;
}

static void forget_module(uintptr_t start, uintptr_t end)
{
    for (struct step *step = steps; step < steps + (1 << STEP_BITS); step++)
        if (LOAD(step->pc) - start < end - start)
            STORE(step->pc, STEP_UNUSABLE);
    registry_end_range(start, end);
}

void stacks_begin_unloading(void)
{
    __atomic_add_fetch(&modules_unloading, 1, __ATOMIC_SEQ_CST);
}

void stacks_end_unloading(void)
{
    int saved = errno;
    modules_check(forget_module);
    __atomic_sub_fetch(&modules_unloading, 1, __ATOMIC_SEQ_CST);
    errno = saved;
}
