/*
 * Reads dictionaries and attributes from an interpreter that goes on running. What it returns can
 * be stale or torn, but it always comes to an end.
 */
#pragma once

#include "sampler/probes/python/layout.h"

struct python_item {
    uint64_t hash; /* 0 where the dictionary keeps none */
    uint64_t key, value;
};

typedef VECTOR(struct python_item) python_item_list;

/* Adds those that have a value. */
void python_dict_items(const struct python_layout *layout, const struct target_reader *target,
                       uint64_t dict, python_item_list *items);

/* Each returns the address of an object, or 0. */
uint64_t python_dict_get(const struct python_layout *layout, const struct target_reader *target,
                         uint64_t dict, const char *key);
/* Of an instance or a module, and never of its class. */
uint64_t python_attribute(const struct python_layout *layout, const struct target_reader *target,
                          uint64_t object, const char *name);
