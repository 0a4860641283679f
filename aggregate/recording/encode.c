#include "aggregate/recording/encode.h"

#include "base/text.h"

#include <jansson.h>
#include <math.h>
#include <string.h>

void encode_bytes(struct json_text *out, const char *bytes, size_t size)
{
    if (!size)
        return;
    if (out->count + size > out->capacity)
        VECTOR_RESERVE(out, out->count + size);
    memcpy(out->items + out->count, bytes, size);
    out->count += size;
}

void encode_raw(struct json_text *out, const char *json)
{
    encode_bytes(out, json, strlen(json));
}

static inline void encode_digits(struct json_text *out, uint64_t number, unsigned base)
{
    char digits[20], *end = digits + sizeof digits, *at = end;
    do
        *--at = "0123456789abcdef"[number % base];
    while (number /= base);
    encode_bytes(out, at, (size_t)(end - at));
}

void encode_integer(struct json_text *out, int64_t number)
{
    if (number < 0)
        encode_raw(out, "-");
    encode_digits(out, number < 0 ? -(uint64_t)number : (uint64_t)number, 10);
}

static void encode_word(struct json_text *out, uint64_t word)
{
    encode_raw(out, "\"0x");
    encode_digits(out, word, 16);
    encode_raw(out, "\"");
}

static void encode_words(struct json_text *out, const uint64_t *words, size_t count)
{
    while (count && !words[count - 1])
        count--;
    encode_raw(out, "[");
    for (size_t i = 0; i < count; i++) {
        encode_raw(out, i ? "," : "");
        encode_word(out, words[i]);
    }
    encode_raw(out, "]");
}

static void encode_text(struct json_text *out, const char *text)
{
    if (!text) {
        encode_raw(out, "null");
        return;
    }
    AUTO_FREE char *clean = text_clean(text);
    encode_raw(out, "\"");
    for (const char *at = clean; *at;) {
        size_t plain = strcspn(at, "\"\\");
        encode_bytes(out, at, plain);
        at += plain;
        if (*at) {
            encode_raw(out, "\\");
            encode_bytes(out, at++, 1);
        }
    }
    encode_raw(out, "\"");
}

/* Through Jansson, since printf would follow the locale. */
static void encode_real(struct json_text *out, double number)
{
    json_t *real = json_real(number);
    AUTO_FREE char *json = json_dumps(real, JSON_ENCODE_ANY);
    json_decref(real);
    if (!json)
        memory_exhausted();
    encode_raw(out, json);
}

static void encode_reference(struct json_text *out, const uint32_t *definition,
                             const struct id_map *map)
{
    if (definition)
        encode_integer(out, map->by_source.items[*definition] - 1);
    else
        encode_raw(out, "null");
}

static void encode_references(struct json_text *out, const void *const *definitions, size_t count,
                              const struct id_map *map)
{
    encode_raw(out, "[");
    for (size_t i = 0; i < count; i++) {
        encode_raw(out, i ? "," : "");
        encode_reference(out, definitions[i], map);
    }
    encode_raw(out, "]");
}

static int64_t bounded_integer(const struct field *field, const void *value)
{
    int64_t number = field->size == sizeof(int64_t) ? *(const int64_t *)value
                     : field->least < 0             ? (int64_t) * (const int32_t *)value
                                                    : (int64_t) * (const uint32_t *)value;
    return number < field->least ? field->least : number > field->most ? field->most : number;
}

static void encode_value(struct json_text *out, const struct field *field, const void *object,
                         const struct id_map *ids)
{
    const void *value = (const char *)object + field->offset;
    switch (field->type) {
    case FIELD_TEXT:
        encode_text(out, *(const char *const *)value);
        break;
    case FIELD_INTEGER:
        encode_integer(out, bounded_integer(field, value));
        break;
    case FIELD_REAL:
        encode_real(out, fmin(fmax(*(const double *)value, field->least), field->most));
        break;
    case FIELD_BOOLEAN:
        encode_raw(out, *(const bool *)value ? "true" : "false");
        break;
    case FIELD_CHOICE: {
        /* A value that the table lacks must not pass for another: the reader refuses null. */
        unsigned choice = *(const unsigned *)value;
        encode_text(out, choice <= field->most ? field->names[choice] : NULL);
        break;
    }
    case FIELD_WORD:
        encode_word(out, *(const uint64_t *)value);
        break;
    case FIELD_WORDS:
        encode_words(out, value, field->size / sizeof(uint64_t));
        break;
    case FIELD_REFERENCE:
        encode_reference(out, *(const void *const *)value, &ids[field->target]);
        break;
    case FIELD_REFERENCES:
        encode_references(out, *(const void *const *const *)value,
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

void encode_fields(struct json_text *out, const struct schema *schema, const void *object,
                   const void *baseline, const struct id_map *ids)
{
    SCHEMA_FOR_EACH (field, schema) {
        if (!field->required && !differs(field, object, baseline))
            continue;
        encode_raw(out, ",\"");
        encode_raw(out, field->key);
        encode_raw(out, "\":");
        encode_value(out, field, object, ids);
    }
}
