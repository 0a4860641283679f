/* Lays a table out as text: aligned columns that fit the width, with stacks beneath their rows. */
#pragma once

#include "aggregate/formats/format.h"

#define COLOUR_BOLD "\033[1m"
#define COLOUR_ALARM "\033[1;31m"
#define COLOUR_WARNING "\033[33m"
#define COLOUR_OFF "\033[0m"

struct page {
    FILE *out;
    bool colour;
    size_t width;
    double confidence;
};

/* Whether there is anything in it for people. */
bool grid_is_visible(const struct view_table *table);
void grid_write(const struct page *page, const struct view_table *table, size_t indent);
/* A paragraph, in `colour` if the page has colour. */
void page_say(const struct page *page, const char *colour, const char *text, size_t indent);
