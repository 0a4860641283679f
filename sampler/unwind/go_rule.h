/* The rules for Go's code, from its runtime's own table, which stripping leaves in. */
#pragma once

#include "sampler/unwind/rule.h"

/* Fills in a rule that has room for its recoveries. Fails if the address is not in Go's code. */
bool go_rule_derive(struct cached_image *cached, uint64_t address, bool is_return,
                    struct rule *rule);
