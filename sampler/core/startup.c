#include "sampler/core/startup.h"

#include "base/digest.h"
#include "base/text.h"
#include "sampler/proc/environment.h"
#include "sampler/proc/identity.h"

#include <string.h>

#define RANDOM_SIZE 16
#define MOST_STRINGS (8 << 20) /* bytes; execve takes no more */
#define MOST_VARIABLES 4096
#define LONGEST_VARIABLE 256
#define NOT_IN_PROC (-1) /* the pid itself may be another process's by now */

/*
 * Above AT_RANDOM's bytes lie the platform's name, padding, the arguments, the environment, and at
 * AT_EXECFN the program's path. This gives the arguments and the environment as one list.
 */
static block read_strings(const struct core_file *core)
{
    uint64_t start = core->auxv.random + RANDOM_SIZE, size = core->auxv.execfn - start;
    block strings = {0};
    size = size <= MOST_STRINGS ? size : 0;
    VECTOR_RESERVE(&strings, size + 1);
    size = core_file_read(core, start, strings.items, size);
    size_t skipped = strlen(strings.items);
    while (skipped < size && !strings.items[skipped])
        skipped++;
    strings.count = size - skipped;
    memmove(strings.items, strings.items + skipped, strings.count + 1);
    return strings;
}

static void add_variable(block *variables, const char *text)
{
    size_t size = strlen(text) + 1;
    if (!strchr(text, '='))
        return;
    VECTOR_RESERVE(variables, variables->count + size + 1);
    memcpy(variables->items + variables->count, text, size);
    variables->count += size;
}

/* The address of `environ` in the module that is mapped there, or 0. */
static uint64_t find_environ(const struct core_target *core, uint64_t address)
{
    const struct core_module *module = core_target_module_at(core, address);
    if (!module || !module->binary.file.bytes)
        return 0;
    AUTO_CLOSE int fd = file_open((struct file_access){.root_fd = -1}, module->binary.path);
    return environment_find_in_file(fd, module->start);
}

/* The present variables, and then the first: a program can add to them, move or remove them. */
static block read_environment(const struct core_target *core, const block *strings)
{
    block variables = {0};
    uint64_t address = find_environ(core, core->file.auxv.entry), array = 0, entry;
    TABLE_FOR_EACH (const struct core_module, module, &core->modules)
        if (!address && environment_is_c_library(module->path))
            address = find_environ(core, module->start);
    core_file_read(&core->file, address, &array, sizeof array);
    for (size_t i = 0; array && i < MOST_VARIABLES; i++, array += sizeof entry) {
        char text[LONGEST_VARIABLE] = "";
        if (core_file_read(&core->file, array, &entry, sizeof entry) != sizeof entry || !entry)
            break;
        core_file_read(&core->file, entry, text, sizeof text - 1);
        add_variable(&variables, text);
    }
    for (size_t at = 0; at < strings->count; at += strlen(strings->items + at) + 1)
        add_variable(&variables, strings->items + at);
    return variables;
}

struct process *startup_identify(const struct core_target *target)
{
    const struct core_file *core = &target->file;
    AUTO_BLOCK strings = read_strings(core);
    AUTO_BLOCK environment = read_environment(target, &strings);
    const struct core_mapped_file *program = core_mapped_file_at(core, core->auxv.entry);
    struct proc_stat stat = {0};
    memcpy(stat.name, core->name, sizeof stat.name);
    if (!stat.name[0])
        strcpy(stat.name, "process");
    struct process *process =
        identity_create_from(NOT_IN_PROC, NOT_IN_PROC,
                             &(struct identity_files){.stat = &stat,
                                                      .exe = program ? program->path : "",
                                                      .maps = target->maps,
                                                      .cmdline = strings,
                                                      .environment = environment});
    process->pid = core->pid;
    process->parent = core->parent;
    return process;
}

/* Not HOSTNAME, which a launcher copies from the host that it runs on. */
char *startup_host(const struct core_file *core)
{
    static const char *const variables[] = {"SLURMD_NODENAME=", "PMIX_HOSTNAME="};
    AUTO_BLOCK strings = read_strings(core);
    for (size_t i = 0; i < ARRAY_LENGTH(variables); i++)
        for (size_t at = 0; at < strings.count; at += strlen(strings.items + at) + 1)
            if (text_starts_with(strings.items + at, variables[i]))
                return text_clean(strings.items + at + strlen(variables[i]));
    return NULL;
}

/* The random bytes give the stack canary too, so they are folded beyond recovery. */
uint64_t startup_digest(const struct core_file *core)
{
    uint32_t random[2] = {0};
    core_file_read(core, core->auxv.random + sizeof(uint32_t), random, sizeof random);
    return digest_word(digest_word(core->auxv.random, random[0] ^ random[1]), (uint64_t)core->pid);
}
