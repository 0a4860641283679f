/* Stands before a run's sink, and adds the lock counts just before the run ends. */
#pragma once

#include "sampler/counts/reader.h"
#include "sampler/counts/segment.h"

struct count_stage {
    struct sink sink;
    struct sink *next;
    const struct lock_segment *segment;
    struct lock_reader reader;
    struct table programs; /* the paths of those that were sampled */
    bool failed;
};

/* The images and the symbolizer are used only at the end, when no other thread may use them. */
void count_stage_init(struct count_stage *stage, const struct lock_segment *segment,
                      struct image_cache *images, struct symbolizer *symbolizer, struct sink *next);
void count_stage_deinit(struct count_stage *stage);
