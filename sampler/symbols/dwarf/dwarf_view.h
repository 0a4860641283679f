/*
 * Opens DWARF through an ELF file of our own making, which has only the sections that names need.
 * Given the real file, libdw would inflate every section, write to the section headers, and open
 * whatever path .gnu_debugaltlink holds.
 */
#pragma once

#include "sampler/symbols/elf/sections.h"

#include <elfutils/libdw.h>

bool dwarf_view_possible(Elf *elf);

/* NULL if the DWARF is damaged, too large, or compressed in an unknown way. `elf` must outlast it.
 */
struct dwarf_view *dwarf_view_create(Elf *elf);
void dwarf_view_destroy(struct dwarf_view *view);

Dwarf *dwarf_view_dwarf(const struct dwarf_view *view);
