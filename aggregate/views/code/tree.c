/* The call tree: whole for programs, and pruned to what a person can read. */
#include "aggregate/views/code/call_tree.h"

#define SMALLEST_BRANCH 0.01
#define DEEPEST_INDENT 24
/* Of a longer run of calls without a branch or time of their own, only the two ends are shown. */
#define LONGEST_CHAIN 12
#define CHAIN_END 4

struct drawing {
    const struct analysis *analysis;
    enum basis basis;
    double smallest; /* thread time */
};

static void gather(void *state, const struct observed_shot *shot)
{
    for (size_t i = 0; i < shot->count; i++)
        if (location_counts(shot->observations[i], shot))
            call_tree_add(state, shot->observations[i], shot->options);
}

static double time_of(const struct drawing *drawing, const struct share *share)
{
    return share_sums(share, drawing->basis).sum;
}

static struct cell share_cell(const struct drawing *drawing, const struct share *share)
{
    return ESTIMATE_CELL(analysis_estimate_on(drawing->analysis, share, drawing->basis));
}

/* A flat list, since few JSON readers take a nesting of a thousand. */
static const struct column data_columns[] = {
    {.key = "id"},        {.key = "parent"}, {.key = "depth"}, LOCATION_COLUMNS,
    {.key = "recursive"}, {.key = "total"},  {.key = "self"},
};

static void list_children(const struct drawing *drawing, struct view_table *table,
                          const struct node *node, size_t depth)
{
    struct cell parent = depth ? COUNT_CELL(table->rows.count - 1) : NO_CELL;
    VECTOR_FOR_EACH (each, &node->children) {
        const struct node *child = *each;
        if (time_of(drawing, &child->total) <= 0)
            break;
        VIEW_TABLE_ADD_ROW(table, COUNT_CELL(table->rows.count), parent, COUNT_CELL(depth),
                           LOCATION_CELLS(&child->location), FLAG_CELL(child->recursive),
                           share_cell(drawing, &child->total),
                           drawing->analysis->options.invert ? NO_CELL
                                                             : share_cell(drawing, &child->self));
        list_children(drawing, table, child, depth + 1);
    }
}

static const struct column columns[] = {
    {.title = "total"},
    {.title = "self", .brief = true},
    {.title = "depth"},
    {.title = ""},
};

static size_t large_children(const struct drawing *drawing, const struct node *node)
{
    size_t count = 0;
    while (count < node->children.count &&
           time_of(drawing, &node->children.items[count]->total) >= drawing->smallest)
        count++;
    return count;
}

static size_t chain_length(const struct drawing *drawing, const struct node *node)
{
    size_t length = 0;
    for (; large_children(drawing, node) == 1 && !node->recursive &&
           time_of(drawing, &node->self) < drawing->smallest;
         node = node->children.items[0])
        length++;
    return length;
}

/* Where the next row goes. Past the deepest indentation, a column gives its depth instead. */
struct pen {
    struct view_table *table;
    size_t depth, indent;
};

static void draw_row(const struct pen *pen, struct cell total, struct cell self, struct cell label)
{
    VIEW_TABLE_ADD_ROW(pen->table, total, self,
                       pen->indent == DEEPEST_INDENT ? COUNT_CELL(pen->depth) : NO_CELL, label);
}

/* Moves beneath the latest row. */
static struct pen beneath(struct pen pen, size_t levels)
{
    pen.depth += levels;
    if (pen.indent < DEEPEST_INDENT) {
        struct row *latest = pen.table->rows.items[pen.table->rows.count - 1];
        pen.table = VIEW_TABLES_ADD(&latest->nested, NULL, "", columns);
        pen.indent++;
    }
    return pen;
}

static void draw_node(const struct drawing *drawing, const struct pen *pen, const struct node *node)
{
    bool has_self = !drawing->analysis->options.invert && time_of(drawing, &node->self) > 0;
    struct cell label = location_label(&node->location);
    AUTO_FREE char *marked =
        node->recursive ? xasprintf("%s [recursive]", node->location.function) : NULL;
    draw_row(pen, share_cell(drawing, &node->total),
             has_self ? share_cell(drawing, &node->self) : NO_CELL,
             marked ? TEXT_CELL(marked) : label);
}

static void draw_small_branches(const struct drawing *drawing, const struct pen *pen,
                                const struct node *node, size_t first)
{
    size_t count = 0;
    double time = 0;
    for (size_t i = first; i < node->children.count; i++) {
        double own = time_of(drawing, &node->children.items[i]->total);
        count += own > 0;
        time += own;
    }
    if (time < drawing->smallest)
        return;
    AUTO_FREE char *text =
        xasprintf("[%zu small: %.1f%%]", count,
                  100 * time / scope_sums(&drawing->analysis->scope, drawing->basis).sum);
    draw_row(pen, NO_CELL, NO_CELL, TEXT_CELL(text));
}

static void draw_children(const struct drawing *drawing, struct pen pen, const struct node *node);

static void draw_branch(const struct drawing *drawing, struct pen pen, const struct node *node)
{
    size_t length = chain_length(drawing, node);
    if (length > LONGEST_CHAIN) {
        size_t hidden = length - (size_t)2 * CHAIN_END;
        for (size_t i = 0; i < CHAIN_END; i++, node = node->children.items[0]) {
            draw_node(drawing, &pen, node);
            pen = beneath(pen, 1);
        }
        AUTO_FREE char *text = xasprintf("[%zu more calls]", hidden);
        draw_row(&pen, NO_CELL, NO_CELL, TEXT_CELL(text));
        pen = beneath(pen, hidden);
        for (size_t i = 0; i < hidden; i++)
            node = node->children.items[0];
    }
    draw_node(drawing, &pen, node);
    draw_children(drawing, beneath(pen, 1), node);
}

static void draw_children(const struct drawing *drawing, struct pen pen, const struct node *node)
{
    size_t large = large_children(drawing, node);
    for (size_t i = 0; i < large; i++)
        draw_branch(drawing, pen, node->children.items[i]);
    draw_small_branches(drawing, &pen, node, large);
}

static void finish(void *state, const struct analysis *analysis, struct view_result *result)
{
    struct call_tree *tree = state;
    enum basis basis = analysis_shown_basis(analysis);
    struct drawing drawing = {analysis, basis,
                              SMALLEST_BRANCH * scope_sums(&analysis->scope, basis).sum};
    call_tree_sort(tree, basis);
    list_children(&drawing, VIEW_TABLES_ADD(&result->tables, "tree", NULL, data_columns),
                  &tree->root, 0);
    AUTO_FREE char *title = xasprintf("%s, as shares of %s time",
                                      analysis->options.invert ? "Leaves and their callers"
                                                               : "Callers and what they call",
                                      basis_name(basis));
    struct pen pen = {.table = VIEW_TABLES_ADD(&result->tables, NULL, title, columns)};
    if (drawing.smallest > 0)
        draw_children(&drawing, pen, &tree->root);
}

static void deinit(void *state)
{
    call_tree_deinit(state);
}

const struct view tree_view = {
    .name = "tree",
    .state_size = sizeof(struct call_tree),
    .shot = gather,
    .finish = finish,
    .deinit = deinit,
};
