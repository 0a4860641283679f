/*
 * Maps an ELF file whose contents a hostile user may control. No descriptor is kept, and pages that
 * vanish because the file was truncated read as zeros. That takes a SIGBUS handler, so a thread
 * that reads the bytes must not block SIGBUS. Any thread may call these.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct elf_file {
    uint8_t *bytes; /* private and writable, as elf_memory wants; at least an ELF header's worth */
    size_t size;
    dev_t device;
    ino_t inode;
    int64_t modified_unix_ns;
};

/* Takes over `fd`, which is from target/files.h or is -1. */
bool elf_file_map(int fd, struct elf_file *file);
/* Takes a zeroed file too. */
void elf_file_close(struct elf_file *file);
