#include "cli/options/values.h"

#include "aggregate/analysis/options.h"
#include "base/clock.h"
#include "base/sample.h"
#include "base/text.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define DIGITS "0123456789"

/* Reads a plain decimal, where strtod alone would take signs, blanks, hexadecimal and "nan". */
static double read_decimal(const char *text, const char **rest)
{
    char *end;
    double value = strtod(text, &end);
    *rest = text + strspn(text, DIGITS ".");
    return end == *rest && end != text ? value : NAN;
}

/* NAN, which is in no range, unless `text` is a decimal with `unit` or nothing after it. */
static double read_quantity(const char *text, const char *unit)
{
    const char *rest;
    double value = read_decimal(text, &rest);
    return !*rest || strcasecmp(rest, unit) == 0 ? value : NAN;
}

/* 0 unless `text` starts with digits that fit. */
static uint64_t read_whole(const char *text, const char **rest)
{
    *rest = text + strspn(text, DIGITS);
    errno = 0;
    uint64_t value = strtoull(text, NULL, 10);
    return *rest == text || errno ? 0 : value;
}

const char *parse_flag(const char *text, void *member)
{
    (void)text;
    *(bool *)member = true;
    return NULL;
}

const char *parse_word(const char *text, void *member)
{
    *(const char **)member = text;
    return *text ? NULL : "a value that is not empty";
}

const char *parse_words(const char *text, void *member)
{
    struct word_list *list = member;
    return parse_word(text, VECTOR_AT(&list->words, list->words.count));
}

const char *parse_directory(const char *text, void *member)
{
    struct stat status;
    if (stat(text, &status) || !S_ISDIR(status.st_mode))
        return "a directory that exists";
    return parse_words(text, member);
}

const char *parse_comma_list(const char *text, void *member)
{
    char **list = member;
    AUTO_FREE char *old = *list;
    *list = old ? xasprintf("%s,%s", old, text) : xstrdup(text);
    return *text ? NULL : "one or more names, with commas between";
}

const char *parse_text_file(const char *text, void *member)
{
    enum {
        LARGEST = 1 << 20
    };
    FILE *in = fopen(text, "re");
    if (!in)
        return "a file that exists and that you may read";
    struct text_file *file = member;
    *file = (struct text_file){.path = text, .text = xcalloc(LARGEST + 2, 1)};
    size_t size = fread(file->text, 1, LARGEST + 1, in);
    bool whole = !ferror(in) && size <= LARGEST && strlen(file->text) == size;
    fclose(in);
    return whole ? NULL : "a text file in UTF-8, of at most 1 MiB";
}

bool looks_like_pids(const char *text)
{
    return strspn(text, DIGITS) && !text[strspn(text, DIGITS ",")];
}

static void add_pid(struct pid_list *list, pid_t pid)
{
    VECTOR_FOR_EACH (known, &list->pids)
        if (*known == pid)
            return;
    VECTOR_PUSH(&list->pids, pid);
}

const char *parse_pids(const char *text, void *member)
{
    /* pidof puts blanks between them, and pgrep new lines. */
    static const char separators[] = ", \n";
    do {
        uint64_t pid = read_whole(text, &text);
        if (!pid || pid > INT_MAX || !strchr(separators, *text))
            return "process ids, such as 4121 or 4121,4122 (--name takes a name)";
        add_pid(member, (pid_t)pid);
        text += strspn(text, separators);
    } while (*text);
    return NULL;
}

const char *parse_count(const char *text, void *member)
{
    uint64_t count = *(uint64_t *)member = read_whole(text, &text);
    return count && !*text ? NULL : "a whole number from 1 up, such as 200";
}

const char *parse_rate(const char *text, void *member)
{
    double rate = *(double *)member = read_quantity(text, "Hz");
    return rate >= 0.001 && rate <= 100000 ? NULL : "shots a second from 0.001 to 100000";
}

const char *parse_duration(const char *text, void *member)
{
    if (duration_parse(text, member) && *(int64_t *)member >= MILLISECOND)
        return NULL;
    return "a time from 1ms to 3650d, such as 500ms, 30s, 10m, 2h or 7d";
}

const char *parse_percent(const char *text, void *member)
{
    double share = *(double *)member = read_quantity(text, "%") / 100;
    return share <= 1 ? NULL : "a percentage from 0 to 100";
}

const char *parse_overhead(const char *text, void *member)
{
    bool valid = !parse_percent(text, member) && *(double *)member > 0;
    return valid ? NULL : "a percentage above 0 and up to 100, such as 2";
}

const char *parse_precision(const char *text, void *member)
{
    bool valid = !parse_overhead(text, member) && *(double *)member < 0.5;
    return valid ? NULL : "percentage points above 0 and below 50, such as 2";
}

const char *parse_confidence(const char *text, void *member)
{
    double level = *(double *)member = read_quantity(text, "%") / (strchr(text, '%') ? 100 : 1);
    return level >= 0.5 && level < 1 ? NULL : "a level from 0.5 and below 1, such as 0.95 or 95%";
}

const char *parse_stop_mode(const char *text, void *member)
{
    static const char *const names[] = {
        [STOP_RUNNING] = "running", [STOP_ALL] = "all", [STOP_NONE] = "none"};
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        if (strcmp(text, names[i]) == 0) {
            *(enum stop_mode *)member = (enum stop_mode)i;
            return NULL;
        }
    }
    return "running, all or none";
}

const char *parse_frames(const char *text, void *member)
{
    static const char *const names[] = {
        [FRAMES_MIXED] = "mixed", [FRAMES_NATIVE] = "native", [FRAMES_SCRIPT] = "script"};
    for (enum frame_choice choice = 0; choice < ARRAY_LENGTH(names); choice++) {
        if (strcasecmp(text, names[choice]) == 0) {
            *(enum frame_choice *)member = choice;
            return NULL;
        }
    }
    return "mixed, native or script";
}

const char *parse_grain(const char *text, void *member)
{
    for (enum grain grain = 0; grain < GRAIN_COUNT; grain++) {
        if (strcasecmp(text, grain_name(grain)) == 0) {
            *(enum grain *)member = grain;
            return NULL;
        }
    }
    return "function, line or module";
}
