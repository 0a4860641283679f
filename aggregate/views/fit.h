/* Fits names and sentences into a terminal's width. The caller frees what these return. */
#pragma once

#include "aggregate/views/view_table.h"

#include <stdio.h>

/* In characters, each taken to fill one column. */
size_t fit_width(const char *text);
/* Cuts the end, and marks the cut. */
char *fit_text(const char *text, size_t width);
/* Gives up template arguments first, then outer namespaces, then the end. */
char *fit_function(const char *name, size_t width);
/* " (halo.c:12)", " (40% at halo.c:12)", or "" without a file. */
char *fit_source(const struct place *place);
/* "MPI_Recv < exchange (halo.c:12) < main". Gives up the caller before the function's name. */
char *fit_place(const struct place *place, size_t width);
/* Breaks lines at spaces and newlines. A line broken at a space goes on `hang` further in. */
void fit_paragraph(const char *text, size_t indent, size_t hang, size_t width, FILE *out);
