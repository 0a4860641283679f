/* All that names the addresses of one ELF image: its symbols, its debug files and its DWARF. */
#pragma once

#include "sampler/symbols/debug_file.h"
#include "sampler/symbols/dwarf/source.h"

/* Never NULL: an image that is damaged just has no names. */
struct binary *binary_create(struct debug_search *search, const struct image *image);
void binary_destroy(struct binary *binary);

/* Each returns a demangled name, which the caller frees and has yet to clean, or NULL. */
char *binary_function(struct binary *binary, const struct location *location);
char *binary_callee(struct binary *binary, uint64_t return_address);
char *binary_variable(struct binary *binary, uint64_t address, bool thorough);

/* NULL without DWARF. */
struct source *binary_source(struct binary *binary);
