/* Decodes the three forms of CPython's line tables. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct line_table {
    unsigned minor; /* of the Python that made it */
    const uint8_t *bytes;
    size_t size;
    bool whole;
    int32_t first_line;
};

/* `instruction` counts bytes up to 3.9, and then instructions. Returns 0 if it has no line. */
uint32_t python_line_of(const struct line_table *table, int32_t instruction);
