/* What the names of the C library's frames, and gdb's arguments, tell of a thread's system call. */
#pragma once

#include "aggregate/dumps/syntax.h"
#include "base/sample.h"
#include "base/table.h"

/* The exported name for one of glibc's aliases, such as __libc_read; else `name` itself. */
const char *call_public_name(const char *name);

/*
 * Sets the state, the call and the lock's address, from frames with tidy names, and marks a leaf
 * that spins. Returns the lock's name, which the caller frees, or NULL.
 */
char *call_infer(printed_frames *frames, struct table *strings, struct sample *sample);

/* A sentence on what the dump leaves open about such a sample, or NULL. */
const char *call_doubt(const struct sample *sample);
