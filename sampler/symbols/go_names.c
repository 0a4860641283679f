#include "sampler/symbols/go_names.h"

#include "base/memory.h"

enum {
    WORD = sizeof(uint64_t),
    MAX_DEPTH = 64, /* of inlined calls */
    /* The words of moduledata among which is the base of functions' data. It moves with releases.
     */
    FIRST_BASE = 38,
    LAST_BASE = 48,
    TRIED_FUNCTIONS = 1024,
    ENOUGH_PROOFS = 24,
};

/* Of the tree of a function's inlined calls. It has changed more often than the table's format. */
struct inline_layout {
    enum go_format format;
    unsigned list, data;  /* the numbers of the list that indexes the tree, and of the tree */
    unsigned size, name;  /* of a node, and where in it the name is */
    unsigned parent_size; /* 0 where a node has the address of its call, and no file and line */
};

static const struct inline_layout layouts[] = {
    {GO_1_2, 1, 2, 16, 12, 4}, /* Go 1.9 */
    {GO_1_2, 1, 2, 20, 12, 2}, /* 1.12 */
    {GO_1_2, 2, 4, 20, 12, 2}, /* 1.13 */
    {GO_1_16, 2, 3, 20, 12, 2}, {GO_1_18, 2, 3, 20, 12, 2}, {GO_1_20, 2, 3, 16, 4, 0},
};

struct position {
    int32_t node; /* -1 in the function's own code */
    int32_t file, line;
};

static uint32_t further_list(const struct go_function *function, unsigned number)
{
    return number < function->value_count ? go_number(function->rest, number * sizeof(uint32_t), 4)
                                          : 0;
}

static struct code tree_of(const struct go_names *names, const struct go_function *function)
{
    uint64_t at = function->value_count * sizeof(uint32_t), address;
    unsigned number = names->layout->data;
    if (number >= function->data_count)
        return (struct code){0};
    if (names->table.format >= GO_1_18) {
        address = names->data + go_number(function->rest, at + number * sizeof(uint32_t), 4);
    } else {
        at += (function->rest.address + at) % WORD;
        address = go_number(function->rest, at + number * sizeof(uint64_t), WORD);
    }
    return code_from(image_code_at(names->image, address), address);
}

static struct position position_at(const struct go_names *names, const struct go_function *function,
                                   uint64_t address)
{
    const struct go_table *table = &names->table;
    /* Without a layout, a newer table still tells where its lines are another function's. */
    uint32_t list = names->layout            ? further_list(function, names->layout->list)
                    : table->format > GO_1_2 ? further_list(function, 2)
                                             : 0;
    return (struct position){go_value_at(table, function, list, address),
                             go_value_at(table, function, function->files, address),
                             go_value_at(table, function, function->lines, address)};
}

/* Gives the name of the inlined function at `position`, and moves that out to the call. */
static bool leave_node(const struct go_names *names, const struct go_function *function,
                       struct position *position, struct code *name)
{
    const struct inline_layout *layout = names->layout;
    struct code tree = tree_of(names, function);
    int32_t number = position->node;
    struct code node = code_from(tree, tree.address + (uint64_t)number * layout->size);
    if (node.size < layout->size)
        return false;
    uint32_t offset = go_number(node, layout->name, 4);
    *name = go_name(&names->table, offset);
    if (layout->parent_size) {
        uint32_t parent = go_number(node, 0, layout->parent_size);
        *position =
            (struct position){layout->parent_size == 2 ? (int16_t)parent : (int32_t)parent,
                              (int32_t)go_number(node, 4, 4), (int32_t)go_number(node, 8, 4)};
    } else {
        *position = position_at(names, function, function->start + go_number(node, 8, 4));
    }
    bool starts_name =
        names->table.format == GO_1_2 || !go_number(names->table.names, offset - 1, 1);
    return offset && starts_name && name->size && position->node >= -1 && position->node < number &&
           position->line > 0 && go_file(&names->table, function, position->file).size;
}

/* No release is written in the table, so the layout is the one under which the trees are sound. */
static bool layout_fits(const struct go_names *names)
{
    unsigned proofs = 0, failures = 0;
    struct go_function function;
    for (uint64_t i = 0; i < TRIED_FUNCTIONS && proofs < ENOUGH_PROOFS && failures <= 2; i++) {
        if (!go_function(&names->table, i, &function))
            continue;
        struct position position = {
            .node = go_first_value(&names->table, &function,
                                   further_list(&function, names->layout->list))};
        struct code name;
        if (position.node < 0)
            continue;
        if (leave_node(names, &function, &position, &name))
            proofs++;
        else
            failures++;
    }
    return proofs > 4 * failures;
}

void go_names_init(struct go_names *names, const struct image *image)
{
    *names = (struct go_names){.image = image};
    go_table_find(image, &names->table);
    for (size_t i = 0; i < ARRAY_LENGTH(layouts); i++) {
        if (layouts[i].format != names->table.format)
            continue;
        names->layout = &layouts[i];
        if (!names->table.module && layout_fits(names))
            return;
        for (uint64_t word = FIRST_BASE; names->table.module && word <= LAST_BASE; word++) {
            names->data = go_pointer(image, names->table.module + word * WORD);
            if (names->data && layout_fits(names))
                return;
        }
    }
    names->layout = NULL;
}

static char *copy_text(struct code text)
{
    return text.size ? xstrndup((const char *)text.bytes, text.size) : NULL;
}

static struct source_frame frame_of(const struct go_names *names,
                                    const struct go_function *function, struct code name,
                                    struct position position)
{
    char *file = copy_text(go_file(&names->table, function, position.file));
    return (struct source_frame){copy_text(name), file,
                                 file && position.line > 0 ? position.line : 0};
}

bool go_names_find(const struct go_names *names, uint64_t address, source_frames *frames)
{
    struct go_function function;
    if (!go_function_at(&names->table, address, &function))
        return false;
    struct {
        struct code name;
        struct position position;
    } calls[MAX_DEPTH];
    size_t depth = 0;
    struct position position = position_at(names, &function, address);
    while (position.node >= 0) {
        if (depth < MAX_DEPTH)
            calls[depth].position = position;
        if (depth == MAX_DEPTH || !names->layout ||
            !leave_node(names, &function, &position, &calls[depth++].name)) {
            position = (struct position){-1, -1, -1};
            depth = 0;
        }
    }
    VECTOR_PUSH(frames,
                frame_of(names, &function, go_name(&names->table, function.name), position));
    while (depth-- > 0)
        VECTOR_PUSH(frames, frame_of(names, &function, calls[depth].name, calls[depth].position));
    return true;
}

char *go_names_starting_at(const struct go_names *names, uint64_t address)
{
    struct go_function function;
    return go_function_at(&names->table, address, &function) && function.start == address
               ? copy_text(go_name(&names->table, function.name))
               : NULL;
}
