#include "sampler/symbols/dwarf/dies.h"

#include "base/demangle.h"
#include "base/limits.h"
#include "base/text.h"

#include <string.h>

#define REFERENCE_LIMIT 16

struct die_walk {
    int tag;
    void (*visit)(Dwarf_Die *die, void *context);
    void *context;
    Dwarf_Off last; /* a false sibling link could have a subtree walked twice at every level */
};

static void walk_children(struct die_walk *walk, Dwarf_Die *parent, unsigned depth)
{
    DIE_FOR_EACH_CHILD (child, parent) {
        if (dwarf_dieoffset(child) <= walk->last)
            return;
        walk->last = dwarf_dieoffset(child);
        if (dwarf_tag(child) == walk->tag)
            walk->visit(child, walk->context);
        if (depth < DIE_DEPTH_LIMIT)
            walk_children(walk, child, depth + 1);
    }
}

void die_walk(Dwarf_Die *root, int tag, void (*visit)(Dwarf_Die *die, void *context), void *context)
{
    walk_children(&(struct die_walk){tag, visit, context, 0}, root, 0);
}

/* Not dwarf_get_units, which opens the .dwo files that a unit names. */
bool die_next_unit(Dwarf *dwarf, Dwarf_Off *offset, Dwarf_Die *unit)
{
    Dwarf_Off start = *offset;
    size_t header_size;
    return !dwarf_nextcu(dwarf, start, offset, &header_size, NULL, NULL, NULL) && *offset > start &&
           dwarf_offdie(dwarf, start + header_size, unit);
}

bool die_number(Dwarf_Die *die, unsigned attribute, Dwarf_Word *number)
{
    Dwarf_Attribute value;
    return !dwarf_formudata(dwarf_attr(die, attribute, &value), number);
}

bool die_follow(Dwarf_Die *die, unsigned attribute, Dwarf_Die *target)
{
    Dwarf_Attribute value;
    return dwarf_formref_die(dwarf_attr_integrate(die, attribute, &value), target);
}

static const char *inherited_string(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute value;
    return dwarf_formstring(dwarf_attr_integrate(die, attribute, &value));
}

/* The entry that stands in the function's own scope: definitions and copies stand elsewhere. */
static Dwarf_Die declaration_of(Dwarf_Die die)
{
    Dwarf_Attribute link;
    Dwarf_Die next;
    for (int i = 0; i < REFERENCE_LIMIT; i++) {
        if (!dwarf_attr(&die, DW_AT_abstract_origin, &link) &&
            !dwarf_attr(&die, DW_AT_specification, &link))
            break;
        if (!dwarf_formref_die(&link, &next))
            break;
        die = next;
    }
    return die;
}

/* Replaces `scope` with its child that is, or holds, the entry at `offset`. */
static bool descend(Dwarf_Die *scope, Dwarf_Off offset)
{
    Dwarf_Die parent = *scope;
    DIE_FOR_EACH_CHILD (child, &parent) {
        if (dwarf_dieoffset(child) > offset)
            break;
        *scope = *child;
    }
    return scope->addr != parent.addr;
}

static const char *scope_name(Dwarf_Die *scope)
{
    const char *name = dwarf_diename(scope);
    switch (dwarf_tag(scope)) {
    case DW_TAG_namespace:
        return name ? name : "(anonymous namespace)";
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
        return name ? name : "{unnamed type}";
    case DW_TAG_module:
    case DW_TAG_subprogram:
        return name;
    default:
        return NULL;
    }
}

/* Where the lambda is written whose call operator is, or holds, the entry at `offset`; or 0. */
static Dwarf_Word lambda_line(Dwarf_Die *scope, Dwarf_Off offset)
{
    Dwarf_Die member = *scope;
    Dwarf_Word line;
    if (dwarf_diename(scope) || !descend(&member, offset))
        return 0;
    const char *name = dwarf_diename(&member);
    bool called = name && text_starts_with(name, "operator()");
    return called && die_number(scope, DW_AT_decl_line, &line) ? line : 0;
}

/* GCC gives no linkage name to what has internal linkage, such as a lambda. */
static char *qualify(Dwarf_Die *die, const char *name)
{
    Dwarf_Die declaration = declaration_of(*die), scope;
    Dwarf_Off offset = dwarf_dieoffset(&declaration);
    AUTO_FREE char *prefix = xstrdup("");
    if (!dwarf_diecu(&declaration, &scope, NULL, NULL))
        return xstrdup(name);
    for (int depth = 0; depth < DIE_DEPTH_LIMIT && descend(&scope, offset); depth++) {
        if (dwarf_dieoffset(&scope) == offset)
            return xasprintf("%s%s", prefix, name);
        const char *part = scope_name(&scope);
        if (part && strlen(prefix) < LIMIT_TEXT) {
            AUTO_FREE char *outer = prefix;
            /* Without its line, all the lambdas of a function would pass for one. */
            Dwarf_Word line = *part == '{' ? lambda_line(&scope, offset) : 0;
            prefix = line ? xasprintf("%s{lambda@%ju}::", outer, (uintmax_t)line)
                          : xasprintf("%s%.*s::", outer, LIMIT_TEXT, part);
        }
    }
    return xstrdup(name);
}

char *die_function_name(Dwarf_Die *die)
{
    const char *symbol = inherited_string(die, DW_AT_linkage_name);
    if (!symbol)
        symbol = inherited_string(die, DW_AT_MIPS_linkage_name);
    const char *name = inherited_string(die, DW_AT_name);
    if (symbol && *symbol) {
        char *plain = demangle(symbol);
        if (!name || !text_starts_with(plain, "_Z"))
            return plain;
        free(plain);
    }
    return name && *name ? qualify(die, name) : NULL;
}
