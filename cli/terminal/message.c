#include "cli/terminal/message.h"

#include "aggregate/views/fit.h"
#include "base/text.h"
#include "cli/terminal/terminal.h"

#include <stdio.h>
#include <unistd.h>

void message(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *raw = xvasprintf(format, arguments);
    va_end(arguments);
    AUTO_FREE char *clean = text_clean(raw);
    AUTO_FREE char *line = xasprintf("stackshot: %s", clean);
    /* A log gets one line for each message. */
    if (isatty(STDERR_FILENO))
        fit_paragraph(line, 0, 2, terminal_columns(STDERR_FILENO), stderr);
    else
        fprintf(stderr, "%s\n", line);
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
