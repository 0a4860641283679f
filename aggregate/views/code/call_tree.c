#include "aggregate/views/code/call_tree.h"

#define LONGEST_CYCLE 32

static const struct location callers_unknown = {.function = "[callers unknown]"};
static const struct location overflow = {.function = "[too many branches]"};

struct step {
    struct location location;
    bool recursive;
};

struct path {
    struct step *items;
    size_t count, capacity;
};

struct path_end {
    uint64_t serial; /* of the stack */
    struct node *node;
};

static bool ends_twice_alike(const struct path *path, size_t length)
{
    for (size_t i = path->count - length; i < path->count; i++)
        if (!location_equals(&path->items[i].location, &path->items[i - length].location))
            return false;
    return true;
}

/* a b a b a c becomes a b a c: each call that is left did happen, and no function is lost. */
static void extend(struct path *path, struct location location)
{
    VECTOR_PUSH(path, (struct step){location, false});
    for (size_t length = 1; length <= LONGEST_CYCLE && 2 * length <= path->count; length++) {
        if (ends_twice_alike(path, length)) {
            path->count -= length;
            path->items[path->count - length].recursive = location.function != NULL;
            return;
        }
    }
}

static struct path path_of(const struct stack *stack, const struct analysis_options *options)
{
    struct path path = {0};
    bool cut = stack->end != STACK_ROOT;
    if (cut && !options->invert)
        extend(&path, callers_unknown);
    for (uint32_t i = 0; i < stack->depth; i++)
        extend(&path,
               location_of(stack->frames[options->invert ? i : stack->depth - 1 - i], options->by));
    if (cut && options->invert)
        extend(&path, callers_unknown);
    return path;
}

/* NULL if it is not there and may not be added. */
static struct node *child_of(struct call_tree *tree, struct node *parent, struct location location,
                             bool may_add)
{
    struct {
        const struct node *parent;
        struct location location;
    } key = {parent, location};
    struct node *node = table_find(&tree->nodes, &key, sizeof key);
    if (node || !may_add)
        return node;
    node = table_get(&tree->nodes, &key, sizeof key, sizeof *node, NULL);
    *node = (struct node){.location = location, .parent = parent};
    VECTOR_PUSH(&parent->children, node);
    return node;
}

static struct node *follow(struct call_tree *tree, const struct path *path)
{
    struct node *node = &tree->root;
    VECTOR_FOR_EACH (step, path) {
        struct node *child =
            child_of(tree, node, step->location, table_count(&tree->nodes) < CALL_TREE_NODES);
        if (!child)
            return child_of(tree, node, overflow, true);
        child->recursive |= step->recursive;
        node = child;
    }
    return node;
}

static struct node *end_of(struct call_tree *tree, const struct stack *stack,
                           const struct analysis_options *options)
{
    if (!stack)
        return child_of(tree, &tree->root, location_no_stack, true);
    struct path_end *end = VECTOR_AT(&tree->ends, stack->id);
    if (end->serial != stack->serial) {
        struct path path = path_of(stack, options);
        *end = (struct path_end){stack->serial, follow(tree, &path)};
        VECTOR_DEINIT(&path);
    }
    return end->node;
}

void call_tree_add(struct call_tree *tree, const struct observation *seen,
                   const struct analysis_options *options)
{
    struct node *node = end_of(tree, seen->stack, options);
    share_add(&node->self, seen->scope, seen->active);
    for (; node; node = node->parent)
        share_add(&node->total, seen->scope, seen->active);
}

static int compare_nodes(const void *left, const void *right, void *basis)
{
    const struct node *a = *(struct node *const *)left, *b = *(struct node *const *)right;
    double time_a = share_sums(&a->total, *(enum basis *)basis).sum;
    double time_b = share_sums(&b->total, *(enum basis *)basis).sum;
    if (time_compare(time_a, time_b))
        return time_compare(time_a, time_b);
    return location_compare(&a->location, &b->location);
}

static void sort_children(struct node *node, enum basis basis)
{
    if (node->children.count)
        qsort_r(node->children.items, node->children.count, sizeof *node->children.items,
                compare_nodes, &basis);
}

void call_tree_sort(struct call_tree *tree, enum basis basis)
{
    sort_children(&tree->root, basis);
    TABLE_FOR_EACH (struct node, node, &tree->nodes)
        sort_children(node, basis);
}

void call_tree_deinit(struct call_tree *tree)
{
    TABLE_FOR_EACH (struct node, node, &tree->nodes)
        VECTOR_DEINIT(&node->children);
    VECTOR_DEINIT(&tree->root.children);
    table_deinit(&tree->nodes);
    VECTOR_DEINIT(&tree->ends);
}
