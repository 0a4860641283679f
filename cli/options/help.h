/* The help, made from the table of options. */
#pragma once

#include "cli/options/table.h"

#include <stdio.h>

/* The man page quotes these. In the forms and examples, two blanks part a command from its
 * description.
 */
extern const char help_forms[], help_purpose[], help_examples[], help_statuses[];

/* What the option does, with its default. The caller frees it. */
char *help_describe(const struct option_spec *spec);

/* The forms of the command line, and where to learn more. */
void help_write_usage(FILE *out);
void help_write(FILE *out);
