/* Errors as values: a function that can fail returns NULL, or an error that its caller owns. */
#pragma once

#define MUST_CHECK __attribute__((warn_unused_result))
#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))

enum error_code {
    ERROR_FAILED,    /* anything else */
    ERROR_USAGE,     /* the user asked for something that makes no sense */
    ERROR_NO_TARGET, /* there is no such process */
    ERROR_DENIED,    /* the kernel refused access */
    ERROR_FORMAT,    /* a file is not what it should be, or is past a limit */
};

/* The message names the cause and the cure. It may quote a target: clean it before printing. */
struct error {
    enum error_code code;
    char *message;
};

MUST_CHECK PRINTF_LIKE(2, 3) struct error *error_create(enum error_code code, const char *format,
                                                        ...);
/* An ERROR_FAILED whose message ends in the text for `number`, an errno value. */
MUST_CHECK PRINTF_LIKE(2, 3) struct error *error_from_errno(int number, const char *format, ...);
void error_destroy(struct error *error);

/* Returns the earlier of two errors, either of which may be NULL, and destroys the other. */
MUST_CHECK struct error *error_first(struct error *earlier, struct error *later);

/* Returns from the calling function if `call` fails. */
#define TRY(call)                         \
    do {                                  \
        struct error *try_error = (call); \
        if (try_error)                    \
            return try_error;             \
    } while (0)
