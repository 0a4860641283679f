/* Finds the files that hold an image's debug information, and never one of another build. */
#pragma once

#include "base/vector.h"
#include "sampler/symbols/debuginfod.h"
#include "sampler/unwind/elf_file.h"
#include "sampler/unwind/image.h"

#include <stdatomic.h>

/* Where to look, and what the user should hear about it. A zeroed one has the standard places. */
struct debug_search {
    VECTOR(char *) directories; /* absolute */
    struct fetcher *fetcher;    /* NULL unless the user asked for debuginfod */
    VECTOR(char *) warnings;
    bool warned_of_closed;
};

void debug_search_add_directory(struct debug_search *search, const char *directory);
void debug_search_use_debuginfod(struct debug_search *search, const atomic_bool *interrupted);
/* The absolute path of debuginfod's copy, for the caller to free; or NULL. */
char *debug_search_fetch(struct debug_search *search, enum fetched kind, struct span build_id);
PRINTF_LIKE(2, 3) void debug_search_warn(struct debug_search *search, const char *format, ...);
void debug_search_deinit(struct debug_search *search);

/* Stays zeroed if nothing is found. */
struct debug_file {
    Elf *elf;
    char *path;
    struct elf_file mapped;
    uint8_t *unpacked;
};

/* The separate debug file, by build id or .gnu_debuglink. `elf` is the image's own. */
void debug_file_find(struct debug_search *search, const struct image *image, Elf *elf,
                     struct debug_file *file);
/* The file into which dwz moved what the DWARF in `elf`, found at `path`, shares with others. */
void debug_file_find_shared(struct debug_search *search, const struct image *image, Elf *elf,
                            const char *path, struct debug_file *file);
/* The symbols that Fedora and its kin pack into .gnu_debugdata. */
void debug_file_unpack(Elf *elf, struct debug_file *file);
void debug_file_close(struct debug_file *file);
