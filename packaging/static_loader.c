/*
 * Stands in for dlopen in the static stackshot. A static glibc can load only libraries built for
 * that very glibc, and may crash on others, so this one offers what was linked in and no more.
 */
#include <stddef.h>
#include <string.h>

size_t ZSTD_decompress(void *to, size_t room, const void *from, size_t size);

/* The linker sends calls of dlopen, dlsym and dlclose here. */
void *static_open(const char *name, int flags) __asm__("__wrap_dlopen");
void *static_symbol(void *library, const char *name) __asm__("__wrap_dlsym");
int static_close(void *library) __asm__("__wrap_dlclose");

static char zstd;

void *static_open(const char *name, int flags)
{
    (void)flags;
    return name && strcmp(name, "libzstd.so.1") == 0 ? &zstd : NULL;
}

void *static_symbol(void *library, const char *name)
{
    return library == &zstd && strcmp(name, "ZSTD_decompress") == 0 ? ZSTD_decompress : NULL;
}

int static_close(void *library)
{
    (void)library;
    return 0;
}
