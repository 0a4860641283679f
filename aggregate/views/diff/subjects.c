#include "aggregate/views/diff/subjects.h"

/* Of a stack: its leaf's self, each total once, then NULL. */
struct subject_list {
    uint64_t serial;
    struct subject **subjects;
};

static struct subject *function_of(struct table *table, const char *kind, const struct stack *stack,
                                   uint32_t height)
{
    const struct frame *frame = stack->frames[height];
    AUTO_FREE char *key = subject_key(frame);
    struct subject *subject = subject_get(table, key);
    if (!subject->name || height < subject->height)
        subject->height = height;
    subject->name = frame->function;
    subject->frame = frame;
    subject->kind = kind;
    return subject;
}

static struct subject **list_of(struct subjects *subjects, const struct observation *seen)
{
    const struct stack *stack = seen->stack;
    const struct site *site = seen->verdict.site;
    struct subject_list *known = VECTOR_AT(&subjects->lists, stack->id);
    if (known->serial == stack->serial)
        return known->subjects;
    free(known->subjects);
    struct subject **list = xcalloc(stack->depth + 2, sizeof *list);
    *known = (struct subject_list){stack->serial, list};
    *list++ = function_of(&subjects->selves, KIND_SELF, stack, 0);
    for (uint32_t i = 0; i < stack->depth; i++) {
        struct subject *total = function_of(&subjects->totals, KIND_TOTAL, stack, i);
        total->own |= site && site->own && i >= site->index;
        if (total->listed_for != stack->serial)
            *list++ = total;
        total->listed_for = stack->serial;
    }
    return known->subjects;
}

/* Addresses, lines and the paths of files differ between runs; variables and functions do not. */
static struct subject *lock_of(struct subjects *subjects, const struct observation *seen)
{
    const struct lock_home *home = seen->sample->lock.home;
    const char *kind = seen->verdict.kind;
    bool named = home && home->kind == HOME_STATIC && home->variable && home->name;
    const struct frame *site = named || !seen->verdict.site ? NULL : seen->verdict.site->frame;
    AUTO_FREE char *place = site ? subject_key(site) : xstrdup("");
    AUTO_FREE char *key = named ? xstrdup(home->name) : xasprintf("%s\n%s", kind, place);
    struct subject *lock = subject_get(&subjects->locks, key);
    if (!lock->name) {
        AUTO_FREE char *name = named ? xstrdup(home->name)
                                     : xasprintf("%s in %s", *kind ? kind : "lock",
                                                 site ? site->function : "an unknown place");
        lock->name = table_intern(&subjects->names, name);
        lock->kind = kind;
        lock->frame = site;
    }
    return lock;
}

void subjects_add_shot(struct subjects *subjects, const struct observed_shot *shot)
{
    for (size_t i = 0; i < shot->count; i++) {
        const struct observation *seen = shot->observations[i];
        if (seen->verdict.category == CATEGORY_LOCK) {
            struct subject **lock = VECTOR_AT(&subjects->waits, seen->sample->thread->slot);
            if (!seen->repeated)
                *lock = lock_of(subjects, seen);
            share_add(&(*lock)->share, seen->scope, seen->active);
        }
        if (seen->stack && (seen->active || shot->options->include_idle))
            for (struct subject **each = list_of(subjects, seen); *each; each++)
                share_add(&(*each)->share, seen->scope, seen->active);
    }
}

void subjects_deinit(struct subjects *subjects)
{
    table_deinit(&subjects->locks);
    table_deinit(&subjects->selves);
    table_deinit(&subjects->totals);
    table_deinit(&subjects->names);
    VECTOR_FOR_EACH (list, &subjects->lists)
        free(list->subjects);
    VECTOR_DEINIT(&subjects->lists);
    VECTOR_DEINIT(&subjects->waits);
}
