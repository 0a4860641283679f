#include "aggregate/analysis/warnings.h"

#include "base/text.h"

void warnings_add(struct warnings *warnings, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *raw = xvasprintf(format, arguments);
    va_end(arguments);
    AUTO_FREE char *text = text_clean(raw);
    const char *kept = table_intern(&warnings->seen, text);
    if (table_count(&warnings->seen) > warnings->texts.count)
        VECTOR_PUSH(&warnings->texts, kept);
}

void warnings_deinit(struct warnings *warnings)
{
    VECTOR_DEINIT(&warnings->texts);
    table_deinit(&warnings->seen);
}
