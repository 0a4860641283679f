#include "sampler/proc/identity.h"

#include "base/text.h"
#include "sampler/proc/files.h"
#include "sampler/proc/rank.h"

#include <elf.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

struct names {
    struct proc_stat stat;
    char executable[PATH_MAX];
    char command[IDENTITY_COMMAND_SIZE]; /* the first words, each ended by a zero */
};

static void drop_deleted_mark(char *path)
{
    static const char deleted[] = " (deleted)";
    if (text_ends_with(path, deleted))
        path[strlen(path) - strlen(deleted)] = '\0';
}

static const char *next_word(const char *word)
{
    return *word ? word + strlen(word) + 1 : word;
}

bool identity_is_loader(const char *name)
{
    static const char *const patterns[] = {"ld-linux*", "ld-musl*", "ld-2.*.so", "ld.so",
                                           "ld.so.*",   "ld64.so*", "ld-lsb*"};
    for (size_t i = 0; i < ARRAY_LENGTH(patterns); i++)
        if (fnmatch(patterns[i], name, 0) == 0)
            return true;
    return false;
}

static const char *skip_loader_options(const char *word)
{
    static const char *const with_value[] = {
        "--library-path",         "--preload",          "--audit", "--argv0", "--inhibit-rpath",
        "--glibc-hwcaps-prepend", "--glibc-hwcaps-mask"};
    for (; text_starts_with(word, "--"); word = next_word(word))
        for (size_t i = 0; i < ARRAY_LENGTH(with_value); i++)
            if (strcmp(word, with_value[i]) == 0) {
                word = next_word(word);
                break;
            }
    return word;
}

/* After `ld.so [OPTION...] PROGRAM`, the kernel knows only of the loader. */
static void replace_loader(struct names *names)
{
    if (!identity_is_loader(text_base_name(names->command)))
        return;
    const char *program = skip_loader_options(next_word(names->command));
    if (!*program)
        return;
    snprintf(names->executable, sizeof names->executable, "%.*s", PATH_MAX - 1, program);
    if (identity_is_loader(names->stat.name))
        snprintf(names->stat.name, sizeof names->stat.name, "%.*s", PROC_NAME_SIZE - 1,
                 text_base_name(program));
    memmove(names->command, program, names->command + sizeof names->command - program);
}

static void read_names(pid_t pid, pid_t tid, struct names *names)
{
    memset(names, 0, sizeof *names);
    proc_read_stat(pid, pid, &names->stat);
    proc_read_link(pid, tid, "exe", names->executable, sizeof names->executable);
    drop_deleted_mark(names->executable);
    proc_read(pid, tid, "cmdline", names->command, sizeof names->command - 1);
    replace_loader(names);
}

/* The kernel keeps 15 bytes. The rest is in the command, the script after it, or the program. */
static const char *full_name(const struct names *names)
{
    const char *script = names->command + strlen(names->command) + 1;
    const char *paths[] = {names->command, names->executable, script};
    if (strlen(names->stat.name) == PROC_NAME_SIZE - 1)
        for (size_t i = 0; i < ARRAY_LENGTH(paths); i++)
            if (text_starts_with(text_base_name(paths[i]), names->stat.name))
                return text_base_name(paths[i]);
    return names->stat.name;
}

static struct process *create_named(pid_t pid, const struct names *names)
{
    struct process *process = NEW(struct process);
    process->pid = pid;
    process->parent = names->stat.parent;
    process->start_ticks = names->stat.start_ticks;
    process->name = text_clean(full_name(names));
    process->executable = names->executable[0] ? text_clean(names->executable) : NULL;
    return process;
}

struct process *identity_create(pid_t pid, pid_t tid)
{
    struct names names;
    read_names(pid, tid, &names);
    struct process *process = create_named(pid, &names);
    AUTO_BLOCK environment = rank_read_variables(pid, tid);
    rank_describe(process, tid, &environment, NULL);
    return process;
}

struct process *identity_create_from(pid_t pid, pid_t tid, const struct identity_files *files)
{
    struct names names = {.stat = *files->stat};
    snprintf(names.executable, sizeof names.executable, "%s", files->exe);
    drop_deleted_mark(names.executable);
    size_t room = sizeof names.command - 2;
    memcpy(names.command, files->cmdline.items,
           files->cmdline.count < room ? files->cmdline.count : room);
    replace_loader(&names);
    struct process *process = create_named(pid, &names);
    rank_describe(process, tid, &files->environment, files->maps);
    return process;
}

void identity_destroy(struct process *process)
{
    if (!process)
        return;
    free((char *)process->name);
    free((char *)process->executable);
    free((char *)process->job);
    free(process);
}

bool identity_matches(pid_t pid, const char *pattern)
{
    pid_t tid = proc_live_thread(pid);
    if (!tid)
        return false;
    struct names names;
    read_names(pid, tid, &names);
    bool by_path = strchr(pattern, '/');
    const char *candidates[] = {full_name(&names),
                                by_path ? names.executable : text_base_name(names.executable),
                                by_path ? names.command : text_base_name(names.command)};
    for (size_t i = 0; i < ARRAY_LENGTH(candidates) && !names.stat.kernel_thread; i++)
        if (*candidates[i] &&
            (strcmp(pattern, candidates[i]) == 0 || fnmatch(pattern, candidates[i], 0) == 0))
            return true;
    return false;
}

bool identity_is_native(pid_t pid, pid_t tid)
{
    Elf64_Ehdr header;
    AUTO_CLOSE int fd = proc_open(pid, tid, "exe");
    ssize_t length = fd < 0 ? -1 : read(fd, &header, sizeof header);
    return length < 0 || (length == sizeof header && header.e_ident[EI_CLASS] == ELFCLASS64 &&
                          header.e_machine == arch.elf_machine);
}
