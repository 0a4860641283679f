#include "cli/options/help.h"

#include "cli/options/choices.h"

#include <string.h>

#define WIDTH 79
#define HELP_COLUMN 28

const char help_forms[] =
    "Usage: stackshot [OPTIONS] -p PID[,PID...]      attach to running processes\n"
    "       stackshot [OPTIONS] --name PATTERN       attach to yours, by name\n"
    "       stackshot [OPTIONS] --job JOBID          sample a Slurm job on all nodes\n"
    "       stackshot [OPTIONS] -- COMMAND [ARG...]  launch, and sample to its end\n"
    "       stackshot [OPTIONS] FILE|DIR|- ...       read recordings, cores or dumps\n"
    "       stackshot [OPTIONS]                      report on your last run\n";

const char help_purpose[] =
    "Looks at every thread of a program at random instants, and reports the share\n"
    "of its time in lock wait, poll spin, syscalls and user code, with the causes.\n";

const char help_examples[] =
    "  stackshot -p 4121                      200 shots in 4 s, then a summary\n"
    "  stackshot --fraction lock              the share of lock wait in that run\n"
    "  stackshot -n 1 --show stacks 4121      every thread's stack, as pstack gives\n"
    "  stackshot -o run.stackshot -- ./app    record a command from start to end\n"
    "  stackshot run.stackshot -o run.json    turn the recording into JSON\n"
    "  mpirun stackshot -o shots/ -- ./app    one recording for each rank\n";

const char help_statuses[] =
    "Exit status: 0 done, 1 failed, 2 usage, 3 no such target, 4 above --fail-above,\n"
    "5 a deadlock or a hung parallel job, with --fail-on-hang.\n"
    "When launching, the command's own.\n";

/* Fills the right-hand column, from a line on which `column` characters stand. */
static void write_wrapped(FILE *out, int column, const char *text)
{
    for (bool first = true; *text; first = false) {
        int length = (int)strcspn(text, " ");
        if (first ? column + 2 > HELP_COLUMN : column + 1 + length > WIDTH) {
            fputc('\n', out);
            column = 0;
        }
        int gap = column < HELP_COLUMN ? HELP_COLUMN - column : 1;
        column += fprintf(out, "%*s%.*s", gap, "", length, text);
        text += length + strspn(text + length, " ");
    }
    fputc('\n', out);
}

char *help_describe(const struct option_spec *spec)
{
    return spec->initial ? xasprintf("%s (default %s)", spec->help, spec->initial)
                         : xasprintf("%s%s", spec->help, spec->repeats ? "; may repeat" : "");
}

static void write_choices(FILE *out, const char *title, enum completion kind)
{
    AUTO_FREE char *names = choices_of_kind(kind, ", ");
    write_wrapped(out, fprintf(out, "%s", title), names);
}

static void write_option(FILE *out, const struct option_spec *spec)
{
    int column = fprintf(out, "  ");
    for (const char *letter = spec->letters; letter && *letter; letter++)
        column += fprintf(out, "-%c, ", *letter);
    column += fprintf(out, "--%s", spec->name);
    if (spec->argument)
        column += fprintf(out, " %s", spec->argument);
    AUTO_FREE char *text = help_describe(spec);
    write_wrapped(out, column, text);
}

void help_write_usage(FILE *out)
{
    fprintf(out, "%sSee stackshot --help for the options, and for examples.\n", help_forms);
}

void help_write(FILE *out)
{
    fprintf(out, "%s\n%s", help_forms, help_purpose);
    for (enum option_group group = 0; group < GROUP_COUNT; group++) {
        fprintf(out, "\n%s:\n", option_group_titles[group]);
        for (size_t i = 0; i < option_count; i++)
            if (option_table[i].group == group)
                write_option(out, &option_table[i]);
    }
    fputc('\n', out);
    write_choices(out, "Views:", COMPLETE_VIEW);
    write_choices(out, "Formats:", COMPLETE_FORMAT);
    fprintf(out, "\nExamples:\n%s\n%s", help_examples, help_statuses);
}
