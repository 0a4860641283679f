#include "sampler/capture/copy.h"

#include "sampler/proc/files.h"

#define MARGIN 256 /* copied beyond what the last walk read */

const uint8_t *copy_find(const struct stack_copy *copy, uint64_t address, size_t size)
{
    for (size_t i = 0; i < copy->count; i++) {
        const struct stack_piece *piece = &copy->pieces[i];
        if (address >= piece->address && piece->size >= size &&
            address - piece->address <= piece->size - size)
            return piece->bytes + (address - piece->address);
    }
    return NULL;
}

static bool add_piece(pid_t tid, uint64_t address, size_t size, uint8_t *scratch,
                      struct stack_copy *copy)
{
    uint8_t *bytes = scratch + copy->size;
    size = proc_read_memory(tid, address, bytes, size);
    if (size)
        copy->pieces[copy->count++] = (struct stack_piece){address, size, bytes};
    copy->size += size;
    return size;
}

void copy_stack(const struct copy_plan *plan, pid_t tid, uint64_t sp, uint8_t *scratch,
                struct stack_copy *copy)
{
    copy->count = copy->size = 0;
    uint64_t top = plan->top, low = sp - arch.red_zone;
    bool root_in_reach = top > sp && top - low <= COPY_FIRST_SIZE;
    size_t size = root_in_reach ? top - low : top ? 2 * COPY_WINDOW_SIZE : COPY_FIRST_SIZE;
    /* The red zone can lie on a page that the stack has not grown into yet. */
    if (!add_piece(tid, low, size, scratch, copy))
        add_piece(tid, sp, size - arch.red_zone, scratch, copy);
    bool whole = root_in_reach && copy->size + MARGIN + arch.red_zone >= size;
    for (size_t i = 0; i < COPY_WINDOWS && !whole; i++) {
        uint64_t window = plan->windows[i];
        if (window && !copy_find(copy, window, COPY_WINDOW_SIZE))
            add_piece(tid, window, COPY_WINDOW_SIZE, scratch, copy);
    }
}

void copy_rehearse(const struct copy_plan *plan, pid_t tid, uint8_t *scratch)
{
    uint64_t top = plan->top;
    if (top)
        proc_read_memory(tid, top - arch_page_size(), scratch, arch_page_size());
}

bool copy_plan_learn(struct copy_plan *plan, const struct walk *walk, const struct stack_copy *copy)
{
    uint64_t top = plan->top;
    if (walk->end != STACK_COPY_SHORT) {
        /* A cut walk says how much is needed at least, and only a whole one how little will do. */
        uint64_t wanted = walk->reach + (walk->end == STACK_ROOT ? MARGIN : COPY_WINDOW_SIZE);
        if (walk->reach && (walk->end == STACK_ROOT || walk->reach + MARGIN > top))
            plan->top = wanted;
        return false;
    }
    if (!copy->count)
        return false;
    /* The copy ended at what seemed to be the root, and was not. */
    bool stopped_at_top = top && copy->pieces[0].address + copy->pieces[0].size == top;
    if (stopped_at_top)
        plan->top = 0;
    uint64_t window = walk->reach & ~(uint64_t)(arch_page_size() - 1);
    for (size_t i = 0; i < COPY_WINDOWS; i++)
        if (plan->windows[i] == window)
            return stopped_at_top;
    plan->windows[plan->next_window++ % COPY_WINDOWS] = window;
    return true;
}
