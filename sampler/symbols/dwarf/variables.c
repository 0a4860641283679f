#include "sampler/symbols/dwarf/variables.h"

#include "base/limits.h"
#include "base/text.h"
#include "sampler/symbols/dwarf/dies.h"
#include "sampler/symbols/elf/ranges.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

#define DIMENSION_LIMIT 16

struct variables {
    Dwarf *dwarf;
    struct ranges starts; /* to DIE offsets */
};

/* How far the path has come: `offset` bytes into something of this type. */
struct cursor {
    Dwarf_Die type;
    uint64_t offset;
    char *path;
};

static void add_variable(Dwarf_Die *die, void *context)
{
    struct variables *variables = context;
    Dwarf_Attribute location, indexed;
    Dwarf_Block block;
    Dwarf_Op *operations;
    size_t count;
    /* The first byte rules out the many locals without the cost of parsing their locations. */
    if (dwarf_formblock(dwarf_attr(die, DW_AT_location, &location), &block) || !block.length ||
        (block.data[0] != DW_OP_addr && block.data[0] != DW_OP_addrx) ||
        dwarf_getlocation(&location, &operations, &count) || count != 1)
        return;
    Dwarf_Addr address = operations->number;
    if (operations->atom == DW_OP_addr ||
        (!dwarf_getlocation_attr(&location, operations, &indexed) &&
         !dwarf_formaddr(&indexed, &address)))
        ranges_add(&variables->starts, address, address + 1, dwarf_dieoffset(die));
}

struct variables *variables_create(Dwarf *dwarf)
{
    struct variables *variables = NEW(struct variables);
    variables->dwarf = dwarf;
    Dwarf_Die unit;
    for (Dwarf_Off offset = 0; die_next_unit(dwarf, &offset, &unit);)
        die_walk(&unit, DW_TAG_variable, add_variable, variables);
    return variables;
}

void variables_destroy(struct variables *variables)
{
    if (variables)
        ranges_deinit(&variables->starts);
    free(variables);
}

/* Whether this is a type whose insides mean nothing to its user. */
static bool is_lock(Dwarf_Die *type)
{
    static const char *const patterns[] = {"pthread_*_t",
                                           "sem_t",
                                           "mtx_t",
                                           "cnd_t",
                                           "omp_*lock_t",
                                           "once_flag",
                                           "mutex",
                                           "timed_mutex",
                                           "shared_*mutex",
                                           "recursive_*mutex",
                                           "condition_variable*",
                                           "counting_semaphore<*",
                                           "latch",
                                           "barrier<*",
                                           "atomic<*",
                                           "atomic_flag",
                                           "Mutex<*",
                                           "RwLock<*",
                                           "Condvar",
                                           "Once"};
    const char *name = dwarf_diename(type);
    for (size_t i = 0; name && i < ARRAY_LENGTH(patterns); i++)
        if (!fnmatch(patterns[i], name, 0))
            return true;
    return false;
}

/* Fills `lengths`, outermost first, and returns how many; 0 for what is not laid out as in C. */
static size_t dimensions_of(Dwarf_Die *array, Dwarf_Word *lengths)
{
    Dwarf_Die unit;
    Dwarf_Word order, lower;
    if (!dwarf_diecu(array, &unit, NULL, NULL) ||
        (die_number(array, DW_AT_ordering, &order) && order != DW_ORD_row_major))
        return 0;
    Dwarf_Sword default_lower = 0;
    if (dwarf_srclang(&unit) > 0 &&
        !dwarf_default_lower_bound(dwarf_srclang(&unit), &default_lower) && default_lower)
        return 0;
    size_t count = 0;
    DIE_FOR_EACH_CHILD (range, array) {
        if (count == DIMENSION_LIMIT || (die_number(range, DW_AT_lower_bound, &lower) && lower))
            return 0;
        if (die_number(range, DW_AT_upper_bound, &lengths[count]))
            lengths[count]++;
        else if (!die_number(range, DW_AT_count, &lengths[count]))
            return 0;
        count++;
    }
    return count;
}

static bool size_of(Dwarf_Die type, unsigned depth, uint64_t *size)
{
    Dwarf_Die inner;
    Dwarf_Word lengths[DIMENSION_LIMIT];
    if (die_number(&type, DW_AT_byte_size, size))
        return true;
    int tag = dwarf_tag(&type);
    if (tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type) {
        *size = sizeof(uint64_t);
        return true;
    }
    if (depth == DIE_DEPTH_LIMIT || !die_follow(&type, DW_AT_type, &inner) ||
        !size_of(inner, depth + 1, size))
        return false;
    if (tag != DW_TAG_array_type)
        return true;
    size_t count = dimensions_of(&type, lengths);
    for (size_t i = 0; i < count; i++)
        *size *= lengths[i];
    return count;
}

static void extend(struct cursor *cursor, char *step)
{
    AUTO_FREE char *before = cursor->path;
    cursor->path = xasprintf("%.*s%s", LIMIT_TEXT, before, step);
    free(step);
}

static bool enter_element(struct cursor *cursor)
{
    Dwarf_Word lengths[DIMENSION_LIMIT];
    Dwarf_Die element;
    uint64_t stride;
    size_t count = dimensions_of(&cursor->type, lengths);
    if (!count || !size_of(cursor->type, 0, &stride) || cursor->offset >= stride ||
        !die_follow(&cursor->type, DW_AT_type, &element))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (!lengths[i] || !(stride /= lengths[i]))
            return false;
        extend(cursor, xasprintf("[%" PRIu64 "]", cursor->offset / stride));
        cursor->offset %= stride;
    }
    cursor->type = element;
    return true;
}

static bool member_holds(Dwarf_Die *member, uint64_t offset, Dwarf_Word *start, Dwarf_Die *type)
{
    Dwarf_Die child;
    uint64_t size;
    int tag = dwarf_tag(member);
    if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) ||
        !die_number(member, DW_AT_data_member_location, start) || offset < *start ||
        !die_follow(member, DW_AT_type, type) || !size_of(*type, 0, &size))
        return false;
    /* An empty class has a size of 1, and can share its place with the next member. */
    bool empty =
        size == 1 && (tag == DW_TAG_inheritance ||
                      (dwarf_tag(type) == DW_TAG_structure_type && dwarf_child(type, &child)));
    return !empty && offset - *start < size;
}

static bool enter_member(struct cursor *cursor)
{
    Dwarf_Die found_type, type;
    Dwarf_Word found_start = 0, start;
    const char *name = NULL;
    bool found = false;
    /* The last match: a member can lie in the padding at the end of a base class. */
    DIE_FOR_EACH_CHILD (member, &cursor->type) {
        if (member_holds(member, cursor->offset, &start, &type)) {
            found = true;
            found_type = type;
            found_start = start;
            name = dwarf_diename(member);
        }
    }
    if (!found)
        return false;
    if (name && strcmp(name, "_M_elems") != 0 && strcmp(name, "__elems_") != 0) /* std::array's */
        extend(cursor, xasprintf(".%s", name));
    cursor->type = found_type;
    cursor->offset -= found_start;
    return true;
}

static bool step_in(struct cursor *cursor)
{
    Dwarf_Die inner;
    if (is_lock(&cursor->type)) {
        cursor->offset = 0;
        return false;
    }
    switch (dwarf_tag(&cursor->type)) {
    case DW_TAG_array_type:
        return enter_element(cursor);
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
        return enter_member(cursor);
    case DW_TAG_typedef:
    case DW_TAG_const_type:
    case DW_TAG_volatile_type:
    case DW_TAG_atomic_type:
        if (!die_follow(&cursor->type, DW_AT_type, &inner))
            return false;
        cursor->type = inner;
        return true;
    default: /* a scalar, or a union, of which any member could be the one in use */
        return false;
    }
}

char *variables_path(struct variables *variables, uint64_t start, uint64_t offset)
{
    const struct range *range = ranges_find(&variables->starts, start);
    struct cursor cursor = {.offset = offset};
    Dwarf_Die variable;
    if (!range || !dwarf_offdie(variables->dwarf, range->value, &variable) ||
        !die_follow(&variable, DW_AT_type, &cursor.type))
        return NULL;
    cursor.path = xstrdup("");
    for (int depth = 0; depth < DIE_DEPTH_LIMIT && step_in(&cursor); depth++)
        continue;
    if (cursor.offset)
        extend(&cursor, xasprintf("+0x%" PRIx64, cursor.offset));
    return cursor.path;
}
