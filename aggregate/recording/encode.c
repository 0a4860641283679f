#include "aggregate/recording/encode.h"

#include "base/text.h"

#include <math.h>
#include <string.h>

static void encode_words(struct json_writer *out, const char *key, const uint64_t *words,
                         size_t count)
{
    while (count && !words[count - 1])
        count--;
    json_begin(out, key, '[');
    for (size_t i = 0; i < count; i++)
        json_put_hex(out, NULL, words[i]);
    json_end(out, ']');
}

static void encode_text(struct json_writer *out, const char *key, const char *text)
{
    AUTO_FREE char *clean = text ? text_clean(text) : NULL;
    json_put_text(out, key, clean);
}

static void encode_reference(struct json_writer *out, const char *key, const uint32_t *definition,
                             const struct id_map *map)
{
    if (definition)
        json_put_integer(out, key, map->by_source.items[*definition] - 1);
    else
        json_put_null(out, key);
}

static void encode_references(struct json_writer *out, const char *key,
                              const void *const *definitions, size_t count,
                              const struct id_map *map)
{
    json_begin(out, key, '[');
    for (size_t i = 0; i < count; i++)
        encode_reference(out, NULL, definitions[i], map);
    json_end(out, ']');
}

static int64_t bounded_integer(const struct field *field, const void *value)
{
    int64_t number = field->size == sizeof(int64_t) ? *(const int64_t *)value
                     : field->least < 0             ? (int64_t) * (const int32_t *)value
                                                    : (int64_t) * (const uint32_t *)value;
    return number < field->least ? field->least : number > field->most ? field->most : number;
}

static void encode_value(struct json_writer *out, const struct field *field, const void *object,
                         const struct id_map *ids)
{
    const void *value = (const char *)object + field->offset;
    const char *key = field->key;
    switch (field->type) {
    case FIELD_TEXT:
        encode_text(out, key, *(const char *const *)value);
        break;
    case FIELD_INTEGER:
        json_put_integer(out, key, bounded_integer(field, value));
        break;
    case FIELD_REAL:
        json_put_exact(out, key, fmin(fmax(*(const double *)value, field->least), field->most));
        break;
    case FIELD_BOOLEAN:
        json_put_bool(out, key, *(const bool *)value);
        break;
    case FIELD_CHOICE: {
        /* A value that the table lacks must not pass for another: the reader refuses null. */
        unsigned choice = *(const unsigned *)value;
        json_put_text(out, key, choice <= field->most ? field->names[choice] : NULL);
        break;
    }
    case FIELD_WORD:
        json_put_hex(out, key, *(const uint64_t *)value);
        break;
    case FIELD_WORDS:
        encode_words(out, key, value, field->size / sizeof(uint64_t));
        break;
    case FIELD_REFERENCE:
        encode_reference(out, key, *(const void *const *)value, &ids[field->target]);
        break;
    case FIELD_REFERENCES:
        encode_references(out, key, *(const void *const *const *)value,
                          MEMBER_AT(uint32_t, object, field->count_offset), &ids[field->target]);
        break;
    }
}

static bool is_zero(const char *bytes, size_t size)
{
    return !bytes[0] && memcmp(bytes, bytes + 1, size - 1) == 0;
}

static bool differs(const struct field *field, const char *object, const char *baseline)
{
    if (!baseline)
        return !is_zero(object + field->offset, field->size);
    if (field->type == FIELD_TEXT) {
        const char *text = MEMBER_AT(const char *, object, field->offset);
        const char *before = MEMBER_AT(const char *, baseline, field->offset);
        return text != before && (!text || !before || strcmp(text, before) != 0);
    }
    if (field->type == FIELD_REFERENCES && MEMBER_AT(uint32_t, object, field->count_offset) !=
                                               MEMBER_AT(uint32_t, baseline, field->count_offset))
        return true;
    return memcmp(object + field->offset, baseline + field->offset, field->size) != 0;
}

void encode_fields(struct json_writer *out, const struct schema *schema, const void *object,
                   const void *baseline, const struct id_map *ids)
{
    SCHEMA_FOR_EACH (field, schema) {
        if (field->required || differs(field, object, baseline))
            encode_value(out, field, object, ids);
    }
}
