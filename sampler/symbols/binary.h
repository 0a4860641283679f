/* All that names the addresses of one ELF image: its symbols, its debug files and its DWARF. */
#pragma once

#include "sampler/symbols/debug_file.h"
#include "sampler/symbols/dwarf/source.h"

/* Never NULL: an image that is damaged just has no names. */
struct binary *binary_create(struct debug_search *search, const struct image *image);
void binary_destroy(struct binary *binary);

/* Fills `frames`, or leaves them empty. Any of them may lack a name. */
void binary_frames(struct binary *binary, const struct location *location, source_frames *frames);

/* Each returns a demangled name, which the caller frees and has yet to clean, or NULL. */
char *binary_callee(struct binary *binary, uint64_t return_address);
char *binary_variable(struct binary *binary, uint64_t address, bool thorough);
