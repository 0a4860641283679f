/* The help, made from the table of options. */
#pragma once

#include <stdio.h>

/* The forms of the command line, and where to learn more. */
void help_write_usage(FILE *out);
void help_write(FILE *out);
