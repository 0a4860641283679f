/* What the live view shows, and how keys change that. */
#pragma once

#include "cli/live/pages.h"
#include "cli/live/screen.h"

/* A zeroed one shows an empty overview. */
struct display {
    enum page_kind page;
    struct page_text text;
    bool paused, ended, quit;
    bool opened; /* the chosen stack is shown, and `text` must stay as it is */
    size_t top;  /* the first line in view */
    size_t chosen;
    unsigned rows, columns;
};

/* Returns whether the page must be laid out again. */
bool display_press(struct display *display, int key);
/* Between screen_begin and screen_show. */
void display_draw(struct display *display, struct screen *screen);
