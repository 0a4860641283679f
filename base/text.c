#include "base/text.h"

#include "base/clock.h"
#include "base/limits.h"

#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

/* Controls, and the marks that break a line or reorder it on screen. */
static bool is_unsafe(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069) || (code >= 0xd800 && code <= 0xdfff) ||
           code == 0xfffe || code == 0xffff || code > 0x10ffff;
}

/* The length of the character at `at`, or 0 if it is malformed or unsafe. */
static size_t safe_length(const unsigned char *at)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    size_t length = *at < 0x80 ? 1 : *at < 0xc0 ? 0 : *at < 0xe0 ? 2 : *at < 0xf0 ? 3 : 4;
    if (!length || *at >= 0xf8)
        return 0;
    uint32_t code = length == 1 ? *at : *at & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (at[i] & 0x3f);
    }
    return code < smallest[length] || is_unsafe(code) ? 0 : length;
}

char *text_clean(const char *bytes)
{
    static const char ellipsis[] = "...";
    char clean[LIMIT_TEXT + sizeof "\\xNN"];
    size_t used = 0, cut = 0;
    for (const unsigned char *at = (const unsigned char *)bytes; *at;) {
        size_t length = safe_length(at);
        if (length) {
            memcpy(clean + used, at, length);
            used += length;
            at += length;
        } else {
            used += (size_t)sprintf(clean + used, "\\x%02x", *at++);
        }
        if (used + strlen(ellipsis) <= LIMIT_TEXT)
            cut = used;
        if (used > LIMIT_TEXT)
            return xasprintf("%.*s%s", (int)cut, clean, ellipsis);
    }
    clean[used] = '\0';
    return xstrndup(clean, used);
}

int text_compare(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) : (a != NULL) - (b != NULL);
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), tail = strlen(suffix);
    return length >= tail && strcmp(text + length - tail, suffix) == 0;
}

const char *text_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

void text_append(char **text, const char *separator, const char *more)
{
    char *longer = *text ? xasprintf("%s%s%s", *text, separator, more) : xstrdup(more);
    free(*text);
    *text = longer;
}

char *duration_text(double seconds)
{
    if (seconds > 0 && seconds < 999.5e-9)
        return xasprintf("%.0f ns", seconds * 1e9);
    if (seconds < 0.001)
        return xasprintf("%.0f us", seconds * 1e6);
    if (seconds < 1)
        return xasprintf("%.0f ms", seconds * 1e3);
    if (seconds < 120)
        return xasprintf("%.1f s", seconds);
    if (seconds < 7200)
        return xasprintf("%.1f min", seconds / 60);
    return xasprintf("%.1f h", seconds / 3600);
}

bool text_matches(const char *pattern, const char *name)
{
    const char *after_star = NULL, *retry = NULL;
    while (*name) {
        if (*pattern == '*') {
            after_star = ++pattern;
            retry = name;
        } else if (*pattern == *name) {
            pattern++;
            name++;
        } else if (after_star) {
            pattern = after_star;
            name = ++retry;
        } else {
            return false;
        }
    }
    return !pattern[strspn(pattern, "*")];
}

bool text_matches_any(const char *const *patterns, const char *name)
{
    while (*patterns && !text_matches(*patterns, name))
        patterns++;
    return *patterns;
}

char *bytes_text(double bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double size = bytes < 0 ? -bytes : bytes;
    size_t unit = 0;
    for (; size >= 999.5 && unit + 1 < ARRAY_LENGTH(units); unit++)
        size /= 1024;
    return xasprintf("%s%.*f %s", bytes < 0 ? "-" : "", unit && size < 9.95, size, units[unit]);
}

bool duration_parse(const char *text, int64_t *ns)
{
    static const struct {
        const char *name;
        int64_t ns;
    } units[] = {{"ms", MILLISECOND}, {"s", SECOND},        {"", SECOND},
                 {"m", 60 * SECOND},  {"h", 3600 * SECOND}, {"d", 86400 * SECOND}};
    char *unit;
    double value = strtod(text, &unit);
    /* strtod would also take signs, blanks, hexadecimal and "nan". */
    if (unit == text || unit != text + strspn(text, "0123456789."))
        return false;
    for (size_t i = 0; i < ARRAY_LENGTH(units); i++) {
        if (!strcmp(unit, units[i].name) && value * units[i].ns <= SECOND * 86400 * 3650) {
            *ns = llround(value * units[i].ns);
            return true;
        }
    }
    return false;
}
