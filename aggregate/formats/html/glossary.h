/* Numbers the texts, frames and stacks that a page's data refers to, so each is written once. */
#pragma once

#include "aggregate/formats/json_writer.h"
#include "base/table.h"

/* A zeroed one is empty. What it is given must last as long as it does. */
struct glossary {
    struct table texts, frames, stacks;
};

/* These give -1 for NULL. */
int64_t glossary_text(struct glossary *glossary, const char *text);
int64_t glossary_stack(struct glossary *glossary, const struct stack *stack);

/* Writes "stacks", "frames" and "texts", after everything that refers to them. */
void glossary_write(struct glossary *glossary, struct writer *writer);
void glossary_deinit(struct glossary *glossary);
