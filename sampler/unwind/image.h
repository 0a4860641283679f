/*
 * One body of code: an ELF file, the vDSO, or a process's anonymous executable memory. Processes
 * that map the same file share its image. What is declared here never changes once the image
 * exists, so the thread that names frames may read it while another unwinds.
 */
#pragma once

#include "sampler/arch/arch.h"
#include "sampler/target/credentials.h"

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* Owns every image until it is destroyed. */
struct image_cache *image_cache_create(void);
void image_cache_destroy(struct image_cache *cache);

enum jit {
    JIT_OTHER,
    JIT_JVM,
    JIT_NODE,
    JIT_JULIA,
    JIT_COUNT,
};

struct image {
    const char *path; /* as the target sees it, without " (deleted)"; or [vdso], [anon]; raw */
    const uint8_t *build_id;
    size_t build_id_size;

    /* The ELF file, or NULL for code that is none. Private and writable, as elf_memory wants. */
    uint8_t *bytes;
    size_t size;
    /* Put together from the target's memory because the file is out of reach: it has program
     * headers and what they load (the dynamic symbols among it), but no sections. */
    bool from_memory;
    bool is_closed;           /* that is so although a live process's file has not been deleted */
    int64_t modified_unix_ns; /* of the file, or 0 */

    int root_fd;         /* the target's root directory, where its debug files are; or -1 */
    pid_t inner_pid;     /* for [anon]: the pid as the target sees it, which names perf-PID.map */
    pid_t pid;           /* for [anon]: as we see it */
    enum jit jit;        /* for [anon]: what has probably generated the code */
    const char *jitdump; /* for [anon]: the path of the jit-PID.dump that is mapped, or NULL */
    struct credentials user; /* of the process that first mapped it */
};

enum location_flag {
    LOCATION_RETURN = 1 << 0,   /* a return address: the call is the instruction before it */
    LOCATION_SIGNAL = 1 << 1,   /* FRAME_SIGNAL */
    LOCATION_INFERRED = 1 << 2, /* FRAME_INFERRED */
    LOCATION_SCRIPT = 1 << 8,   /* no machine frame: `address` points to a struct script_location */
};

/* One machine frame, the same in every process that maps the image. Has no padding. */
struct location {
    const struct image *image; /* NULL outside any mapping */
    uint64_t address;          /* as linked; absolute where there is no ELF file */
    uint64_t function_start;   /* likewise, from the unwind tables; 0 if they do not cover it */
    uint64_t flags;            /* enum location_flag */
};

/* A frame that a probe has named. It lasts for the run, and its strings are raw. */
struct script_location {
    const char *function, *file;
    uint32_t line;
    unsigned flags; /* enum frame_flag */
    enum language language;
};

static inline struct location location_of_script(const struct script_location *script)
{
    return (struct location){.address = (uintptr_t)script, .flags = LOCATION_SCRIPT};
}

/* An address inside the instruction that the frame is executing. */
static inline uint64_t location_instruction(const struct location *location)
{
    return location->address - (location->flags & LOCATION_RETURN ? 1 : 0);
}

/* The file's bytes for `size` bytes at an address as linked, or NULL if it does not load them. */
const uint8_t *image_bytes_at(const struct image *image, uint64_t address, size_t size);
/* All that the segment around `address` loads from the file; empty if there is none. */
struct code image_code_at(const struct image *image, uint64_t address);
/* Copies program header `index`, if there is one. What it says has not been checked. */
bool image_segment(const struct image *image, size_t index, Elf64_Phdr *segment);
/* The contents of a loaded note; empty if there is none. */
struct code image_note(const struct image *image, const char *name, uint32_t type);
/* Copies the header of the section of that name, if it has contents. Unchecked, likewise. */
bool image_section(const struct image *image, const char *name, Elf64_Shdr *section);
/* Bytes by their offset in the file; empty unless all of them are there. */
struct code image_file_part(const struct image *image, uint64_t offset, uint64_t size);
