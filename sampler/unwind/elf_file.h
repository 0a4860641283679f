/*
 * Maps an ELF file whose path and contents a hostile user may control. Only a regular file is ever
 * opened, no descriptor is kept, and pages that vanish because the file was truncated read as
 * zeros. That last takes a SIGBUS handler, so a thread that reads the bytes must not block SIGBUS.
 * Any thread may call these.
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
};

/* Resolves `path`, and every link in it, as if `root_fd` were the root; -1 means our own root. */
bool elf_file_open(int root_fd, const char *path, struct elf_file *file);
/* For /proc/PID/exe and its kind, links that only the kernel can follow. */
bool elf_file_open_link(const char *link, struct elf_file *file);
/* Takes a zeroed file too. */
void elf_file_close(struct elf_file *file);
