#include "cli/live/pages.h"

#include "aggregate/formats/grid.h"
#include "base/text.h"

#include <string.h>

#define NARROWEST 40
#define STACKS_LISTED 100
#define LINES_KEPT 2000

static const struct view *const views_drawn_on[] = {
    [PAGE_OVERVIEW] = &summary_view,
    [PAGE_THREADS] = &threads_view,
    [PAGE_FUNCTIONS] = &functions_view,
    [PAGE_LOCKS] = &locks_view,
    [PAGE_POLLS] = &polls_view,
    [PAGE_SYSCALLS] = &syscalls_view,
    [PAGE_TREE] = &tree_view,
    [PAGE_STACKS] = &stacks_view,
    [PAGE_COUNT] = NULL,
};

const struct format pages_format = {.name = "live", .needs = views_drawn_on};

const char *page_name(enum page_kind kind)
{
    return views_drawn_on[kind]->name;
}

/* A page that is being written. */
struct draft {
    struct page page;
    char *text;
    size_t size;
};

static void draft_init(struct draft *draft, const struct document *document, unsigned columns)
{
    draft->page = (struct page){.out = open_memstream(&draft->text, &draft->size),
                                .colour = true,
                                .width = columns < NARROWEST ? NARROWEST : columns,
                                .confidence = document->analysis->options.confidence};
    if (!draft->page.out)
        memory_exhausted();
}

static struct lines draft_finish(struct draft *draft)
{
    if (fclose(draft->page.out))
        memory_exhausted();
    struct lines lines = {0};
    for (char *rest = draft->text; rest && *rest && lines.count < LINES_KEPT;)
        VECTOR_PUSH(&lines, xstrdup(strsep(&rest, "\n")));
    free(draft->text);
    return lines;
}

static void lines_deinit(struct lines *lines)
{
    VECTOR_FOR_EACH (line, lines)
        free(*line);
    VECTOR_DEINIT(lines);
}

/* Without its notes, which mostly tell of options. */
static void put_table(const struct page *page, const struct view_table *table, size_t limit)
{
    if (!table || !grid_is_visible(table))
        return;
    struct view_table part = *table;
    part.limit = limit;
    part.notes.count = part.rows.count ? 0 : part.notes.count;
    if (part.width && part.rows.count && ftell(page->out))
        fputc('\n', page->out);
    grid_write(page, &part, 0);
}

static void put_heading(const struct page *page, const struct document *document)
{
    const struct view_tables *summary = document_tables(document, &summary_view);
    AUTO_FREE char *filters = filter_text(document->analysis->options.filter);
    AUTO_FREE char *only = filters ? xasprintf("Only %s", filters) : NULL;
    if (summary->count)
        put_table(page, summary->items[0], 0);
    if (only)
        page_say(page, COLOUR_BOLD, only, 0);
    VECTOR_FOR_EACH (finding, &document->findings)
        if (finding->alarm)
            page_say(page, COLOUR_ALARM, finding->text, 0);
}

static void put_overview(const struct page *page, const struct document *document)
{
    /* Its next step is a command, which is of no use while this has the terminal. */
    VECTOR_FOR_EACH (cause, &document->verdict)
        if (cause->precedence != PRECEDENCE_ALARM)
            page_say(page, cause == document->verdict.items ? COLOUR_BOLD : "", cause->text, 0);
    put_table(page, document_table(document, "summary"), 0);
    put_table(page, document_table(document, "sites"), 4);
    const struct view_table *locks = document_table(document, "locks");
    if (locks && locks->rows.count)
        put_table(page, locks, 1);
    /* Pools, if there are any, and else threads. */
    VECTOR_FOR_EACH (table, document_tables(document, &threads_view)) {
        if (grid_is_visible(*table)) {
            put_table(page, *table, (*table)->limit);
            break;
        }
    }
    VECTOR_FOR_EACH (warning, &document->warnings.texts)
        page_say(page, COLOUR_WARNING, *warning, 0);
}

static struct lines one_stack(const struct document *document, const struct view_table *stacks,
                              size_t index, unsigned columns)
{
    struct view_table part = *stacks;
    part.rows.items += index;
    part.rows.count = 1;
    struct draft draft;
    draft_init(&draft, document, columns);
    grid_write(&draft.page, &part, 0);
    return draft_finish(&draft);
}

static void put_stacks(const struct page *page, const struct document *document,
                       struct page_text *text)
{
    static const struct column columns[] = {{"share", "", .brief = true},
                                            {"category", .title = ""},
                                            {"kind", .title = ""},
                                            {"site", .title = ""}};
    const struct view_table *stacks = document_table(document, "stacks");
    struct view_tables tables = {0};
    struct view_table *list =
        VIEW_TABLES_ADD(&tables, NULL,
                        document->analysis->options.include_idle
                            ? "Stacks, as shares of all thread time"
                            : "Stacks, as shares of active time; idle ones, of all thread time",
                        columns);
    for (size_t i = 0; stacks && i < stacks->rows.count && i < STACKS_LISTED; i++) {
        struct cell cells[ARRAY_LENGTH(columns)];
        for (size_t c = 0; c < ARRAY_LENGTH(columns); c++)
            cells[c] = *view_table_cell(stacks, stacks->rows.items[i], columns[c].key);
        view_table_add_row(list, cells, ARRAY_LENGTH(cells));
        VECTOR_PUSH(&text->stacks, one_stack(document, stacks, i, page->width));
    }
    put_table(page, list, 0);
    view_tables_deinit(&tables);
}

void page_text_init(struct page_text *text, enum page_kind kind, struct report *report,
                    unsigned columns)
{
    *text = (struct page_text){0};
    if (!report_shots(report)) {
        VECTOR_PUSH(&text->lines, xstrdup("Waiting for the first shot"));
        return;
    }
    const struct view *view = views_drawn_on[kind];
    const struct document *document =
        report_preview(report, VIEW_LIST(&summary_view, &threads_view,
                                         kind == PAGE_OVERVIEW ? &locks_view : view));
    struct draft draft;
    draft_init(&draft, document, columns);
    put_heading(&draft.page, document);
    if (kind == PAGE_OVERVIEW)
        put_overview(&draft.page, document);
    else if (kind == PAGE_STACKS)
        put_stacks(&draft.page, document, text);
    else
        VECTOR_FOR_EACH (table, document_tables(document, view))
            put_table(&draft.page, *table, (*table)->limit);
    text->lines = draft_finish(&draft);
}

void page_text_deinit(struct page_text *text)
{
    lines_deinit(&text->lines);
    VECTOR_FOR_EACH (stack, &text->stacks)
        lines_deinit(stack);
    VECTOR_DEINIT(&text->stacks);
}
