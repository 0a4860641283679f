/* Allocation that never returns NULL, and cleanup attributes for what a function owns. */
#pragma once

#include "base/error.h"

#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#define ARRAY_LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define NEW(type) ((type *)xcalloc(1, sizeof(type)))
#define NEVER_NULL __attribute__((returns_nonnull))

/* libiberty exports the same names, and the linker would take whichever it met first. */
#pragma redefine_extname xmalloc memory_xmalloc
#pragma redefine_extname xcalloc memory_xcalloc
#pragma redefine_extname xmemdup memory_xmemdup
#pragma redefine_extname xstrdup memory_xstrdup
#pragma redefine_extname xstrndup memory_xstrndup
#pragma redefine_extname xasprintf memory_xasprintf
#pragma redefine_extname xvasprintf memory_xvasprintf

/* `handler` must not return. Without one, running out of memory aborts. */
void memory_on_exhaustion(void (*handler)(void));
_Noreturn void memory_exhausted(void);

NEVER_NULL void *xmalloc(size_t size);
NEVER_NULL void *xcalloc(size_t count, size_t size);
NEVER_NULL void *xreallocarray(void *old, size_t count, size_t size);
NEVER_NULL void *xmemdup(const void *bytes, size_t size);
NEVER_NULL char *xstrndup(const char *text, size_t length);
NEVER_NULL PRINTF_LIKE(1, 2) char *xasprintf(const char *format, ...);
NEVER_NULL PRINTF_LIKE(1, 0) char *xvasprintf(const char *format, va_list arguments);
/* The copy of NULL is NULL. */
char *xstrdup(const char *text);

void cleanup_free(void *pointer);
void cleanup_close(const int *fd);
#define AUTO_FREE __attribute__((cleanup(cleanup_free)))
#define AUTO_CLOSE __attribute__((cleanup(cleanup_close)))
