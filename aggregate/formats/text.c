/* The report for a terminal: alarms, the views that were asked for, then warnings. */
#include "aggregate/analysis/hidden_waits.h"
#include "aggregate/formats/verdict_text.h"

#define USUAL_WIDTH 80
#define LEAST_WIDTH 40
/* Of unclassified waits that are worth a word: less would not show. */
#define LEAST_RISE 0.01
#define LEAST_THREADS 0.05
#define VERDICT_AND_SITES 11 /* lines: what a summary with one note leaves of 24 */
#define FEWEST_SITES 2

static void write_fraction(const struct analysis *analysis, FILE *out)
{
    const struct selection *asked = analysis->options.asked;
    struct estimate share = analysis_asked(analysis);
    bool of_all = analysis_basis(analysis, asked->category) == BASIS_ALL;
    const char *label = awaited_label(category_awaited(asked->category, asked->kind), false);
    fprintf(out, "%.1f%% [%.1f, %.1f] %s", 100 * share.fraction, 100 * share.low, 100 * share.high,
            label         ? label
            : asked->kind ? category_label(asked->category)
                          : analysis_label(analysis, asked->category));
    if (asked->kind)
        fprintf(out, " (%s)", asked->kind);
    if (!of_all && !analysis_saw_activity(analysis))
        fputs(": nothing was active", out);
    else
        fprintf(out, ", of %s time (%g%% interval, %.1f threads)", of_all ? "all thread" : "active",
                100 * analysis->options.confidence, share.threads);
    AUTO_FREE char *filters = filter_text(analysis->options.filter);
    fprintf(out, "%s%s", filters ? ", with " : "", filters ? filters : "");
    double untold = analysis_untold(analysis, asked->category);
    if (untold > 0)
        fprintf(out, "; %.0f%% of that time is not told apart from it", 100 * untold);
    struct unclassified_time unclear = analysis_unclassified(analysis);
    if (asked->category == CATEGORY_LOCK && unclear.rise >= LEAST_RISE &&
        unclear.threads >= LEAST_THREADS)
        fprintf(out, "; %.1f more threads are in unclassified waits, see --show locks",
                unclear.threads);
    AUTO_FREE char *hidden = hidden_waits_text(&analysis->catalog);
    if (asked->category == CATEGORY_LOCK && hidden)
        fprintf(out, "; waits for %s are not seen", hidden);
    fputc('\n', out);
}

static void write_filters(const struct page *page, const struct analysis *analysis)
{
    const struct filter *filter = analysis->options.filter;
    AUTO_FREE char *filters = filter_text(filter);
    AUTO_FREE char *text = xasprintf("Only %s", filters);
    page_say(page, COLOUR_BOLD, text, 0);
    struct estimate share = analysis_passed(analysis);
    if (!share.samples || share.fraction >= 1)
        return;
    AUTO_FREE char *size = xasprintf(
        "The shares below are of this part: %.1f%% [%.1f, %.1f] of %s time", 100 * share.fraction,
        100 * share.low, 100 * share.high, basis_name(analysis_shown_basis(analysis)));
    page_say(page, "", size, 0);
}

static void begin_block(const struct page *page, bool *first)
{
    if (!*first)
        fputc('\n', page->out);
    *first = false;
}

/* The summary's sites give way to a long verdict, so that it all fits one screen. */
static void write_section(const struct page *page, const struct document *document,
                          const struct section *section, bool *first)
{
    size_t verdict_lines = 0, more_notes = 0;
    VECTOR_FOR_EACH (each, &section->tables) {
        struct view_table table = **each;
        if (!grid_is_visible(&table))
            continue;
        size_t taken = verdict_lines + more_notes + (*table.title != 0);
        size_t room =
            taken + FEWEST_SITES < VERDICT_AND_SITES ? VERDICT_AND_SITES - taken : FEWEST_SITES;
        if (verdict_lines && *each == view_tables_find(&section->tables, "sites") &&
            table.rows.count > room)
            table.rows.count = room;
        if (*each == view_tables_find(&section->tables, "summary") && table.notes.count)
            more_notes = table.notes.count - 1;
        begin_block(page, first);
        grid_write(page, &table, 0);
        if (section->view == &summary_view && each == section->tables.items)
            verdict_lines = verdict_write(page, &document->verdict);
    }
}

static void write_text(const struct document *document, const struct format_style *style, FILE *out)
{
    if (document->analysis->options.asked) {
        write_fraction(document->analysis, out);
        return;
    }
    struct page page = {out, style->colour, style->columns ? style->columns : USUAL_WIDTH,
                        document->analysis->options.confidence};
    page.width = page.width < LEAST_WIDTH ? LEAST_WIDTH : page.width;
    bool first = true;
    VECTOR_FOR_EACH (finding, &document->findings) {
        if (finding->alarm || finding->leads) {
            begin_block(&page, &first);
            page_say(&page, finding->alarm ? COLOUR_ALARM : COLOUR_BOLD, finding->text, 0);
        }
    }
    if (document->analysis->options.filter->any) {
        begin_block(&page, &first);
        write_filters(&page, document->analysis);
    }
    VECTOR_FOR_EACH (section, &document->sections)
        if (section->shown && !analysis_passed_nothing(document->analysis))
            write_section(&page, document, section, &first);
    if (document->warnings.texts.count)
        begin_block(&page, &first);
    VECTOR_FOR_EACH (warning, &document->warnings.texts) {
        AUTO_FREE char *text = xasprintf("warning: %s", *warning);
        page_say(&page, COLOUR_WARNING, text, 0);
    }
}

const struct format text_format = {
    .name = "text",
    .suffix = ".txt",
    .shows_views = true,
    .write = write_text,
};
