/* The pages of the live view: lines of text, laid out from a report's tables. */
#pragma once

#include "aggregate/report/report.h"

enum page_kind {
    PAGE_OVERVIEW,
    PAGE_THREADS,
    PAGE_FUNCTIONS,
    PAGE_LOCKS,
    PAGE_POLLS,
    PAGE_SYSCALLS,
    PAGE_TREE,
    PAGE_STACKS,
    PAGE_COUNT,
};

/* Names the views that the pages draw on. It writes nothing. */
extern const struct format pages_format;

const char *page_name(enum page_kind kind);

/* Lines have the text format's colours. A zeroed one is empty. */
struct lines {
    char **items;
    size_t count, capacity;
};

struct page_text {
    struct lines lines;
    VECTOR(struct lines) stacks; /* what the last so many lines open */
};

void page_text_init(struct page_text *text, enum page_kind kind, struct report *report,
                    unsigned columns);
void page_text_deinit(struct page_text *text);
