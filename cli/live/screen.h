/* The terminal as a full screen: the one module that knows curses. One thread at a time uses it. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

/* Keys that are no characters. */
enum press {
    PRESS_NONE = -1,
    PRESS_UP = 0x1000,
    PRESS_DOWN,
    PRESS_LEFT,
    PRESS_RIGHT,
    PRESS_PAGE_UP,
    PRESS_PAGE_DOWN,
    PRESS_ENTER,
};

struct screen;

/* Leaves the terminal as it was. Sets the locale, so call it before there are other threads. Call
 * screen_destroy even after an error. */
MUST_CHECK struct error *screen_create(struct screen **screen);
void screen_destroy(struct screen *screen);

/* Blanks the next frame, and gives the terminal's present size. */
void screen_begin(struct screen *screen, unsigned *rows, unsigned *width);
/* The line may have the text format's colours, which last into the next. It is cut at the edge. */
void screen_put(struct screen *screen, unsigned row, const char *line, bool marked);
/* Takes the terminal over, if need be, and shows the frame. */
void screen_show(struct screen *screen, bool anew);
/* Gives the terminal back as it was, until the next screen_show. */
void screen_leave(struct screen *screen);
/* A character or an enum press. Does not wait. */
int screen_key(struct screen *screen);
