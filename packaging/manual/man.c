#include "aggregate/formats/format.h"
#include "cli/options/choices.h"
#include "cli/options/help.h"
#include "packaging/manual/parts.h"

#include <string.h>

/* roff would make typographic signs of these, which a shell does not take. */
static void write_span(FILE *out, const char *text, size_t length)
{
    static const char *const escapes[256] = {
        ['-'] = "\\-",   ['\\'] = "\\e",  ['\''] = "\\(aq", ['`'] = "\\(ga",
        ['~'] = "\\(ti", ['^'] = "\\(ha", ['.'] = "\\&.",
    };
    for (size_t i = 0; i < length; i++) {
        const char *escape = escapes[(unsigned char)text[i]];
        if (escape)
            fputs(escape, out);
        else
            fputc(text[i], out);
    }
}

static void write_text(FILE *out, const char *text)
{
    write_span(out, text, strlen(text));
}

/* Each line is a command, two blanks or more, and a gloss. */
static void write_commands(FILE *out, const char *lines)
{
    while (*lines) {
        const char *command = lines + strspn(lines, " ");
        const char *end = strchrnul(command, '\n');
        const char *gap = memmem(command, end - command, "  ", 2) ?: end;
        const char *gloss = gap + strspn(gap, " ");
        fputs(".TP\n\\fB", out);
        write_span(out, command, gap - command);
        fputs("\\fR\n", out);
        write_span(out, gloss, end - gloss);
        fputc('\n', out);
        lines = *end ? end + 1 : end;
    }
}

/* The page has headings of its own. */
static const char *after_label(const char *text)
{
    return strchr(text, ':') + 2;
}

void man_write_forms(FILE *out)
{
    write_commands(out, after_label(help_forms));
}

void man_write_purpose(FILE *out)
{
    write_text(out, help_purpose);
}

void man_write_examples(FILE *out)
{
    write_commands(out, help_examples);
}

void man_write_statuses(FILE *out)
{
    write_text(out, after_label(help_statuses));
}

static void write_option(FILE *out, const struct option_spec *spec)
{
    fputs(".TP\n", out);
    for (const char *letter = spec->letters; letter && *letter; letter++)
        fprintf(out, "\\fB\\-%c\\fR, ", *letter);
    fputs("\\fB\\-\\-", out);
    write_text(out, spec->name);
    if (spec->argument) {
        fputs(" \\fI", out);
        write_text(out, spec->argument);
    }
    fputs("\\fR\n", out);
    AUTO_FREE char *text = help_describe(spec);
    write_text(out, text);
    AUTO_FREE char *choices = choices_of_kind(spec->completion, ", ");
    if (choices) {
        fputs("\n.br\nChoices: ", out);
        write_text(out, choices);
    }
    fputc('\n', out);
}

void man_write_options(FILE *out)
{
    for (enum option_group group = 0; group < GROUP_COUNT; group++) {
        fprintf(out, ".SS %s\n", option_group_titles[group]);
        for (size_t i = 0; i < option_count; i++)
            if (option_table[i].group == group)
                write_option(out, &option_table[i]);
    }
}

void man_write_formats(FILE *out)
{
    for (size_t i = 0; format_at(i); i++)
        fprintf(out, ".TP 14\n.B %s\n%s\n", format_at(i)->suffix, format_at(i)->name);
}
