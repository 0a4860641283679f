/* Finds the programs and libraries that a core had mapped, and never one of another build. */
#pragma once

#include "base/table.h"
#include "sampler/symbols/debug_file.h"

/* What the cores of one run share. Zeroed at first. */
struct binary_search {
    VECTOR(char *) places; /* absolute paths of the files and folders that the user named */
    bool indexed;
    VECTOR(char *) candidates;  /* the files in those that can be binaries */
    struct table by_build_id;   /* -> an index into `candidates` */
    struct debug_search remote; /* only for debuginfod */
};

void binary_search_add(struct binary_search *search, const char *place);
void binary_search_deinit(struct binary_search *search);

struct wanted_binary {
    const char *path;   /* as the process saw it */
    const char *folder; /* of the core: absolute */
    struct image head;  /* its first page, from the core; without bytes if that lacks it */
    /* Decides in place of the first page. */
    bool (*fits)(const struct image *candidate, bool named, const void *context);
    const void *context;
};

struct found_binary {
    struct elf_file file; /* zeroed if there is none */
    char *path;           /* of that file, or else of one that is of another build; or NULL */
};

struct found_binary binary_search_find(struct binary_search *search,
                                       const struct wanted_binary *wanted);
void found_binary_deinit(struct found_binary *found);

/* In hexadecimal, for the caller to free; or NULL. */
char *binary_build_id(const struct image *image);
