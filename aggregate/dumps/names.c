#include "aggregate/dumps/names.h"

#include "base/demangle.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

#define RUST_HASH 16 /* hexadecimal digits */

static bool is_word(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '$';
}

/* The signs of an operator are no brackets. */
static const char *skip_word(const char *start)
{
    static const char *const signs[] = {"()", "[]", "<=>", "<<=", ">>=", "->*", "<<",
                                        ">>", "<=", ">=",  "->",  "<",   ">"};
    const char *at = start;
    while (is_word(*at))
        at++;
    if (at - start != sizeof "operator" - 1 || !text_starts_with(start, "operator"))
        return at;
    for (size_t i = 0; i < ARRAY_LENGTH(signs); i++)
        if (text_starts_with(at, signs[i]))
            return at + strlen(signs[i]);
    return at;
}

const char *name_step(const char *at)
{
    /* Within other brackets, < and > can be comparisons. */
    size_t angles = 0, others = 0;
    do {
        if (!*at)
            return NULL;
        if (is_word(*at)) {
            at = skip_word(at);
            continue;
        }
        if (at[0] == '-' && at[1] == '>')
            at++;
        else if (strchr("([{", *at))
            others++;
        else if (strchr(")]}", *at))
            others -= others > 0;
        else if (!others && *at == '<')
            angles++;
        else if (!others && *at == '>')
            angles -= angles > 0;
        at++;
    } while (angles || others);
    return at;
}

/* "f(int) [clone .cold]" becomes "f(int)". Returns the marks, as a symbol has them, or NULL. */
static char *take_clone_marks(char *name)
{
    static const char opening[] = " [clone ";
    char *first = strstr(name, opening), *marks = NULL;
    for (char *mark = first; mark; mark = strstr(mark + 1, opening)) {
        const char *text = mark + strlen(opening);
        AUTO_FREE char *one = xstrndup(text, strcspn(text, "] "));
        text_append(&marks, "", one);
    }
    if (first)
        *first = '\0';
    return marks;
}

/* They are the last parenthesis, unless a scope follows it, as in "f(int)::{lambda()#1}". */
static bool drop_parameters(char *name)
{
    char *list = NULL;
    for (char *at = name; at && *at; at = (char *)name_step(at)) {
        if (*at == '(' && at != name)
            list = at;
        else if (*at == ':' || *at == '.')
            list = NULL;
    }
    if (list)
        *list = '\0';
    return list;
}

/* Only the name of a template has one. */
static const char *skip_return_type(const char *name)
{
    const char *start = name;
    if (!text_ends_with(name, ">") || strstr(name, " thunk to "))
        return name;
    for (const char *at = name; at && *at; at = name_step(at)) {
        if (text_starts_with(at, "operator") && !is_word(at[strlen("operator")]))
            break;
        if (*at == ' ' && !text_starts_with(at, " const::"))
            start = at + 1;
    }
    return start;
}

static void drop_rust_hash(char *name)
{
    char *colon = strrchr(name, ':');
    if (colon && colon > name + 1 && colon[1] == 'h' && strlen(colon + 2) == RUST_HASH &&
        strspn(colon + 2, "0123456789abcdef") == RUST_HASH)
        colon[-1] = '\0';
}

char *name_tidy(const char *printed)
{
    AUTO_FREE char *name = text_clean(printed);
    bool stub = text_ends_with(name, "@plt");
    AUTO_FREE char *marks = take_clone_marks(name);
    const char *start = drop_parameters(name) ? skip_return_type(name) : name;
    drop_rust_hash(name);
    AUTO_FREE char *symbol = xasprintf("%s%s", start, marks ? marks : "");
    AUTO_FREE char *plain = demangle(symbol);
    demangle_drop_abi_tags(plain);
    AUTO_FREE char *whole = xasprintf("%s%s", plain, stub ? "@plt" : "");
    return text_clean(whole);
}
