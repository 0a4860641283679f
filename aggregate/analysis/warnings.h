/* What a report's reader must know, each thing once. */
#pragma once

#include "base/table.h"
#include "base/vector.h"

/* A zeroed list is empty. */
struct warnings {
    VECTOR(const char *) texts;
    struct table seen;
};

PRINTF_LIKE(2, 3) void warnings_add(struct warnings *warnings, const char *format, ...);
void warnings_deinit(struct warnings *warnings);
