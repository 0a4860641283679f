/* Writes a gzipped protocol buffer, one outermost field at a time. */
#pragma once

#include "base/vector.h"

#include <stdint.h>
#include <stdio.h>

/* A zeroed one is empty. */
typedef VECTOR(unsigned char) proto;

/* An item of a packed list. */
void proto_varint(proto *message, uint64_t value);
/* Leaves out a 0, which is the default. */
void proto_number(proto *message, unsigned field, uint64_t value);
void proto_text(proto *message, unsigned field, const char *text);
/* Moves `inner`, a message or a packed list, into the field, and leaves it empty. */
void proto_nest(proto *message, unsigned field, proto *inner);

struct proto_file *proto_file_create(FILE *out);
/* Moves `fields` into the file, and leaves it empty. */
void proto_file_add(struct proto_file *file, proto *fields);
/* Finishes the file. */
void proto_file_destroy(struct proto_file *file);
