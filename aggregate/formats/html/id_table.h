/*
 * Numbers the texts, frames, stacks, places and lists of columns that a page's data refers to, so
 * that each is written once however many reports share it.
 */
#pragma once

#include "aggregate/json/writer.h"
#include "aggregate/views/view_table.h"
#include "base/table.h"

/* A zeroed one is empty. It goes by content, and keeps no pointer that it is given. */
struct id_table {
    struct table texts, frames, stacks, places, layouts;
    struct table lines; /* that frames and places name */
};

/* These two give -1 for NULL. */
int32_t id_table_text(struct id_table *ids, const char *text);
int32_t id_table_stack(struct id_table *ids, const struct stack *stack);
int32_t id_table_place(struct id_table *ids, const struct place *place);
int32_t id_table_layout(struct id_table *ids, const struct view_table *table);

/* Whether some frame or place so far is on that line. */
bool id_table_has_line(const struct id_table *ids, const char *file, uint32_t line);

/* Writes the lists, after everything that refers to them. */
void id_table_write(const struct id_table *ids, struct json_writer *writer);
void id_table_deinit(struct id_table *ids);
