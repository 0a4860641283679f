/* Numbers the texts, frames and stacks that a page's data refers to, so each is written once. */
#pragma once

#include "aggregate/json/writer.h"
#include "base/sample.h"
#include "base/table.h"

/* A zeroed one is empty. What it is given must last as long as it does. */
struct id_table {
    struct table texts, frames, stacks;
};

/* These give -1 for NULL. */
int64_t id_table_text(struct id_table *ids, const char *text);
int64_t id_table_stack(struct id_table *ids, const struct stack *stack);

/* Writes "stacks", "frames" and "texts", after everything that refers to them. */
void id_table_write(struct id_table *ids, struct json_writer *writer);
void id_table_deinit(struct id_table *ids);
