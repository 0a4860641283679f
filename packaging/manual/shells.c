#include "cli/options/choices.h"
#include "cli/options/help.h"
#include "packaging/manual/parts.h"

#include <string.h>

/* With blanks between, or NULL. */
static char *words_of(const struct option_spec *spec)
{
    return spec->choices ? xstrdup(spec->choices) : choices_of_kind(spec->completion, " ");
}

static bool takes_list(const struct option_spec *spec)
{
    return strstr(spec->argument, "[,");
}

void bash_write_options(FILE *out)
{
    for (size_t i = 0; i < option_count; i++)
        fprintf(out, "        --%s\n", option_table[i].name);
}

static const char *bash_kind(enum completion completion)
{
    switch (completion) {
    case COMPLETE_PID:
        return "pid";
    case COMPLETE_PROCESS_NAME:
        return "name";
    case COMPLETE_FILE:
        return "file";
    case COMPLETE_DIRECTORY:
        return "directory";
    default:
        return "words";
    }
}

void bash_write_arguments(FILE *out)
{
    for (const struct option_spec *spec = option_table; spec < option_table + option_count;
         spec++) {
        if (!spec->argument)
            continue;
        fputs("    ", out);
        for (const char *letter = spec->letters; letter && *letter; letter++)
            fprintf(out, "-%c | ", *letter);
        AUTO_FREE char *words = words_of(spec);
        fprintf(out, "--%s) kind=%s words='%s' list=%s ;;\n", spec->name,
                bash_kind(spec->completion), words ?: "", takes_list(spec) ? "yes" : "");
    }
}

/* Within single quotes, and within a part of a specification. */
static void zsh_write_text(FILE *out, const char *text)
{
    for (; *text; text++) {
        if (*text == '\'')
            fputs("'\\'", out);
        else if (strchr("[]:\\", *text))
            fputc('\\', out);
        fputc(*text, out);
    }
}

static void zsh_write_action(FILE *out, const struct option_spec *spec)
{
    AUTO_FREE char *words = words_of(spec);
    const char *list = takes_list(spec) ? "_sequence " : "";
    if (words)
        fprintf(out, "%scompadd - %s", list, words);
    else if (spec->completion == COMPLETE_PID)
        fprintf(out, "%s_pids", list);
    else if (spec->completion == COMPLETE_PROCESS_NAME)
        fputs("_process_names -a", out);
    else if (spec->completion == COMPLETE_FILE)
        fputs("_files", out);
    else if (spec->completion == COMPLETE_DIRECTORY)
        fputs("_files -/", out);
    else
        fputc(' ', out);
}

/* `joint` tells _arguments how a value may follow the spelling. */
static void zsh_write_spelling(FILE *out, const struct option_spec *spec, const char *spelling,
                               const char *joint)
{
    fputs("    '", out);
    if (spec->repeats) {
        fputc('*', out);
    } else {
        fprintf(out, "(--%s", spec->name);
        for (const char *letter = spec->letters; letter && *letter; letter++)
            fprintf(out, " -%c", *letter);
        fputc(')', out);
    }
    fprintf(out, "%s%s[", spelling, spec->argument ? joint : "");
    AUTO_FREE char *text = help_describe(spec);
    zsh_write_text(out, text);
    fputc(']', out);
    if (spec->argument) {
        fputc(':', out);
        zsh_write_text(out, spec->argument);
        fputc(':', out);
        zsh_write_action(out, spec);
    }
    fputs("'\n", out);
}

void zsh_write_options(FILE *out)
{
    for (const struct option_spec *spec = option_table; spec < option_table + option_count;
         spec++) {
        for (const char *letter = spec->letters; letter && *letter; letter++)
            zsh_write_spelling(out, spec, (char[]){'-', *letter, '\0'}, "+");
        AUTO_FREE char *spelling = xasprintf("--%s", spec->name);
        zsh_write_spelling(out, spec, spelling, "=");
    }
}
