/* Messages on stderr. Each is one line, cleaned of control characters. */
#pragma once

#include "base/error.h"
#include "cli/status.h"

PRINTF_LIKE(1, 2) void message(const char *format, ...);

/* Prints and destroys `error`, which may be NULL, and returns the status that it calls for. */
enum status message_error(struct error *error);
