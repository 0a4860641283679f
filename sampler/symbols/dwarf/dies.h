/* Walks and names DWARF's entries (DIEs) in bounded time, however damaged their links are. */
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdbool.h>

#define DIE_DEPTH_LIMIT 256

/* `child` points to each child of `parent` in turn. libdw refuses a sibling that lies behind. */
#define DIE_FOR_EACH_CHILD(child, parent)                                                         \
    /* NOLINTNEXTLINE(bugprone-macro-parentheses): a declaration cannot take them */              \
    for (Dwarf_Die child##_die, *child = dwarf_child(parent, &child##_die) ? NULL : &child##_die; \
         (child); (child) = dwarf_siblingof(child, child) ? NULL : (child))

/* Visits every entry below `root` with this tag, once. */
void die_walk(Dwarf_Die *root, int tag, void (*visit)(Dwarf_Die *die, void *context),
              void *context);

/* Steps through the root entries of all units. Start with *offset at 0. */
bool die_next_unit(Dwarf *dwarf, Dwarf_Off *offset, Dwarf_Die *unit);

bool die_number(Dwarf_Die *die, unsigned attribute, Dwarf_Word *number);
/* Follows a reference, which the entry may inherit from its declaration. */
bool die_follow(Dwarf_Die *die, unsigned attribute, Dwarf_Die *target);

/* A function's qualified name, which the caller frees, or NULL. */
char *die_function_name(Dwarf_Die *die);
