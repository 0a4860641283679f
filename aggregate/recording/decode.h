/* Fills structs from untrusted JSON by their schema, and owns what one run has defined. */
#pragma once

#include "aggregate/json/value.h"
#include "aggregate/recording/schema.h"
#include "aggregate/recording/stack_store.h"
#include "base/table.h"
#include "base/vector.h"

/* A zeroed one is empty. */
struct definitions {
    VECTOR(void *) by_id[DEFINITION_TYPES]; /* NULL where one has ended. Without the stacks */
    struct stack_store stacks;
    VECTOR(void *) stack_frames; /* of the stack being decoded */
    struct table strings;        /* all but those of definitions that end */
    VECTOR(void *) blocks;       /* hold the definitions that last until the run ends */
    char *room;                  /* in the latest block */
    size_t room_left;
    size_t bytes;
    bool lasting; /* even those that end are kept, as the others are */
};

void definitions_deinit(struct definitions *definitions);

/* Ids must be dense: each is the next one, or one whose owner has ended. */
MUST_CHECK struct error *definitions_add(struct definitions *definitions, enum record_type type,
                                         const struct value *record, void **object);
/* For a stack's record, in place of definitions_add. */
MUST_CHECK struct error *definitions_add_stack(struct definitions *definitions,
                                               const struct value *record);
/* Only for the types that end. */
void definitions_remove(struct definitions *definitions, enum record_type type, uint32_t id);
/* NULL unless `id` is the number of a live definition. A stack lasts as stack_store_find says. */
void *definitions_find(struct definitions *definitions, enum record_type type,
                       const struct value *id);
/* Gives a thread a new name. */
MUST_CHECK struct error *definitions_rename(struct definitions *definitions,
                                            const struct value *record);

/* Sets the members whose keys the record has. Strings and arrays last as long as `definitions`. */
MUST_CHECK struct error *decode_fields(struct definitions *definitions, const struct schema *schema,
                                       const struct value *record, void *object);

/* The error for a key that is missing or has a value that it cannot have. */
MUST_CHECK NEVER_NULL struct error *decode_refuse(const struct schema *schema, const char *key);
