/*
 * Reads the table of functions that every Go program carries (.gopclntab), in its four formats. It
 * only points into the image, whose bytes are untrusted and can change.
 */
#pragma once

#include "sampler/unwind/image.h"

/* By the release that brought each. */
enum go_format {
    GO_NONE,
    GO_1_2,
    GO_1_16,
    GO_1_18,
    GO_1_20,
};

/* A zeroed one covers no address. */
struct go_table {
    enum go_format format;
    uint64_t count; /* of functions */
    struct code index, records, names, values, units, files;
    uint64_t text;   /* what the index counts from */
    uint64_t module; /* the address of the runtime's moduledata, from GO_1_18 on; or 0 */
};

enum {
    GO_TOP_FRAME = 1 << 0,
    GO_WRITES_SP = 1 << 1,
};

struct go_function {
    uint64_t start, end;
    uint32_t name, unit, flags;
    uint32_t frame_sizes, files, lines; /* for go_value_at */
    uint32_t value_count, data_count;   /* of further such lists, and of other data */
    struct code rest;                   /* where those are listed */
};

/* Leaves `table` zeroed if the image has none. */
void go_table_find(const struct image *image, struct go_table *table);

bool go_function(const struct go_table *table, uint64_t index, struct go_function *function);
bool go_function_at(const struct go_table *table, uint64_t address, struct go_function *function);
/* What one of the function's lists says for an address in it, or -1. */
int32_t go_value_at(const struct go_table *table, const struct go_function *function, uint32_t list,
                    uint64_t address);
/* The first value of a list that is not negative, or -1. */
int32_t go_first_value(const struct go_table *table, const struct go_function *function,
                       uint32_t list);

/* Without their final NUL; empty if there is none. */
struct code go_name(const struct go_table *table, uint32_t offset);
struct code go_file(const struct go_table *table, const struct go_function *function,
                    int32_t number);

/* The little-endian number at an offset, or 0 if it lies outside. */
uint64_t go_number(struct code code, uint64_t offset, size_t size);
/* The pointer at an address as linked, be it in place or in a relocation; or 0. */
uint64_t go_pointer(const struct image *image, uint64_t address);
