#include "cli/terminal/message.h"

#include "base/text.h"

#include <stdio.h>

void message(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *raw = xvasprintf(format, arguments);
    va_end(arguments);
    AUTO_FREE char *clean = text_clean(raw);
    fprintf(stderr, "stackshot: %s\n", clean);
}

enum status message_error(struct error *error)
{
    if (!error)
        return STATUS_DONE;
    message("%s", error->message);
    enum error_code code = error->code;
    error_destroy(error);
    if (code == ERROR_USAGE)
        return STATUS_USAGE;
    return code == ERROR_NO_TARGET ? STATUS_NO_TARGET : STATUS_FAILED;
}
