#include "sampler/proc/environment.h"

#include "base/text.h"

#include <fcntl.h>
#include <gelf.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FILE_LIMIT (4 << 20)
#define MOST_VARIABLES 4096
#define LONGEST_VARIABLE 256 /* those that launchers set are short, and others are cut */

block environment_read_initial(pid_t pid, pid_t tid)
{
    return proc_read_block(pid, tid, "environ", FILE_LIMIT);
}

bool environment_is_overwritten(const block *initial)
{
    return initial->count && !strchr(initial->items, '=');
}

static bool find_symbol(Elf *elf, GElf_Word table, uint64_t *address)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        GElf_Sym symbol;
        if (!gelf_getshdr(section, &header) || header.sh_type != table)
            continue;
        Elf_Data *data = elf_getdata(section, NULL);
        for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
            bool variable = GELF_ST_TYPE(symbol.st_info) == STT_OBJECT && symbol.st_shndx;
            const char *name = variable ? elf_strptr(elf, header.sh_link, symbol.st_name) : NULL;
            if (name && (!strcmp(name, "environ") || !strcmp(name, "__environ"))) {
                *address = symbol.st_value;
                return true;
            }
        }
    }
    return false;
}

uint64_t environment_find_in_file(int fd, uint64_t start)
{
    elf_version(EV_CURRENT);
    Elf *elf = fd < 0 ? NULL : elf_begin(fd, ELF_C_READ, NULL);
    uint64_t linked, address = 0;
    GElf_Phdr segment;
    if (elf && (find_symbol(elf, SHT_DYNSYM, &linked) || find_symbol(elf, SHT_SYMTAB, &linked)))
        for (int i = 0; !address && gelf_getphdr(elf, i, &segment); i++)
            if (segment.p_type == PT_LOAD)
                address = start + linked - (segment.p_vaddr - segment.p_offset);
    elf_end(elf);
    return address;
}

/* The path is the target's, so it may lead anywhere by now: only the mapped file is opened. */
static int open_library(pid_t pid, pid_t tid, const char *path, uint64_t inode)
{
    AUTO_FREE char *within = xasprintf("/proc/%d/task/%d/root%s", pid, tid ? tid : pid, path);
    AUTO_CLOSE int handle = open(within, O_PATH | O_CLOEXEC);
    struct stat status;
    if (handle < 0 || fstat(handle, &status) || !S_ISREG(status.st_mode) || status.st_ino != inode)
        return -1;
    AUTO_FREE char *again = xasprintf("/proc/self/fd/%d", handle);
    return open(again, O_RDONLY | O_CLOEXEC);
}

bool environment_is_c_library(const char *path)
{
    const char *name = text_base_name(path);
    return text_starts_with(name, "libc.so") || text_starts_with(name, "libc-2.") ||
           text_starts_with(name, "ld-musl");
}

/* A program that names the variable has the copy that the C library uses too. */
static uint64_t find_variable(pid_t pid, pid_t tid)
{
    char program[PATH_MAX];
    proc_read_link(pid, tid, "exe", program, sizeof program);
    AUTO_BLOCK maps = proc_read_block(pid, tid, "maps", FILE_LIMIT);
    uint64_t in_program = 0, in_library = 0;
    for (char *rest = maps.count ? maps.items : NULL; rest && !in_program;) {
        const char *line = strsep(&rest, "\n"), *path = strchr(line, '/');
        uint64_t start, offset, inode;
        /* NOLINTNEXTLINE(cert-err34-c): the kernel's numbers fit */
        if (!path ||
            sscanf(line, "%" SCNx64 "-%*x %*s %" SCNx64 " %*s %" SCNu64, &start, &offset, &inode) !=
                3 ||
            offset)
            continue;
        if (!strcmp(path, program)) {
            AUTO_CLOSE int fd = proc_open(pid, tid, "exe");
            in_program = environment_find_in_file(fd, start);
        } else if (!in_library && environment_is_c_library(path)) {
            AUTO_CLOSE int fd = open_library(pid, tid, path, inode);
            in_library = environment_find_in_file(fd, start);
        }
    }
    return in_program ? in_program : in_library;
}

static bool read_word(int memory, uint64_t address, uint64_t *word)
{
    return pread(memory, word, sizeof *word, (off_t)address) == sizeof *word;
}

block environment_read_current(pid_t pid, pid_t tid)
{
    block variables = {0};
    AUTO_CLOSE int memory = proc_open(pid, tid, "mem");
    uint64_t variable = memory < 0 ? 0 : find_variable(pid, tid), array, entry;
    if (!variable || !read_word(memory, variable, &array))
        return variables;
    VECTOR_RESERVE(&variables, 1);
    for (size_t i = 0;
         i < MOST_VARIABLES && read_word(memory, array + i * sizeof entry, &entry) && entry; i++) {
        VECTOR_RESERVE(&variables, variables.count + LONGEST_VARIABLE + 1);
        char *text = variables.items + variables.count;
        ssize_t length = pread(memory, text, LONGEST_VARIABLE - 1, (off_t)entry);
        text[length < 0 ? 0 : length] = '\0';
        variables.count += strchr(text, '=') ? strlen(text) + 1 : 0;
    }
    return variables;
}
