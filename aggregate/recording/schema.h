/*
 * What each type of record holds: the one table that both the writer and the reader follow.
 * To record a new member of a struct in base/sample.h, add a line for it in schema.c.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FORMAT_NAME "stackshot"

enum record_type {
    /* Definitions, whose structs begin with a uint32_t id or slot. */
    RECORD_MODULE,
    RECORD_FRAME,
    RECORD_STACK,
    RECORD_DESCRIPTOR,
    RECORD_LOCK_HOME,
    RECORD_WATCH,
    RECORD_COUNTED_LOCK,
    RECORD_PROCESS,
    RECORD_THREAD,
    DEFINITION_TYPES,

    RECORD_RUN = DEFINITION_TYPES,
    RECORD_RENAME,
    RECORD_SAMPLES,
    RECORD_SHOT,
    RECORD_RESOURCES,
    RECORD_USAGE,
    RECORD_READING,
    RECORD_THREAD_END,
    RECORD_PROCESS_END,
    RECORD_LOCK_COUNT,
    RECORD_LOCK_MISUSE,
    RECORD_WARNING,
    RECORD_END,
    RECORD_TYPES,
};

enum field_type {
    FIELD_TEXT,       /* const char * */
    FIELD_INTEGER,    /* of 4 or 8 bytes, from `least` to `most`; signed if `least` is negative */
    FIELD_REAL,       /* a double from `least` to `most` */
    FIELD_BOOLEAN,    /* bool */
    FIELD_CHOICE,     /* an enum, written as one of `names`, the last of which is number `most` */
    FIELD_WORD,       /* uint64_t, as a hexadecimal string, since jq keeps only 53 bits */
    FIELD_WORDS,      /* an array of those, without its trailing zeros */
    FIELD_REFERENCE,  /* a pointer to a definition of type `target` */
    FIELD_REFERENCES, /* a pointer to `least` to `most` of those, counted by a uint32_t */
};

struct field {
    const char *key;
    size_t offset, size, count_offset;
    int64_t least, most;
    const char *const *names;
    enum field_type type;
    enum record_type target;
    bool required; /* any other is left out when it is zero or, in a sample, unchanged */
};

struct schema {
    const char *name; /* the record's "type" */
    size_t size;      /* of the struct */
    const struct field *fields;
    size_t count;
    bool ends; /* a definition whose id is given out again after its end record */
};

/* The structs of those records whose events have none. */
struct rename_record {
    const struct thread *thread;
    const char *name;
};

struct pointer_record {
    const void *pointer;
};

extern const struct schema schemas[RECORD_TYPES];
/* An item of a shot's "samples". Its "thread" is not among the fields. */
extern const struct schema sample_schema;

#define SCHEMA_FOR_EACH(field, schema)                   \
    for (const struct field *(field) = (schema)->fields; \
         (field) && (field) < (schema)->fields + (schema)->count; (field)++)

/* The member of `object` at `offset`, as an lvalue. */
#define MEMBER_AT(type, object, offset) (*(type *)((char *)(object) + (offset)))

/* Roughly what the allocator and a table add to each of a reader's allocations. */
#define READER_OVERHEAD 64

/* How many definitions of a type one run may hold at once. */
size_t schema_limit(const struct schema *schema);
