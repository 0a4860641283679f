#include "aggregate/rules/words.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>

struct span {
    const char *start, *end;
};

static bool is_upper(char c)
{
    return isupper((unsigned char)c);
}

static bool is_lower(char c)
{
    return islower((unsigned char)c);
}

static bool is_letter(char c)
{
    return is_upper(c) || is_lower(c);
}

/* A capital begins a word after a small letter, and at the end of a run of capitals: LW|Lock. */
static bool begins_word(const char *at, const char *end)
{
    return is_upper(*at) && (is_lower(at[-1]) || (at + 1 < end && is_lower(at[1])));
}

static void split(struct span span, struct words *words)
{
    for (const char *at = span.start; at < span.end;) {
        if (!is_letter(*at)) {
            at++;
            continue;
        }
        words->count += words->count < MOST_WORDS;
        char *word = words->items[words->count - 1];
        size_t length = 0;
        do {
            if (length < WORD_SIZE - 1)
                word[length++] = (char)tolower((unsigned char)*at);
            at++;
        } while (at < span.end && is_letter(*at) && !begins_word(at, span.end));
        word[length] = 0;
    }
}

/* Past the bracket that closes the one at `at`. */
static const char *skip_brackets(const char *at)
{
    for (size_t depth = 0; *at; at++) {
        if (strchr("<([{", *at))
            depth++;
        else if (strchr(">)]}", *at) && !(*at == '>' && at[-1] == '-') && !--depth)
            return at + 1;
    }
    return at;
}

/* The last part of the first path within Rust's `<path::Type<T> as Trait>` or Go's `(*Type)`. */
static struct span receiver(const char *open)
{
    const char *end = open + 1 + strcspn(open + 1, "<>[) "), *start = end;
    while (start > open + 1 && start[-1] != ':')
        start--;
    return (struct span){start, end};
}

static bool is_closure(const char *part)
{
    return text_starts_with(part, "{lambda") || text_starts_with(part, "{{closure") ||
           text_starts_with(part, "{closure") || text_starts_with(part, "operator()") ||
           text_starts_with(part, "<lambda");
}

void name_words_split(const char *name, struct name_words *words)
{
    words->function.count = words->class.count = words->scope_length = 0;
    words->closure = words->constructor = false;
    struct span class = {0}, function = {0};
    const char *function_end = name;
    for (const char *at = name; at && *at && *at != '@';) {
        if (strchr(":. ", *at)) {
            at++;
            continue;
        }
        struct span part = {at, at + strcspn(at, ":. @<([{")};
        if (is_closure(at)) {
            words->closure = true;
            part.end = at;
        } else if (*at == '<' || *at == '(') {
            part = receiver(at);
        }
        /* A return type is no scope. */
        bool scoped = function.start && at[-1] != ' ';
        at += strcspn(at, ":. @<([{");
        while (*at && strchr("<([{", *at))
            at = skip_brackets(at);
        /* A closure has no name, and nor has the type behind Rust's {impl#3}. */
        if (part.start == part.end)
            continue;
        class = scoped ? function : (struct span){0};
        words->scope_length = scoped ? (size_t)(function_end - name) : 0;
        function = part;
        function_end = at;
    }
    if (class.start) {
        function.start += *function.start == '~';
        size_t length = (size_t)(function.end - function.start);
        words->constructor = length == (size_t)(class.end - class.start) &&
                             !memcmp(function.start, class.start, length);
    }
    split(function, &words->function);
    split(class, &words->class);
}
