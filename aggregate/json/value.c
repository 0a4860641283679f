#include "aggregate/json/value.h"

#include "base/vector.h"

#include <jansson.h>
#include <string.h>

#define DEEPEST 8
#define MOST_DIGITS 19 /* which cannot overflow without a sign */

struct value_parser {
    VECTOR(char) line; /* a copy, terminated, in which strings are terminated too */
    char *at;
    VECTOR(struct value) values; /* has room for any line of its size, so they never move */
    VECTOR(struct value) open;   /* the items of containers that are not yet closed */
    json_t *json;                /* owns the strings, if Jansson parsed the line */
    struct value root;
};

struct value_parser *value_parser_create(void)
{
    return NEW(struct value_parser);
}

void value_parser_destroy(struct value_parser *parser)
{
    if (!parser)
        return;
    VECTOR_DEINIT(&parser->line);
    VECTOR_DEINIT(&parser->values);
    VECTOR_DEINIT(&parser->open);
    json_decref(parser->json);
    free(parser);
}

static struct value *make_items(struct value_parser *parser, struct value *container, size_t count)
{
    struct value *items = parser->values.items + parser->values.count;
    parser->values.count += count;
    container->items = items;
    container->count = count;
    return items;
}

static bool take(struct value_parser *parser, char token)
{
    bool found = *parser->at == token;
    parser->at += found;
    return found;
}

static bool take_word(struct value_parser *parser, const char *word)
{
    while (*word && take(parser, *word))
        word++;
    return !*word;
}

/* Jansson decodes and checks this one string, not its whole line. It only gets shorter. */
static bool scan_unusual_text(struct value_parser *parser, char *at)
{
    char *quote = parser->at - 1;
    while (*at && *at != '"')
        at += *at == '\\' && at[1] ? 2 : 1;
    json_t *string = *at ? json_loadb(quote, at + 1 - quote, JSON_DECODE_ANY, NULL) : NULL;
    if (!string)
        return false;
    memcpy(parser->at, json_string_value(string), json_string_length(string) + 1);
    json_decref(string);
    parser->at = at + 1;
    return true;
}

static bool scan_text(struct value_parser *parser, const char **text)
{
    if (!take(parser, '"'))
        return false;
    char *at = parser->at;
    *text = at;
    while (*at >= ' ' && *at <= '~' && *at != '"' && *at != '\\')
        at++;
    if (*at != '"')
        return scan_unusual_text(parser, at);
    *at = '\0';
    parser->at = at + 1;
    return true;
}

static bool scan_integer(struct value_parser *parser, int64_t *integer)
{
    bool negative = take(parser, '-');
    char *start = parser->at, *at = start;
    uint64_t number = 0;
    while (at - start < MOST_DIGITS && *at >= '0' && *at <= '9')
        number = number * 10 + (*at++ - '0');
    if (at == start || number > INT64_MAX || (*start == '0' && at - start > 1))
        return false;
    parser->at = at;
    *integer = negative ? -(int64_t)number : (int64_t)number;
    return true;
}

static bool scan_value(struct value_parser *parser, unsigned depth, struct value *value);

static bool scan_items(struct value_parser *parser, unsigned depth, struct value *container)
{
    bool keyed = container->type == VALUE_OBJECT;
    char closer = keyed ? '}' : ']';
    size_t first = parser->open.count;
    for (size_t count = 0; !take(parser, closer); count++) {
        struct value item = {0};
        if ((count && !take(parser, ',')) ||
            (keyed && !(scan_text(parser, &item.key) && take(parser, ':'))) ||
            !scan_value(parser, depth, &item))
            return false;
        VECTOR_PUSH(&parser->open, item);
    }
    struct value *items = make_items(parser, container, parser->open.count - first);
    for (size_t i = 0; i < container->count; i++)
        items[i] = parser->open.items[first + i];
    parser->open.count = first;
    return true;
}

static bool scan_value(struct value_parser *parser, unsigned depth, struct value *value)
{
    switch (*parser->at) {
    case '{':
    case '[':
        value->type = *parser->at++ == '{' ? VALUE_OBJECT : VALUE_ARRAY;
        return depth < DEEPEST && scan_items(parser, depth + 1, value);
    case '"':
        value->type = VALUE_TEXT;
        return scan_text(parser, &value->text);
    case 'n':
        value->type = VALUE_NULL;
        return take_word(parser, "null");
    case 'f':
        value->type = VALUE_FALSE;
        return take_word(parser, "false");
    case 't':
        value->type = VALUE_TRUE;
        return take_word(parser, "true");
    default:
        value->type = VALUE_INTEGER;
        return scan_integer(parser, &value->integer);
    }
}

static struct value convert(struct value_parser *parser, json_t *json)
{
    struct value value = {0};
    if (json_is_object(json)) {
        value.type = VALUE_OBJECT;
        struct value *item = make_items(parser, &value, json_object_size(json));
        for (void *at = json_object_iter(json); at; at = json_object_iter_next(json, at), item++) {
            *item = convert(parser, json_object_iter_value(at));
            item->key = json_object_iter_key(at);
        }
    } else if (json_is_array(json)) {
        value.type = VALUE_ARRAY;
        struct value *items = make_items(parser, &value, json_array_size(json));
        for (size_t i = 0; i < value.count; i++)
            items[i] = convert(parser, json_array_get(json, i));
    } else if (json_is_string(json)) {
        value = (struct value){.type = VALUE_TEXT, .text = json_string_value(json)};
    } else if (json_is_integer(json)) {
        value = (struct value){.type = VALUE_INTEGER, .integer = json_integer_value(json)};
    } else if (json_is_real(json)) {
        value = (struct value){.type = VALUE_REAL, .real = json_real_value(json)};
    } else if (json_is_boolean(json)) {
        value.type = json_is_true(json) ? VALUE_TRUE : VALUE_FALSE;
    }
    return value;
}

struct error *value_parse(struct value_parser *parser, const char *text, size_t size,
                          const struct value **value)
{
    json_decref(parser->json);
    parser->json = NULL;
    /* An item takes at least a character of its own, and a comma or bracket after it. */
    VECTOR_RESERVE(&parser->values, size / 2 + 1);
    VECTOR_RESERVE(&parser->line, size + 1);
    parser->at = memcpy(parser->line.items, text, size);
    parser->at[size] = '\0';
    parser->values.count = parser->open.count = 0;
    parser->root = (struct value){0};
    *value = &parser->root;
    if (scan_value(parser, 0, &parser->root) && parser->at == parser->line.items + size)
        return NULL;

    json_error_t problem;
    parser->json = json_loadb(text, size, JSON_DECODE_ANY, &problem);
    if (!parser->json)
        return error_create(ERROR_FORMAT, "invalid JSON: %s", problem.text);
    parser->values.count = 0;
    parser->root = convert(parser, parser->json);
    return NULL;
}

const struct value *value_member(const struct value *object, const char *key)
{
    /* From the end, since the last of two equal keys counts, as in Jansson and jq. */
    for (size_t i = value_is(object, VALUE_OBJECT) ? object->count : 0; i--;) {
        const struct value *item = &object->items[i];
        if (item->key[0] == key[0] && strcmp(item->key, key) == 0)
            return item;
    }
    return NULL;
}
