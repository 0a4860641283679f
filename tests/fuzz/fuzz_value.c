/* The reader's shortcut for compact JSON must agree with Jansson on every line. */
#include "aggregate/json/value.h"
#include "tests/fuzz/fuzz.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

static bool agrees(const struct value *value, json_t *json)
{
    switch (json_typeof(json)) {
    case JSON_OBJECT:
        for (void *at = json_object_iter(json); at; at = json_object_iter_next(json, at)) {
            if (!agrees(value_member(value, json_object_iter_key(at)), json_object_iter_value(at)))
                return false;
        }
        return value_is(value, VALUE_OBJECT);
    case JSON_ARRAY:
        for (size_t i = 0; i < json_array_size(json); i++) {
            if (!agrees(value_item(value, i), json_array_get(json, i)))
                return false;
        }
        return value_is(value, VALUE_ARRAY) && value_length(value) == json_array_size(json);
    case JSON_STRING:
        return value_is(value, VALUE_TEXT) && strcmp(value->text, json_string_value(json)) == 0;
    case JSON_INTEGER:
        return value_is(value, VALUE_INTEGER) && value->integer == json_integer_value(json);
    case JSON_REAL:
        return value_is(value, VALUE_REAL) && value->real == json_real_value(json);
    case JSON_TRUE:
        return value_is(value, VALUE_TRUE);
    case JSON_FALSE:
        return value_is(value, VALUE_FALSE);
    case JSON_NULL:
        return value_is(value, VALUE_NULL);
    }
    return false;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct value_parser *parser = value_parser_create();
    const struct value *value;
    struct error *error = value_parse(parser, (const char *)data, size, &value);
    json_t *json = json_loadb((const char *)data, size, JSON_DECODE_ANY, NULL);
    if (json ? error || !agrees(value, json) : !error)
        abort();
    json_decref(json);
    error_destroy(error);
    value_parser_destroy(parser);
    return 0;
}
