#include "aggregate/ranks/paths.h"

#include "base/text.h"

#include <string.h>

#define NOTABLE_IN_WORLD 0.02
#define NOTABLE_IN_RANK 0.5
#define MOST_NODES 20000 /* past this, new branches end in a node that says so */
#define ODD_BRANCHES 8   /* under one node, of those that are notable only in some rank */

/* Summed anew for each report. */
struct node_sums {
    double seconds, rank_s;
    const struct known_process *latest; /* whose time `rank_s` is */
    bool leads_a_rank, shown;
    struct rank_set ranks;
    VECTOR(struct node *) children;
};

struct node {
    struct node *parent;
    struct place place;
    uint32_t order;
    struct node_sums sums;
};

struct path_end {
    uint64_t serial; /* of the stack */
    struct node *node;
};

struct visit {
    struct node *node;
    double seconds;
};

struct visits {
    struct visit *items;
    size_t count, capacity;
};

static void clear_sums(struct paths *paths)
{
    TABLE_FOR_EACH (struct node, node, &paths->nodes) {
        rank_set_deinit(&node->sums.ranks);
        VECTOR_DEINIT(&node->sums.children);
        node->sums = (struct node_sums){0};
    }
}

void paths_deinit(struct paths *paths)
{
    table_deinit(&paths->nodes);
    VECTOR_DEINIT(&paths->by_stack);
    VECTOR_FOR_EACH (visits, &paths->by_process)
        VECTOR_DEINIT(visits);
    VECTOR_DEINIT(&paths->by_process);
}

static struct node *child_of(struct paths *paths, struct node *parent, struct place place)
{
    uintptr_t key[] = {(uintptr_t)parent, (uintptr_t)place.function, (uintptr_t)place.file,
                       place.line};
    bool added;
    struct node *node = table_get(&paths->nodes, key, sizeof key, sizeof *node, &added);
    if (added)
        *node = (struct node){parent, place, .order = table_count(&paths->nodes)};
    return node;
}

static bool has_room_for(const struct paths *paths, const struct node *parent, const char *function)
{
    uintptr_t key[] = {(uintptr_t)parent, (uintptr_t)function, 0, 0};
    return table_count(&paths->nodes) < MOST_NODES || table_find(&paths->nodes, key, sizeof key);
}

/*
 * A routine's node has the line that called it, since two calls are two ways to wait. Beneath a
 * script's frames, native ones would only tell how the interpreter or the framework got there.
 */
static struct node *trace(struct paths *paths, const struct stack *stack, const struct site *site)
{
    bool script = site->frame->language != LANGUAGE_NATIVE;
    const char *routine = site->communication ? site->communication : site->gpu;
    routine = !routine && script ? site->call : routine;
    uint32_t outermost = stack->depth - 1;
    for (uint32_t i = site->index; i < stack->depth; i++)
        if (!strcmp(stack->frames[i]->function, "main") ||
            (outermost == stack->depth - 1 && i < outermost &&
             text_starts_with(stack->frames[i + 1]->function, "__libc_start")))
            outermost = i;
    struct node *node = NULL;
    if (!script && stack->end != STACK_ROOT && outermost == stack->depth - 1)
        node = child_of(paths, NULL, (struct place){.function = "[callers unknown]"});
    for (uint32_t i = outermost + 1; (site->own || !routine) && i-- > site->index;) {
        if (script && stack->frames[i]->language == LANGUAGE_NATIVE)
            continue;
        const char *function = stack->frames[i]->function;
        bool room = has_room_for(paths, node, function);
        node = child_of(paths, node,
                        (struct place){.function = room ? function : "[too many branches]"});
        if (!room)
            break;
    }
    if (!routine)
        return node;
    return child_of(paths, node,
                    (struct place){.function = routine,
                                   .file = site->own ? site->frame->file : NULL,
                                   .line = site->own ? site->frame->line : 0});
}

static struct node *end_of_path(struct paths *paths, const struct observation *seen)
{
    if (!seen->stack)
        return child_of(paths, NULL, (struct place){.function = "[no stack]"});
    struct path_end *end = VECTOR_AT(&paths->by_stack, seen->stack->id);
    if (end->serial != seen->stack->serial)
        *end =
            (struct path_end){seen->stack->serial, trace(paths, seen->stack, seen->verdict.site)};
    return end->node;
}

void paths_add(struct paths *paths, const struct rank_sample *rank_sample)
{
    struct node *node = end_of_path(paths, rank_sample->lead);
    const struct site *site = rank_sample->lead->verdict.site;
    /* Another thread is in the routine on its behalf. */
    if (rank_sample->routine && !site->communication && !site->gpu)
        node = child_of(paths, node,
                        (struct place){.function = rank_sample->routine,
                                       .file = site->frame->file,
                                       .line = site->frame->line});
    struct visits *visits = VECTOR_AT(&paths->by_process, rank_sample->lead->process->id);
    size_t at = 0;
    while (at < visits->count && visits->items[at].node != node)
        at++;
    struct visit *visit = VECTOR_AT(visits, at);
    *visit = (struct visit){node, visit->seconds + rank_sample->lead->scope->weight};
}

static double add_times(struct paths *paths, const struct known_process *process)
{
    const struct visits *visits = VECTOR_AT(&paths->by_process, process->id);
    double total = 0;
    VECTOR_FOR_EACH (visit, visits)
        total += visit->seconds;
    VECTOR_FOR_EACH (visit, visits) {
        for (struct node *node = visit->node; node; node = node->parent) {
            struct node_sums *sums = &node->sums;
            sums->rank_s = (sums->latest == process ? sums->rank_s : 0) + visit->seconds;
            sums->latest = process;
            sums->seconds += visit->seconds;
            sums->leads_a_rank |= sums->rank_s > NOTABLE_IN_RANK * total;
        }
    }
    return total;
}

static int odd_first(const void *left, const void *right)
{
    const struct node *a = *(struct node *const *)left, *b = *(struct node *const *)right;
    if (a->sums.ranks.count != b->sums.ranks.count)
        return a->sums.ranks.count < b->sums.ranks.count ? -1 : 1;
    if (a->sums.seconds != b->sums.seconds)
        return a->sums.seconds > b->sums.seconds ? -1 : 1;
    return a->order < b->order ? -1 : 1;
}

static const struct column columns[] = {
    {"fraction", .title = NULL}, {.title = "time"},      {"count", .title = NULL},
    {"ranks", .title = "ranks"}, {"frame", .title = ""},
};

static void add_branches(struct view_table *table, struct node *parent, double total)
{
    size_t odd = 0;
    VECTOR_SORT(&parent->sums.children, odd_first);
    VECTOR_FOR_EACH (each, &parent->sums.children) {
        struct node *node = *each;
        double fraction = node->sums.seconds / total;
        if (fraction < NOTABLE_IN_WORLD && ++odd > ODD_BRANCHES)
            continue;
        AUTO_FREE char *ranks = rank_set_text(&node->sums.ranks);
        AUTO_FREE char *percent = xasprintf("%5.1f%%", 100 * fraction);
        struct row *row = VIEW_TABLE_ADD_ROW(table, NUMBER_CELL(fraction), TEXT_CELL(percent),
                                             COUNT_CELL(node->sums.ranks.count), TEXT_CELL(ranks),
                                             PLACE_CELL(node->place));
        add_branches(VIEW_TABLES_ADD(&row->nested, "children", "", columns), node, total);
    }
    if (odd > ODD_BRANCHES)
        view_table_add_note(table, "... and %zu more small branches", odd - ODD_BRANCHES);
}

void paths_report(struct paths *paths, const struct world *world, struct view_tables *tables)
{
    struct node root = {0};
    double total = 0;
    for (size_t i = 0; i < world->count; i++)
        total += add_times(paths, world->members[i]);
    TABLE_FOR_EACH (struct node, node, &paths->nodes) {
        node->sums.shown = node->sums.leads_a_rank || node->sums.seconds > NOTABLE_IN_WORLD * total;
        if (node->sums.shown)
            VECTOR_PUSH(&(node->parent ? node->parent : &root)->sums.children, node);
    }
    for (size_t i = 0; i < world->count; i++)
        VECTOR_FOR_EACH (visit, &paths->by_process.items[world->members[i]->id])
            for (struct node *node = visit->node; node; node = node->parent)
                if (node->sums.shown)
                    rank_set_add(&node->sums.ranks, world->members[i]->rank);
    add_branches(VIEW_TABLES_ADD(tables, "rank_tree", "Merged stacks, odd ones out first", columns),
                 &root, total);
    VECTOR_DEINIT(&root.sums.children);
    clear_sums(paths);
}
