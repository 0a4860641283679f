/* Reads the sections of an ELF file in memory, and never writes to it: another thread may read it.
 */
#pragma once

#include <gelf.h>
#include <stdbool.h>
#include <stdint.h>

struct span {
    const uint8_t *bytes; /* NULL if there is none */
    size_t size;
};

struct section {
    GElf_Shdr header;
    struct span contents; /* as in the file, so perhaps compressed */
};

/* NULL unless the bytes are a 64-bit ELF file in this machine's byte order. End with elf_end. */
Elf *sections_open(uint8_t *bytes, size_t size);

/* Each fails if the section is missing, has no contents, or does not lie within the file. */
bool section_at(Elf *elf, size_t index, struct section *section);
bool section_named(Elf *elf, const char *name, struct section *section);

struct span sections_build_id(Elf *elf);

/* The string at an offset, or NULL if it does not end within the span. */
const char *span_string(struct span span, uint64_t offset);
/* A build id in hexadecimal, which the caller frees; NULL if it is empty or absurdly long. */
char *span_hex(struct span span);
