#include "base/error.h"

#include "base/memory.h"

#include <string.h>

static struct error *wrap(enum error_code code, char *message)
{
    struct error *error = NEW(struct error);
    error->code = code;
    error->message = message;
    return error;
}

struct error *error_create(enum error_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message = xvasprintf(format, arguments);
    va_end(arguments);
    return wrap(code, message);
}

struct error *error_from_errno(int number, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *what = xvasprintf(format, arguments);
    va_end(arguments);
    char buffer[128];
    char *message = xasprintf("%s: %s", what, strerror_r(number, buffer, sizeof buffer));
    free(what);
    return wrap(ERROR_FAILED, message);
}

void error_destroy(struct error *error)
{
    if (!error)
        return;
    free(error->message);
    free(error);
}

struct error *error_first(struct error *earlier, struct error *later)
{
    if (!earlier)
        return later;
    error_destroy(later);
    return earlier;
}
