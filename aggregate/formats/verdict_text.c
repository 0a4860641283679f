#include "aggregate/formats/verdict_text.h"

void verdict_write(const struct page *page, const struct causes *causes)
{
    VECTOR_FOR_EACH (cause, causes) {
        if (cause->precedence == PRECEDENCE_ALARM)
            continue;
        bool leads = cause == causes->items;
        if (leads)
            fputc('\n', page->out);
        AUTO_FREE char *text = xasprintf("%s Next: %s", cause->text, cause->next);
        page_say(page, leads ? COLOUR_BOLD : "", text, 0);
    }
}
