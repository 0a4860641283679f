/* Names a place inside a static variable by its members and elements, from DWARF. */
#pragma once

#include <elfutils/libdw.h>
#include <stdint.h>

/* Reads every unit, so it takes time. */
struct variables *variables_create(Dwarf *dwarf);
void variables_destroy(struct variables *variables);

/*
 * The path, such as ".shards[3].mutex", to `offset` in the variable at `start`. It ends at a lock
 * or a scalar, or else in "+0xREST". The caller frees it. NULL if DWARF has no such variable.
 */
char *variables_path(struct variables *variables, uint64_t start, uint64_t offset);
