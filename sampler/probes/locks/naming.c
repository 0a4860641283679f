#include "sampler/probes/locks/naming.h"

#include "base/text.h"
#include "sampler/probes/locks/lock_word.h"

#include <linux/futex.h>
#include <string.h>

#define MOST_VARIABLES 20000 /* past this, a static lock is known by its module and address */
#define LIBRARY_FRAMES 6     /* of the C library's, above a futex call, inline ones included */

void lock_names_deinit(struct lock_names *names)
{
    table_deinit(&names->homes);
    table_deinit(&names->strings);
}

static bool is_under(const struct stack *stack, const char *function)
{
    for (uint32_t i = 0; stack && i < stack->depth && i < LIBRARY_FRAMES; i++) {
        const struct frame *frame = stack->frames[i];
        if (strstr(frame->function, function) || (frame->callee && strstr(frame->callee, function)))
            return true;
        if (frame->module != stack->frames[0]->module)
            break;
    }
    return false;
}

/* musl's functions have the same names, and its locks another layout. */
static bool is_glibc(const struct module *module)
{
    return module &&
           (!strcmp(module->name, "libc.so.6") || text_starts_with(module->name, "libc-2.") ||
            text_starts_with(module->name, "libpthread"));
}

/* Bytes that fit one kind of lock can be another's. */
static void correct_form(struct sample *sample)
{
    struct lock_state *state = &sample->lock.state;
    const char *leaf = sample->stack->frames[0]->function;
    bool in_rwlock = is_under(sample->stack, "pthread_rwlock_");
    bool plain_wait = (sample->arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT;
    /* glibc makes its own futex calls, so this is another's lock that happens to look like its. */
    if (state->form == LOCK_MUTEX && !strcmp(leaf, "syscall"))
        *state = (struct lock_state){.form = LOCK_WORD, .word = state->word};
    /* musl counts an rwlock's readers in its word. */
    if (state->form == LOCK_MUTEX && in_rwlock && sample->arguments[2] & FUTEX_WAITERS)
        *state = (struct lock_state){.form = LOCK_WORD, .word = state->word};
    /* Before 2.25 conditions and rwlocks were waited for on counters, which pass through 2. */
    if (strstr(leaf, "pthread_cond_") || (state->form == LOCK_MUTEX && in_rwlock) ||
        (state->form == LOCK_RWLOCK && plain_wait && !in_rwlock))
        *state = (struct lock_state){0};
}

static uint64_t start_of_lock(const struct stack *stack, uint64_t futex)
{
    if (is_under(stack, "pthread_rwlock_")) /* an old one begins with a lock of its own */
        return is_glibc(stack->frames[0]->module) && !strstr(stack->frames[0]->function, "lll_")
                   ? lock_word_rwlock_start(futex)
                   : futex;
    /* A condition has two futexes, side by side, and musl's mutex has its type before its one. */
    return is_under(stack, "pthread_cond_") || is_under(stack, "pthread_mutex_")
               ? futex & ~UINT64_C(7)
               : futex;
}

/* What the call and the bytes left open, the stack can settle. */
static void correct_by_stack(struct sample *sample)
{
    struct lock_use *use = &sample->lock;
    if (!sample->stack || !sample->syscall || strcmp(sample->syscall, "futex") != 0)
        return;
    bool was_read = use->state.form != LOCK_OPAQUE;
    correct_form(sample);
    if (use->state.form != LOCK_OPAQUE)
        return;
    uint64_t start = start_of_lock(sample->stack, was_read ? sample->arguments[0] : use->address);
    if (use->offset)
        use->offset -= use->address - start;
    use->address = start;
}

static struct lock_home *get_home(struct lock_names *names, const struct lock_site *site,
                                  uint64_t variable, bool *added)
{
    uint64_t key[] = {site->kind, (uintptr_t)site->image, (uintptr_t)site->path,
                      (uintptr_t)site->object, variable};
    size_t count = table_count(&names->homes);
    if (variable && count >= MOST_VARIABLES && !table_find(&names->homes, key, sizeof key))
        return get_home(names, site, 0, added);
    struct lock_home *home = table_get(&names->homes, key, sizeof key, sizeof *home, added);
    if (*added) {
        AUTO_FREE char *module = site->image ? text_clean(text_base_name(site->image->path)) : NULL;
        *home = (struct lock_home){
            .id = (uint32_t)count,
            .kind = site->kind,
            .name = module ? table_intern(&names->strings, module) : site->path,
            .object = site->object,
        };
    }
    *added &= variable != 0;
    return home;
}

void lock_names_apply(struct lock_names *names, struct symbolizer *symbolizer,
                      const struct lock_site *site, struct sample *sample)
{
    if (!site->found)
        return;
    correct_by_stack(sample);
    /* A server has idle condition variables always, and reading all its DWARF can take seconds. */
    bool thorough = sample->lock.state.form != LOCK_OPAQUE || !sample->syscall, added;
    uint64_t variable = site->image ? sample->lock.offset << 1 | thorough : 0;
    struct lock_home *home = get_home(names, site, variable, &added);
    const char *name =
        added ? symbolizer_variable(symbolizer, site->image, sample->lock.offset, thorough) : NULL;
    if (name) {
        home->name = name;
        home->variable = true;
    }
    sample->lock.home = home;
}
