#include "aggregate/formats/grid.h"

#include "aggregate/views/fit.h"
#include "base/text.h"

#include <inttypes.h>
#include <string.h>

#define GAP 2
#define STEP 2 /* of indentation, for what is nested */
#define NARROWEST 12

static const char *const category_colours[CATEGORY_COUNT] = {
    [CATEGORY_LOCK] = "\033[31m", [CATEGORY_SPIN] = "\033[35m", [CATEGORY_SYSCALL] = "\033[36m",
    [CATEGORY_USER] = "\033[32m", [CATEGORY_IDLE] = "\033[2m",
};

struct lane {
    size_t width; /* 0 if the column is not shown */
    bool words;   /* aligned left, and may be shortened */
    bool intervals;
};

struct grid {
    const struct page *page;
    const struct view_table *table;
    size_t indent;
    struct lane *lanes;
    size_t tree_lane; /* the one that shows depth: the last with words */
    bool apart;       /* the first column stands on a line above the others */
};

void page_say(const struct page *page, const char *colour, const char *text, size_t indent)
{
    if (page->colour)
        fputs(colour, page->out);
    fit_paragraph(text, indent, STEP, page->width, page->out);
    if (page->colour)
        fputs(COLOUR_OFF, page->out);
}

static char *counts_text(const struct cell *cell, size_t width)
{
    AUTO_FREE char *text = NULL;
    for (size_t i = 0; i < cell->counts.count && (!text || strlen(text) <= width); i++) {
        AUTO_FREE char *count = xasprintf("%" PRId64, cell->counts.items[i]);
        text_append(&text, ", ", count);
    }
    return fit_text(text ? text : "", width);
}

static char *cell_text(const struct cell *cell, const struct column *column, size_t width)
{
    const struct estimate *share = &cell->estimate;
    switch (cell->type) {
    case CELL_TEXT:
        return strstr(cell->text, "::") ? fit_function(cell->text, width)
                                        : fit_text(cell->text, width);
    case CELL_FLAG:
        return xstrdup(cell->flag ? "yes" : "no");
    case CELL_COUNT:
        return xasprintf("%" PRId64, cell->count);
    case CELL_NUMBER:
        return xasprintf("%.1f", cell->number);
    case CELL_DURATION:
        return duration_text(cell->number);
    case CELL_BYTES:
        return bytes_text((double)cell->count);
    case CELL_ESTIMATE:
        if (column->brief)
            return xasprintf("%5.1f%%", 100 * share->fraction);
        return xasprintf("%5.1f%%  [%4.1f, %4.*f]", 100 * share->fraction, 100 * share->low,
                         share->high < 0.9995, 100 * share->high);
    case CELL_CATEGORY:
        return xstrdup(cell->label ? cell->label : category_label(cell->category));
    case CELL_PLACE:
        return fit_place(&cell->place, width);
    case CELL_COUNTS:
        return counts_text(cell, width);
    default:
        return xstrdup("");
    }
}

static bool is_words(const struct cell *cell)
{
    return cell->type == CELL_TEXT || cell->type == CELL_PLACE || cell->type == CELL_COUNTS ||
           cell->type == CELL_CATEGORY;
}

static size_t rows_shown(const struct view_table *table)
{
    return table->limit && table->limit < table->rows.count ? table->limit : table->rows.count;
}

static void measure(struct grid *grid, const struct view_table *table, size_t depth)
{
    for (size_t r = 0; r < rows_shown(table); r++) {
        const struct row *row = table->rows.items[r];
        for (size_t i = 0; !row->heading && i < table->width; i++) {
            struct lane *lane = &grid->lanes[i];
            if (!table->columns[i].title)
                continue;
            AUTO_FREE char *text = cell_text(&row->cells[i], &table->columns[i], grid->page->width);
            if (is_words(&row->cells[i])) {
                lane->words = true;
                grid->tree_lane = i > grid->tree_lane ? i : grid->tree_lane;
            }
            lane->intervals |= row->cells[i].type == CELL_ESTIMATE && !table->columns[i].brief;
            size_t width = fit_width(text) + (*text && i == grid->tree_lane ? depth : 0);
            lane->width = width > lane->width ? width : lane->width;
        }
        VECTOR_FOR_EACH (nested, &row->nested)
            if ((*nested)->columns == table->columns)
                measure(grid, *nested, depth + 1);
    }
}

/* Takes what is too much from the widest columns of words. */
static void narrow(struct grid *grid)
{
    for (;;) {
        size_t total = grid->indent;
        struct lane *widest = NULL;
        for (struct lane *lane = grid->lanes; lane < grid->lanes + grid->table->width; lane++) {
            total += lane->width ? lane->width + GAP : 0;
            if (lane->words && lane->width > (widest ? widest->width : NARROWEST))
                widest = lane;
        }
        if (!widest || total <= grid->page->width + GAP)
            return;
        if (widest == grid->lanes && grid->table->wide) {
            grid->apart = true;
            widest->width = 0;
        } else {
            widest->width--;
        }
    }
}

/* Blanks are held back until something follows them, so that no line ends in any. */
static void put_field(const struct grid *grid, const struct lane *lane, const char *text,
                      const char *colour, size_t *pending)
{
    size_t width = fit_width(text), spare = lane->width > width ? lane->width - width : 0;
    bool painted = colour && grid->page->colour;
    *pending += lane->words ? 0 : spare;
    if (*text) {
        fprintf(grid->page->out, "%*s%s%s%s", (int)*pending, "", painted ? colour : "", text,
                painted ? COLOUR_OFF : "");
        *pending = 0;
    }
    *pending += GAP + (lane->words ? spare : 0);
}

static char *title_of(const struct grid *grid, size_t i)
{
    const char *title = grid->table->columns[i].title;
    if (!*title || !grid->lanes[i].intervals)
        return xstrdup(title);
    return xasprintf("%s, %g%% CI", title, 100 * grid->page->confidence);
}

/* Returns whether any column has a title. */
static bool measure_titles(struct grid *grid)
{
    bool any = false;
    for (size_t i = 0; i < grid->table->width; i++) {
        if (!grid->lanes[i].width)
            continue;
        AUTO_FREE char *title = title_of(grid, i);
        any |= *title != 0;
        if (fit_width(title) > grid->lanes[i].width)
            grid->lanes[i].width = fit_width(title);
    }
    return any;
}

static void put_titles(const struct grid *grid)
{
    size_t pending = grid->indent;
    for (size_t i = 0; i < grid->table->width; i++) {
        if (!grid->lanes[i].width)
            continue;
        AUTO_FREE char *title = title_of(grid, i);
        put_field(grid, &grid->lanes[i], title, NULL, &pending);
    }
    fputc('\n', grid->page->out);
}

static void put_cells(const struct grid *grid, const struct row *row, size_t depth)
{
    size_t pending = grid->indent;
    if (grid->apart) {
        size_t indent = grid->indent + STEP * depth;
        AUTO_FREE char *text =
            cell_text(row->cells, grid->table->columns, grid->page->width - indent);
        page_say(grid->page, depth ? "" : COLOUR_BOLD, text, indent);
    }
    for (size_t i = 0; i < grid->table->width; i++) {
        struct lane lane = grid->lanes[i];
        if (!lane.width)
            continue;
        /* In a deep tree a name runs past the edge rather than vanish. */
        if (i == grid->tree_lane && depth) {
            pending += depth;
            bool fits = grid->table->wide || lane.width > depth + NARROWEST;
            lane.width = fits ? lane.width - depth : NARROWEST;
        }
        const struct cell *cell = &row->cells[i];
        AUTO_FREE char *text = cell_text(cell, &grid->table->columns[i], lane.width);
        put_field(grid, &lane, text,
                  cell->type == CELL_CATEGORY ? category_colours[cell->category] : NULL, &pending);
    }
    fputc('\n', grid->page->out);
}

/* Names are whole here, as in a debugger, however long the line. */
static void put_stack(FILE *out, const struct stack *stack, int indent)
{
    if (!stack) {
        fprintf(out, "%*s[no stack]\n", indent, "");
        return;
    }
    for (uint32_t i = 0; i < stack->depth; i++) {
        const struct frame *frame = stack->frames[i];
        fprintf(out, "%*s#%-2u %s", indent, "", i, frame->function);
        if (frame->file && frame->line)
            fprintf(out, " (%s:%u)", text_base_name(frame->file), frame->line);
        else if (frame->module && !(frame->flags & FRAME_NAMELESS))
            fprintf(out, " (%s)", frame->module->name);
        fprintf(out, "%s%s%s\n", frame->flags & FRAME_INLINE ? " [inline]" : "",
                frame->flags & FRAME_SIGNAL ? " [signal]" : "",
                frame->flags & FRAME_INFERRED ? " [caller inferred]" : "");
    }
    if (stack->end != STACK_ROOT)
        fprintf(out, "%*s    [cut: %s]\n", indent, "", stack_end_reason(stack->end));
}

static void put_rows(const struct grid *grid, const struct view_table *table, size_t depth)
{
    const struct page *page = grid->page;
    size_t shown = rows_shown(table), beneath = grid->indent + depth + STEP;
    for (size_t r = 0; r < shown; r++) {
        const struct row *row = table->rows.items[r];
        if (row->heading && r)
            fputc('\n', page->out);
        if (row->heading)
            page_say(page, COLOUR_BOLD, row->heading, grid->indent + depth);
        else
            put_cells(grid, row, depth);
        for (size_t i = 0; i < table->width; i++)
            if (row->cells[i].type == CELL_STACK && table->columns[i].title)
                put_stack(page->out, row->cells[i].stack, (int)beneath);
        VECTOR_FOR_EACH (nested, &row->nested) {
            if ((*nested)->columns == table->columns)
                put_rows(grid, *nested, depth + 1);
            else if (grid_is_visible(*nested))
                grid_write(page, *nested, beneath);
        }
    }
    if (shown < table->rows.count)
        fprintf(page->out, "%*s... and %zu more\n", (int)(grid->indent + depth), "",
                table->rows.count - shown);
    VECTOR_FOR_EACH (note, &table->notes)
        fit_paragraph(*note, grid->indent + depth, STEP, page->width, page->out);
}

bool grid_is_visible(const struct view_table *table)
{
    return table->title && (table->rows.count || table->notes.count || !table->width);
}

void grid_write(const struct page *page, const struct view_table *table, size_t indent)
{
    AUTO_FREE struct lane *lanes = xcalloc(table->width + 1, sizeof *lanes);
    struct grid grid = {.page = page, .table = table, .indent = indent, .lanes = lanes};
    if (*table->title)
        page_say(page, COLOUR_BOLD, table->title, indent);
    measure(&grid, table, 0);
    bool titled = measure_titles(&grid);
    narrow(&grid);
    if (titled)
        put_titles(&grid);
    put_rows(&grid, table, 0);
}
