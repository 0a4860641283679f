/* fill_template TEMPLATE OUTPUT copies a file, and replaces each line that names a part. */
#include "base/memory.h"
#include "packaging/manual/parts.h"

#include <err.h>
#include <string.h>

static void write_title(FILE *out)
{
    fputs(".TH STACKSHOT 1 \"\" \"stackshot " STACKSHOT_VERSION "\" \"User Commands\"\n", out);
}

static const struct {
    const char *line;
    void (*write)(FILE *out);
} parts[] = {
    {"@MAN_TITLE@\n", write_title},
    {"@MAN_FORMS@\n", man_write_forms},
    {"@MAN_PURPOSE@\n", man_write_purpose},
    {"@MAN_OPTIONS@\n", man_write_options},
    {"@MAN_FORMATS@\n", man_write_formats},
    {"@MAN_EXAMPLES@\n", man_write_examples},
    {"@MAN_STATUSES@\n", man_write_statuses},
    {"@BASH_OPTIONS@\n", bash_write_options},
    {"@BASH_ARGUMENTS@\n", bash_write_arguments},
    {"@ZSH_OPTIONS@\n", zsh_write_options},
};

static void write_part(FILE *out, const char *line)
{
    for (size_t i = 0; i < ARRAY_LENGTH(parts); i++) {
        if (strcmp(line, parts[i].line) == 0) {
            parts[i].write(out);
            return;
        }
    }
    errx(1, "there is no part %s", line);
}

int main(int argc, char *argv[])
{
    if (argc != 3)
        errx(2, "give a template and an output");
    FILE *in = fopen(argv[1], "re");
    FILE *out = in ? fopen(argv[2], "we") : NULL;
    if (!out)
        err(1, "%s", argv[in ? 2 : 1]);
    AUTO_FREE char *line = NULL;
    for (size_t size = 0; getline(&line, &size, in) > 0;) {
        if (line[0] == '@')
            write_part(out, line);
        else
            fputs(line, out);
    }
    if (ferror(in) || fclose(in) || ferror(out) || fclose(out))
        err(1, "cannot make %s", argv[2]);
    return 0;
}
