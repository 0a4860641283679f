#include "aggregate/formats/verdict_text.h"

#include <string.h>

#define MOST_LINES 9 /* of a screen of 24 */

/* With no `out`, only counts the lines. */
static size_t say(const struct page *page, FILE *out, const char *colour, const char *text)
{
    AUTO_FREE char *written = NULL;
    size_t size, lines = 0;
    struct page draft = *page;
    if (!(draft.out = open_memstream(&written, &size)))
        memory_exhausted();
    page_say(&draft, colour, text, 0);
    if (fclose(draft.out))
        memory_exhausted();
    for (size_t i = 0; i < size; i++)
        lines += written[i] == '\n';
    if (out)
        fputs(written, out);
    return lines;
}

/* A lesser cause is cut to its first sentence where room is short, and the third left out. */
static size_t write_lesser(const struct page *page, const struct cause *cause, size_t lines,
                           bool second)
{
    AUTO_FREE char *whole = xasprintf("Also: %s Next: %s", cause->text, cause->next);
    if (lines + say(page, NULL, "", whole) <= MOST_LINES)
        return say(page, page->out, "", whole);
    char *end = strstr(whole, ". ");
    if (end)
        end[1] = 0;
    return second || lines + say(page, NULL, "", whole) <= MOST_LINES
               ? say(page, page->out, "", whole)
               : 0;
}

size_t verdict_write(const struct page *page, const struct causes *causes)
{
    if (!causes->count || causes->items->precedence == PRECEDENCE_ALARM)
        return 0;
    AUTO_FREE char *next = xasprintf("Next: %s", causes->items->next);
    fputc('\n', page->out);
    size_t lines = 1 + say(page, page->out, COLOUR_BOLD, causes->items->text);
    lines += say(page, page->out, "", next);
    for (size_t i = 1; i < causes->count; i++)
        lines += write_lesser(page, &causes->items[i], lines, i == 1);
    return lines;
}
