/* Finds the site in a stack that has a script's frames: the user's own line, if there is one. */
#pragma once

#include "aggregate/rules/site.h"

/* Moves the sites of such a stack, to `start` or above. Leaves any other stack's as they are. */
void script_site_place(struct frame_cache *cache, const struct stack *stack, uint32_t start,
                       struct boundaries *found);
