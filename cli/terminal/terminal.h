/* What a descriptor can show. */
#pragma once

#include <stdbool.h>

/* 80 for anything but a terminal that knows its width. */
unsigned terminal_columns(int fd);
bool terminal_has_colour(int fd);
/* Whether a line may be drawn and redrawn there: not by a background job, over the prompt. */
bool terminal_can_redraw(int fd);
