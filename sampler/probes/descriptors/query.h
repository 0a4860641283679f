/* Who asks about a descriptor, through which of its threads, and when. */
#pragma once

#include "sampler/probes/descriptors/time_budget.h"
#include "sampler/target/target.h"

struct query {
    struct target_reader target;
    unsigned batch; /* counts from 1. No search is made twice in a batch */
    struct time_budget *budget;
};
