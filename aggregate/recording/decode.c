#include "aggregate/recording/decode.h"

#include "base/limits.h"
#include "base/sample.h"
#include "base/text.h"

#include <stdalign.h>
#include <string.h>

#define BLOCK_SIZE (64 << 10)

struct error *decode_refuse(const struct schema *schema, const char *key)
{
    return error_create(ERROR_FORMAT, "the %s's \"%s\" is missing or invalid", schema->name, key);
}

/* Zeroed, and freed with the run. Freeing each by itself fragments the heap of a long merge. */
static void *take_room(struct definitions *definitions, size_t size)
{
    size = (size + alignof(max_align_t) - 1) & -alignof(max_align_t);
    if (size > definitions->room_left || !definitions->room) {
        definitions->room_left = size > BLOCK_SIZE ? size : BLOCK_SIZE;
        definitions->room = xcalloc(1, definitions->room_left);
        VECTOR_PUSH(&definitions->blocks, (void *)definitions->room);
    }
    definitions->room += size;
    definitions->room_left -= size;
    return definitions->room - size;
}

/* With the strings that are its own. */
static bool is_freed_at_its_end(const struct definitions *definitions, const struct schema *schema)
{
    return schema->ends && !definitions->lasting;
}

static const char *keep_text(struct definitions *definitions, const char *raw)
{
    /* Only clean text is in the table, so what is found there needs no cleaning. */
    void *found = table_find(&definitions->strings, raw, strlen(raw));
    if (found)
        return table_key(found);
    AUTO_FREE char *clean = text_clean(raw);
    definitions->bytes += strlen(clean) + READER_OVERHEAD;
    return table_intern(&definitions->strings, clean);
}

static bool decode_integer(const struct field *field, const struct value *json, void *value)
{
    int64_t number = value_integer(json);
    if (!value_is(json, VALUE_INTEGER) || number < field->least || number > field->most)
        return false;
    if (field->size == sizeof(int64_t))
        *(int64_t *)value = number;
    else
        *(uint32_t *)value = (uint32_t)number;
    return true;
}

static bool decode_choice(const struct field *field, const char *name, unsigned *value)
{
    for (unsigned choice = 0; name && choice <= field->most; choice++) {
        if (strcmp(name, field->names[choice]) == 0) {
            *value = choice;
            return true;
        }
    }
    return false;
}

static bool decode_word(const char *text, uint64_t *word)
{
    if (!text || !text_starts_with(text, "0x"))
        return false;
    size_t digits = strspn(text + 2, "0123456789abcdef");
    *word = strtoull(text, NULL, 16);
    return digits >= 1 && digits <= 16 && !text[2 + digits];
}

static bool decode_words(const struct value *json, uint64_t *words, size_t room)
{
    if (!value_is(json, VALUE_ARRAY) || value_length(json) > room)
        return false;
    memset(words, 0, room * sizeof *words);
    for (size_t i = 0; i < value_length(json); i++) {
        if (!decode_word(value_text(value_item(json, i)), &words[i]))
            return false;
    }
    return true;
}

/* Whatever refers to a stack holds it. */
static bool decode_reference(struct definitions *definitions, const struct field *field,
                             const struct value *json, void **value)
{
    void *target = definitions_find(definitions, field->target, json);
    if (field->target == RECORD_STACK) {
        stack_hold(target);
        stack_release(*value);
    }
    *value = target;
    return target;
}

static bool decode_references(struct definitions *definitions, const struct field *field,
                              const struct value *json, void *object)
{
    int64_t count = (int64_t)value_length(json);
    if (!value_is(json, VALUE_ARRAY) || count < field->least || count > field->most)
        return false;
    void **targets;
    if (field->target == RECORD_FRAME) {
        targets = VECTOR_RESERVE(&definitions->stack_frames, count);
    } else {
        targets = take_room(definitions, count * sizeof *targets);
        definitions->bytes += count * sizeof *targets + READER_OVERHEAD;
    }
    MEMBER_AT(void **, object, field->offset) = targets;
    MEMBER_AT(uint32_t, object, field->count_offset) = count;
    for (int64_t i = 0; i < count; i++) {
        targets[i] = definitions_find(definitions, field->target, value_item(json, i));
        if (!targets[i])
            return false;
    }
    return true;
}

static bool decode_value(struct definitions *definitions, const struct schema *schema,
                         const struct field *field, const struct value *json, void *object)
{
    void *value = (char *)object + field->offset;
    const char *text = value_text(json);
    bool may_be_null = value_is(json, VALUE_NULL) && !field->required;
    switch (field->type) {
    case FIELD_TEXT:
        *(const char **)value = !text ? NULL
                                : is_freed_at_its_end(definitions, schema)
                                    ? text_clean(text)
                                    : keep_text(definitions, text);
        return text || may_be_null;
    case FIELD_INTEGER:
        return decode_integer(field, json, value);
    case FIELD_REAL: {
        double number = *(double *)value =
            value_is(json, VALUE_REAL) ? json->real : (double)value_integer(json);
        return (value_is(json, VALUE_REAL) || value_is(json, VALUE_INTEGER)) &&
               number >= field->least && number <= field->most;
    }
    case FIELD_BOOLEAN:
        *(bool *)value = value_is(json, VALUE_TRUE);
        return value_is(json, VALUE_TRUE) || value_is(json, VALUE_FALSE);
    case FIELD_CHOICE:
        return decode_choice(field, text, value);
    case FIELD_WORD:
        return decode_word(text, value);
    case FIELD_WORDS:
        return decode_words(json, value, field->size / sizeof(uint64_t));
    case FIELD_REFERENCE:
        return decode_reference(definitions, field, json, value) || may_be_null;
    case FIELD_REFERENCES:
        return decode_references(definitions, field, json, object);
    }
    return false;
}

static struct error *take_error(struct error **kept)
{
    struct error *error = *kept;
    *kept = NULL;
    return error;
}

struct error *decode_fields(struct definitions *definitions, const struct schema *schema,
                            const struct value *record, void *object)
{
    /* One key is the record's "type" or the sample's "thread". Most samples have few others. */
    size_t keys_left = record->count - 1;
    SCHEMA_FOR_EACH (field, schema) {
        const struct value *json = keys_left ? value_member(record, field->key) : NULL;
        if (json ? !decode_value(definitions, schema, field, json, object) : field->required)
            return error_first(take_error(&definitions->stacks.read_error),
                               decode_refuse(schema, field->key));
        keys_left -= json != NULL;
    }
    if (definitions->bytes + stack_store_bytes(&definitions->stacks) <= LIMIT_DEFINITION_BYTES)
        return NULL;
    return error_first(take_error(&definitions->stacks.write_error),
                       error_create(ERROR_FORMAT, "the run's definitions pass the limit of %d MiB",
                                    LIMIT_DEFINITION_BYTES >> 20));
}

void *definitions_find(struct definitions *definitions, enum record_type type,
                       const struct value *id)
{
    uint64_t index = (uint64_t)value_integer(id);
    if (type == RECORD_STACK && value_is(id, VALUE_INTEGER))
        return (void *)stack_store_find(
            &definitions->stacks, index,
            (const struct frame *const *)definitions->by_id[RECORD_FRAME].items,
            definitions->by_id[RECORD_FRAME].count);
    return value_is(id, VALUE_INTEGER) && index < definitions->by_id[type].count
               ? definitions->by_id[type].items[index]
               : NULL;
}

/* The memory of a definition, with the strings that are its own. */
static size_t footprint(const struct schema *schema, const void *object)
{
    size_t bytes = schema->size + (schema->ends ? READER_OVERHEAD : sizeof(void *));
    SCHEMA_FOR_EACH (field, schema) {
        if (schema->ends && field->type == FIELD_TEXT && MEMBER_AT(char *, object, field->offset))
            bytes += strlen(MEMBER_AT(char *, object, field->offset));
    }
    return bytes;
}

static struct error *refuse_count(const struct schema *schema)
{
    return error_create(ERROR_FORMAT, "the run passes the limit of %zu %s records",
                        schema_limit(schema), schema->name);
}

struct error *definitions_add(struct definitions *definitions, enum record_type type,
                              const struct value *record, void **object)
{
    const struct schema *schema = &schemas[type];
    const struct value *id = value_member(record, "id");
    uint64_t index = (uint64_t)value_integer(id);
    if (!value_is(id, VALUE_INTEGER) || index > definitions->by_id[type].count ||
        definitions_find(definitions, type, id))
        return decode_refuse(schema, "id");
    if (index >= schema_limit(schema))
        return refuse_count(schema);
    *object = is_freed_at_its_end(definitions, schema) ? xcalloc(1, schema->size)
                                                       : take_room(definitions, schema->size);
    *(uint32_t *)*object = index;
    struct error *error = decode_fields(definitions, schema, record, *object);
    *VECTOR_AT(&definitions->by_id[type], index) = *object;
    definitions->bytes += footprint(schema, *object);
    return error;
}

struct error *definitions_add_stack(struct definitions *definitions, const struct value *record)
{
    const struct schema *schema = &schemas[RECORD_STACK];
    const struct value *id = value_member(record, "id");
    const struct value *replaces = value_member(record, "replaces");
    uint64_t count = definitions->stacks.count;
    if (!value_is(id, VALUE_INTEGER) || (uint64_t)value_integer(id) != count)
        return decode_refuse(schema, "id");
    if (count >= schema_limit(schema))
        return refuse_count(schema);
    if (replaces &&
        (!value_is(replaces, VALUE_INTEGER) || (uint64_t)value_integer(replaces) >= count))
        return decode_refuse(schema, "replaces");
    if (replaces)
        stack_store_remove(&definitions->stacks, value_integer(replaces));
    struct stack stack = {0};
    TRY(decode_fields(definitions, schema, record, &stack));
    stack_store_add(&definitions->stacks, &stack);
    return NULL;
}

struct error *definitions_rename(struct definitions *definitions, const struct value *record)
{
    /* The name must go when the thread does, so it is not kept in the table of strings. */
    struct schema schema = schemas[RECORD_RENAME];
    schema.ends = true;
    struct rename_record rename = {0};
    struct error *error = decode_fields(definitions, &schema, record, &rename);
    if (error || !rename.thread || !rename.name) {
        free((char *)rename.name);
        return error;
    }
    struct thread *thread = (struct thread *)rename.thread;
    definitions->bytes += strlen(rename.name) - strlen(thread->name);
    free((char *)thread->name);
    thread->name = rename.name;
    thread->renames++;
    return NULL;
}

static void destroy_definition(const struct schema *schema, void *object)
{
    SCHEMA_FOR_EACH (field, schema) {
        if (object && schema->ends && field->type == FIELD_TEXT)
            free(MEMBER_AT(char *, object, field->offset));
    }
    free(object);
}

void definitions_remove(struct definitions *definitions, enum record_type type, uint32_t id)
{
    void **object = &definitions->by_id[type].items[id];
    definitions->bytes -= footprint(&schemas[type], *object);
    if (is_freed_at_its_end(definitions, &schemas[type]))
        destroy_definition(&schemas[type], *object);
    *object = NULL;
}

void definitions_deinit(struct definitions *definitions)
{
    for (size_t type = 0; type < DEFINITION_TYPES; type++) {
        VECTOR_FOR_EACH (object, &definitions->by_id[type])
            if (is_freed_at_its_end(definitions, &schemas[type]))
                destroy_definition(&schemas[type], *object);
        VECTOR_DEINIT(&definitions->by_id[type]);
    }
    VECTOR_FOR_EACH (array, &definitions->blocks)
        free(*array);
    VECTOR_DEINIT(&definitions->blocks);
    stack_store_deinit(&definitions->stacks);
    VECTOR_DEINIT(&definitions->stack_frames);
    table_deinit(&definitions->strings);
    *definitions = (struct definitions){0};
}
