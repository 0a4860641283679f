/* A typed table: the form in which every view gives its result, and which every format renders. */
#pragma once

#include "aggregate/rules/category.h"
#include "aggregate/stats/ratio.h"
#include "base/sample.h"
#include "base/vector.h"

/* A place in the program. Its strings are lasting ones, and any may be NULL. */
struct place {
    const char *call; /* what it called there */
    const char *function, *file;
    uint32_t line;
    const char *caller;
    const char *program; /* that it is in; the report clears it unless there are several */
    /* Beside a share of the whole function: the line's own, if that is notably less; or 0. */
    double line_share;
};

enum cell_type {
    CELL_NONE, /* unknown: blank in text, null in JSON */
    CELL_TEXT,
    CELL_FLAG,
    CELL_COUNT,
    CELL_NUMBER,
    CELL_DURATION, /* seconds in JSON, so end the column's key in _s */
    CELL_BYTES,    /* a whole number in JSON, so end the column's key in _bytes */
    CELL_ESTIMATE,
    CELL_CATEGORY,
    CELL_PLACE,
    CELL_STACK,  /* a lasting one, or NULL. Text prints it beneath the row */
    CELL_COUNTS, /* such as thread ids */
};

struct cell {
    enum cell_type type;
    union {
        const char *text;
        bool flag;
        int64_t count;
        double number; /* also a duration */
        struct estimate estimate;
        struct {
            enum category category;
            const char *label; /* a lasting text that people get in place of its own, or NULL */
        };
        struct place place;
        const struct stack *stack;
        struct {
            const int64_t *items;
            size_t count;
        } counts;
    };
};

#define NO_CELL ((struct cell){.type = CELL_NONE})
#define TEXT_CELL(value) ((struct cell){CELL_TEXT, .text = (value)}) /* NULL gives NO_CELL */
#define FLAG_CELL(value) ((struct cell){CELL_FLAG, .flag = (value)})
#define COUNT_CELL(value) ((struct cell){CELL_COUNT, .count = (int64_t)(value)})
#define NUMBER_CELL(value) ((struct cell){CELL_NUMBER, .number = (value)})
#define DURATION_CELL(seconds) ((struct cell){CELL_DURATION, .number = (seconds)})
#define BYTES_CELL(value) ((struct cell){CELL_BYTES, .count = (int64_t)(value)})
#define ESTIMATE_CELL(value) ((struct cell){CELL_ESTIMATE, .estimate = (value)})
#define CATEGORY_CELL(value) ((struct cell){CELL_CATEGORY, .category = (value)})
#define LABELLED_CELL(value, text) \
    ((struct cell){CELL_CATEGORY, .category = (value), .label = (text)})
#define PLACE_CELL(value) ((struct cell){CELL_PLACE, .place = (value)})
#define STACK_CELL(value) ((struct cell){CELL_STACK, .stack = (value)})
#define COUNTS_CELL(array, length) ((struct cell){CELL_COUNTS, .counts = {(array), (length)}})

/* A column or a table without a key is only for people; one without a title, only for programs. */
struct column {
    const char *key;
    const char *title; /* may be "" */
    const char *group; /* neighbours with one group are an object of that name in JSON */
    bool brief;        /* text leaves out its intervals */
};

/* A brief column for each category, in their order. */
/* clang-format off */
#define CATEGORY_COLUMNS(group)                                              \
    {"lock", "lock", (group), true}, {"spin", "spin", (group), true},        \
    {"syscall", "syscall", (group), true}, {"user", "user", (group), true},  \
    {"idle", "idle", (group), true}
/* clang-format on */

struct view_tables {
    struct view_table **items;
    size_t count, capacity;
};

struct row {
    char *heading; /* if set, people get it in place of the cells, though still with any stack */
    struct view_tables nested; /* one with this table's columns makes a tree */
    struct cell cells[];
};

struct view_table {
    const char *key;
    char *title; /* may be "" */
    const struct column *columns;
    size_t width;
    VECTOR(struct row *) rows;
    size_t limit; /* of the rows that text shows before it counts the rest; 0 for all */
    bool wide;    /* text gives the first column a line of its own, rather than shorten it */
    VECTOR(char *) notes;
};

/* `key` and `columns` must last; the title is copied. */
struct view_table *view_tables_add(struct view_tables *tables, const char *key, const char *title,
                                   const struct column *columns, size_t width);
#define VIEW_TABLES_ADD(tables, key, title, columns) \
    view_tables_add((tables), (key), (title), (columns), ARRAY_LENGTH(columns))
void view_tables_deinit(struct view_tables *tables);

/* Copies texts and counts. Columns past the cells given are left unknown. */
struct row *view_table_add_row(struct view_table *table, const struct cell *cells, size_t count);
#define VIEW_TABLE_ADD_ROW(table, ...)                        \
    view_table_add_row((table), (struct cell[]){__VA_ARGS__}, \
                       sizeof((struct cell[]){__VA_ARGS__}) / sizeof(struct cell))

/* A sentence for people, beneath the rows. */
PRINTF_LIKE(2, 3) void view_table_add_note(struct view_table *table, const char *format, ...);

/* These return NULL if there is no such key. */
const struct view_table *view_tables_find(const struct view_tables *tables, const char *key);
const struct cell *view_table_cell(const struct view_table *table, const struct row *row,
                                   const char *key);
