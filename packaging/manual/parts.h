/* The parts of the man page and of the completions that come from stackshot's own tables. */
#pragma once

#include <stdio.h>

void man_write_forms(FILE *out);
void man_write_purpose(FILE *out);
void man_write_options(FILE *out);
void man_write_formats(FILE *out);
void man_write_examples(FILE *out);
void man_write_statuses(FILE *out);

/* The long options, one a line. */
void bash_write_options(FILE *out);
/* For each option with an argument, an arm of a `case` that sets `kind`, `words` and `list`. */
void bash_write_arguments(FILE *out);
/* The specifications that _arguments reads, one a line. */
void zsh_write_options(FILE *out);
