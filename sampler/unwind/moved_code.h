/*
 * Finds code that a program has copied onto other memory at the same address, to have it on huge
 * pages. The maps show such code as anonymous, or as a deleted file of hugetlbfs.
 */
#pragma once

#include "sampler/target/target.h"

/*
 * Makes each mapping of `code` that holds an ELF file's code look as it did before the move.
 * `earlier` is the last result, and spares a second look at what it has.
 */
void moved_code_restore(const struct target_reader *target, const struct maps *earlier,
                        struct maps *code);
