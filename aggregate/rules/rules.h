/* The ordered table of rules, and the parser of its text form. See docs/categories.md. */
#pragma once

#include "aggregate/rules/category.h"
#include "aggregate/rules/condition.h"
#include "base/table.h"

/* The text of builtin.rules. */
extern const char builtin_rules[];

struct rule {
    enum category category;
    const char *kind;   /* "" if it names none. Equal kinds are the same pointer */
    const char *source; /* the file's name, or "built-in" */
    unsigned line;
    const char *text;
    VECTOR(struct condition) conditions; /* all must hold */
};

struct rule_list {
    struct rule *items;
    size_t count, capacity;
};

struct rules {
    struct rule_list samples;   /* the first that holds decides; the last always holds */
    struct rule_list libraries; /* frames that are not the program's own */
    struct rule_list mpi;       /* frames that enter MPI */
    struct rule_list starters;  /* frames that only start a thread */
    size_t frame_conditions;
    struct table strings;
};

/*
 * The user's rules, unless `text` is NULL, ahead of the built-in ones. A bad one is an ERROR_USAGE
 * that begins "SOURCE:LINE: ".
 */
MUST_CHECK struct error *rules_create(const char *text, const char *source, struct rules **rules);
void rules_destroy(struct rules *rules);

/* ERROR_USAGE, naming the kinds that exist, unless some sample could be of CATEGORY[/KIND]. */
MUST_CHECK struct error *rules_find_kind(const struct rules *rules, const char *text,
                                         enum category *category, const char **kind);
