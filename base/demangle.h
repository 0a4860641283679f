/* Turns a linker's symbol into the name that the programmer wrote. */
#pragma once

#include "base/memory.h"

/*
 * C++, Rust and Fortran names come out qualified, without parameters, return type or hash. Symbol
 * versions and the marks of the optimiser's clones (.cold, .isra.0) are dropped. What is not
 * understood stays as it is. The result is not yet clean text.
 */
NEVER_NULL char *demangle(const char *symbol);

/* Skips the prefix that glibc gives to its internal aliases. */
const char *demangle_skip_internal_prefix(const char *symbol);
/* "name[abi:cxx11]" becomes "name". */
void demangle_drop_abi_tags(char *name);
