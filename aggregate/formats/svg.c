/* A flame graph that stands alone: no script, and each box's numbers in its tooltip. */
#include "aggregate/formats/format.h"
#include "aggregate/views/fit.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

/* In pixels, all whole: the locale's decimal point may be a comma. */
#define WIDTH 1200
#define MARGIN 10
#define GRAPH_WIDTH (WIDTH - 2 * MARGIN)
#define TOP 56
#define ROW 18
#define LETTER 7
#define PADDING 3
#define FEWEST_LETTERS 4

/* After Okabe and Ito, and light enough for black text. The HTML report has the same. */
static const char *const fills[CATEGORY_COUNT] = {
    [CATEGORY_LOCK] = "#ee7a45", [CATEGORY_SPIN] = "#f3d355", [CATEGORY_SYSCALL] = "#86c5f4",
    [CATEGORY_USER] = "#2fae96", [CATEGORY_IDLE] = "#d3d7dd",
};

struct weighted_stack {
    const struct stack *stack;
    enum category category;
    double threads; /* in proportion to time, which samples are not if the rate changed */
    uint64_t samples;
};

struct graph {
    VECTOR(struct weighted_stack) stacks;
    double threads;
    const char *basis;
};

static bool is_cut(const struct weighted_stack *item)
{
    return !item->stack || (item->stack->end != STACK_ROOT && item->stack->end != STACK_ABRIDGED);
}

/* The category, a placeholder for any missing callers, the frames from the root, and then NULL. */
static const char *name_at(const struct weighted_stack *item, size_t level)
{
    if (!level--)
        return category_label(item->category);
    if (is_cut(item) && !level--)
        return item->stack ? "[callers unknown]" : "[no stack]";
    const struct stack *stack = item->stack;
    return stack && level < stack->depth ? stack->frames[stack->depth - 1 - level]->function : NULL;
}

/* Stacks that end come after those that go on, so a frame's own time is at its right. */
static int by_names(const void *left, const void *right)
{
    const struct weighted_stack *a = left, *b = right;
    int order = (int)a->category - (int)b->category;
    for (size_t level = 1; !order; level++) {
        const char *one = name_at(a, level), *other = name_at(b, level);
        if (!one || !other)
            return !one - !other;
        order = one == other ? 0 : strcmp(one, other);
    }
    return order;
}

/* Clean text has no character that XML forbids. */
static void put_escaped(const char *text, FILE *out)
{
    for (; *text; text++) {
        if (strchr("<>&", *text))
            fprintf(out, "&#%d;", *text);
        else
            fputc(*text, out);
    }
}

static void put_box(const struct graph *graph, const struct weighted_stack *sum, size_t level,
                    long left, long width, FILE *out)
{
    const char *name = name_at(sum, level);
    fputs("<g><title>", out);
    put_escaped(name, out);
    fprintf(out, "\n%.1f%% of %s time, %llu sample%s</title>", 100 * sum->threads / graph->threads,
            graph->basis, (unsigned long long)sum->samples, sum->samples == 1 ? "" : "s");
    fprintf(out, "<rect x='%ld' y='%zu' width='%ld' height='%d' fill='%s'/>", MARGIN + left,
            TOP + level * ROW, width, ROW, fills[sum->category]);
    long letters = (width - 2L * PADDING) / LETTER;
    if (letters >= FEWEST_LETTERS) {
        AUTO_FREE char *whole =
            level ? xstrdup(name)
                  : xasprintf("%s %.1f%%", name, 100 * sum->threads / graph->threads);
        AUTO_FREE char *label =
            fit_function(level || (long)strlen(whole) <= letters ? whole : name, letters);
        fprintf(out, "<text x='%ld' y='%zu'>", MARGIN + left + PADDING,
                TOP + (level + 1) * ROW - ROW / 4 - 1);
        put_escaped(label, out);
        fputs("</text>", out);
    }
    fputs("</g>\n", out);
}

/* Returns the number of rows that it takes. With `out` NULL it only measures. */
static size_t put_level(const struct graph *graph, const struct weighted_stack *item,
                        const struct weighted_stack *end, size_t level, double before, FILE *out)
{
    size_t rows = level;
    for (const struct weighted_stack *next; item < end && name_at(item, level); item = next) {
        struct weighted_stack sum = *item;
        for (next = item + 1;
             next < end && !text_compare(name_at(next, level), name_at(item, level)); next++) {
            sum.threads += next->threads;
            sum.samples += next->samples;
        }
        double scale = GRAPH_WIDTH / graph->threads;
        if (sum.threads * scale >= 1) {
            long left = lround(before * scale), right = lround((before + sum.threads) * scale);
            if (out)
                put_box(graph, &sum, level, left, right - left, out);
            size_t below = put_level(graph, item, next, level + 1, before, out);
            rows = below > rows ? below : rows;
        }
        before += sum.threads;
    }
    return rows;
}

static void gather_stacks(struct graph *graph, const struct document *document)
{
    const struct view_table *stacks = document_table(document, "stacks");
    enum basis basis = analysis_shown_basis(document->analysis);
    graph->basis = basis_name(basis);
    VECTOR_FOR_EACH (row, &stacks->rows) {
        struct estimate share = view_table_cell(stacks, *row, "share")->estimate;
        struct weighted_stack item = {view_table_cell(stacks, *row, "frames")->stack,
                                      view_table_cell(stacks, *row, "category")->category,
                                      share.threads, share.samples};
        if (item.threads > 0 && (basis == BASIS_ALL || item.category != CATEGORY_IDLE)) {
            VECTOR_PUSH(&graph->stacks, item);
            graph->threads += item.threads;
        }
    }
    VECTOR_SORT(&graph->stacks, by_names);
}

static void put_heading(const struct document *document, const struct graph *graph, FILE *out)
{
    const struct view_tables *summary = document_tables(document, &summary_view);
    const char *title = summary->count ? summary->items[0]->title : "No samples";
    fprintf(out, "<text x='%d' y='24' font-size='15' font-weight='bold'>", MARGIN);
    put_escaped(title, out);
    fprintf(out, "</text>\n<text x='%d' y='44'>Widths are shares of %s time. Callers are above.",
            MARGIN, graph->basis);
    AUTO_FREE char *filters = filter_text(document->analysis->options.filter);
    AUTO_FREE char *only = filters ? xasprintf(" Only %s", filters) : xstrdup("");
    AUTO_FREE char *clean = text_clean(only);
    put_escaped(clean, out);
    fputs("</text>\n", out);
}

static void write_svg(const struct document *document,
                      const struct format_style *style __attribute__((unused)), FILE *out)
{
    struct graph graph = {0};
    gather_stacks(&graph, document);
    const struct weighted_stack *first = graph.stacks.items,
                                *end = first ? first + graph.stacks.count : NULL;
    size_t height = TOP + put_level(&graph, first, end, 0, 0, NULL) * ROW + MARGIN;
    fprintf(out,
            "<?xml version='1.0' encoding='UTF-8'?>\n"
            "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%zu' viewBox='0 0 %d %zu' "
            "font-family='monospace' font-size='11'>\n"
            "<style>g rect { stroke: #fff; stroke-width: 0.5 } g:hover rect { opacity: 0.7 }"
            "</style>\n<rect width='100%%' height='100%%' fill='#fff'/>\n",
            WIDTH, height, WIDTH, height);
    put_heading(document, &graph, out);
    put_level(&graph, first, end, 0, 0, out);
    fputs("</svg>\n", out);
    VECTOR_DEINIT(&graph.stacks);
}

const struct format svg_format = {
    .name = "svg",
    .suffix = ".svg",
    .needs = VIEW_LIST(&summary_view, &stacks_view),
    .write = write_svg,
};
