#include "sampler/ptrace/exec.h"

#include "base/memory.h"
#include "sampler/proc/files.h"
#include "sampler/target/live.h"

#include <elf.h>
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define VDSO_SEARCHED (16 << 10)

/* The line has the real id first. */
static unsigned long effective_id(const char *status, const char *line_start)
{
    const char *line = strstr(status, line_start);
    char *after_real = NULL;
    if (line)
        strtoul(line + strlen(line_start), &after_real, 10);
    return after_real ? strtoul(after_real, NULL, 10) : ULONG_MAX;
}

static bool lacks_privileges(pid_t pid, const char *program, const struct stat *file)
{
    char status[PROC_STATUS_SIZE];
    uint64_t renounced = 0, permitted = 0;
    proc_read(pid, 0, "status", status, sizeof status);
    parse_field(status, "NoNewPrivs", 10, &renounced);
    parse_field(status, "CapPrm", 16, &permitted);
    return !renounced &&
           (((file->st_mode & S_ISUID) && effective_id(status, "\nUid:") != file->st_uid) ||
            ((file->st_mode & S_ISGID) && effective_id(status, "\nGid:") != file->st_gid) ||
            (!permitted && getxattr(program, "security.capability", NULL, 0) > 0));
}

static uint64_t auxiliary_value(pid_t pid, uint64_t type)
{
    Elf64_auxv_t entries[64] = {0};
    proc_read(pid, 0, "auxv", (char *)entries, sizeof entries);
    for (size_t i = 0; i < ARRAY_LENGTH(entries); i++)
        if (entries[i].a_type == type)
            return entries[i].a_un.a_val;
    return 0;
}

/* A second execve must not fail, since there is nothing for it to return to. */
static bool leads_to(pid_t pid, uint64_t address, const struct stat *file)
{
    char name[PATH_MAX] = "";
    target_read(LIVE_TARGET(pid, pid), address, name, sizeof name - 1);
    AUTO_FREE char *path = xasprintf("/proc/%d/%s/%s", pid, name[0] == '/' ? "root" : "cwd", name);
    struct stat named;
    return stat(path, &named) == 0 && named.st_dev == file->st_dev && named.st_ino == file->st_ino;
}

static uint64_t find_call_instruction(pid_t pid)
{
    uint8_t code[VDSO_SEARCHED];
    uint64_t vdso = auxiliary_value(pid, AT_SYSINFO_EHDR);
    const uint8_t *found = memmem(code, target_read(LIVE_TARGET(pid, pid), vdso, code, sizeof code),
                                  arch.call_instruction.bytes, arch.call_instruction.size);
    return found ? vdso + (uint64_t)(found - code) : 0;
}

enum repair_outcome exec_repair(const struct stopped_thread *thread)
{
    pid_t pid = thread->pid;
    AUTO_FREE char *program = xasprintf("/proc/%d/exe", pid);
    struct stat file;
    /* Nobody may look into a program that they may run but not read. */
    if (stat(program, &file))
        return errno == EACCES ? REPAIR_IMPOSSIBLE : REPAIR_NOT_NEEDED;
    if (!lacks_privileges(pid, program, &file))
        return REPAIR_NOT_NEEDED;

    uint64_t sp = thread->registers.value[REGISTER_SP], argc;
    uint64_t path = auxiliary_value(pid, AT_EXECFN), instruction = find_call_instruction(pid);
    if (!instruction || !leads_to(pid, path, &file) ||
        target_read(LIVE_TARGET(pid, pid), sp, &argc, sizeof argc) != sizeof argc)
        return REPAIR_IMPOSSIBLE;
    uint64_t argv = sp + sizeof argc, envp = argv + (argc + 1) * sizeof argv;
    struct stop_registers again = thread->raw;
    arch.issue_call(&again, instruction,
                    &(struct system_call){SYS_execve, .arguments = {path, argv, envp}});
    ptrace_set_registers(pid, &again);
    return REPAIR_RESTARTED;
}
