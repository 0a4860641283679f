#include "sampler/proc/rank.h"

#include "base/digest.h"
#include "base/limits.h"
#include "base/mpi.h"
#include "base/text.h"
#include "sampler/proc/files.h"

#include <gelf.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#define FILE_LIMIT (4 << 20)
#define GENERATIONS 16

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

static block read_block(pid_t pid, pid_t tid, const char *file)
{
    return proc_read_block(pid, tid, file, FILE_LIMIT);
}

block rank_read_variables(pid_t pid, pid_t tid)
{
    static const char *const launchers[] = {"OMPI_COMM_", "PMI", "MPI_", "SLURM_", "PBS_", "LSB_"};
    block environment = read_block(pid, tid, "environ");
    size_t kept = 0;
    for (size_t at = 0, size; at < environment.count; at += size) {
        const char *variable = environment.items + at;
        size = strnlen(variable, environment.count - at - 1) + 1;
        bool wanted = false;
        for (size_t i = 0; i < ARRAY_LENGTH(launchers); i++)
            wanted |= text_starts_with(variable, launchers[i]);
        if (wanted)
            memmove(environment.items + kept, variable, size);
        kept += wanted ? size : 0;
    }
    if (environment.items)
        environment.items[kept] = '\0';
    environment.count = kept;
    return environment;
}

static const char *first_variable(const block *environment, const char *const *prefixes)
{
    for (; *prefixes && environment->items; prefixes++)
        for (size_t at = 0; at < environment->count; at += strlen(environment->items + at) + 1)
            if (text_starts_with(environment->items + at, *prefixes))
                return environment->items + at + strlen(*prefixes);
    return NULL;
}

/* -1 if there is none. Slurm's steps that run no tasks have numbers near 2^32. */
static int32_t first_number(const block *environment, const char *const *prefixes)
{
    const char *text = first_variable(environment, prefixes);
    if (!text)
        return -1;
    char *end;
    long number = strtol(text, &end, 10);
    return end != text && !*end && number >= 0 && number <= LIMIT_RANK ? (int32_t)number : -1;
}

struct place_in_job {
    int32_t rank, ranks;
    const char *launch;
};

/* Slurm's come last: a rank that mpirun starts in a job inherits those of its launcher. */
static struct place_in_job find_place(const block *environment)
{
    struct place_in_job place = {
        first_number(environment, NAMES("OMPI_COMM_WORLD_RANK=", "PMIX_RANK=", "PMI_RANK=")),
        first_number(environment, NAMES("OMPI_COMM_WORLD_SIZE=", "PMI_SIZE=")),
        first_variable(environment, NAMES("PMIX_NAMESPACE=")),
    };
    int32_t task = first_number(environment, NAMES("SLURM_PROCID="));
    int32_t tasks = first_number(environment, NAMES("SLURM_STEP_NUM_TASKS="));
    /* A batch script is task 0 of no step, and an interactive shell is the only one of its own. */
    if (place.rank == NO_RANK && (task > 0 || tasks > 1))
        place.rank = task;
    if (place.ranks < 0 && place.rank == task)
        place.ranks = tasks;
    if (!place.launch && place.rank == task && place.ranks == tasks &&
        !first_variable(environment, NAMES("MPI_LOCALRANKID=")))
        place.launch = first_variable(environment, NAMES("SLURM_STEP_ID="));
    return place;
}

static bool maps_mpi(pid_t pid, pid_t tid, const char *saved)
{
    AUTO_BLOCK live = saved ? (block){0} : read_block(pid, tid, "maps");
    AUTO_FREE char *copy = saved ? xstrdup(saved) : NULL;
    for (char *rest = saved ? copy : live.items; rest;)
        if (mpi_is_library(strsep(&rest, "\n")))
            return true;
    return false;
}

static bool names_mpi_init(Elf_Scn *section)
{
    GElf_Shdr header;
    if (!gelf_getshdr(section, &header) || header.sh_type != SHT_STRTAB)
        return false;
    const Elf_Data *data = elf_rawdata(section, NULL);
    for (const char *const *name = NAMES("MPI_Init", "MPI_Init_thread", "mpi_init_"); *name; name++)
        if (data && data->d_buf && memmem(data->d_buf, data->d_size, *name, strlen(*name) + 1))
            return true;
    return false;
}

/* For a program that is linked statically, or whose libraries are yet to be loaded. */
static bool program_has_mpi(pid_t pid, pid_t tid)
{
    AUTO_CLOSE int fd = proc_open(pid, tid, "exe");
    elf_version(EV_CURRENT);
    Elf *elf = fd < 0 ? NULL : elf_begin(fd, ELF_C_READ, NULL);
    bool found = false;
    for (Elf_Scn *section = NULL; elf && !found && (section = elf_nextscn(elf, section));)
        found = names_mpi_init(section);
    elf_end(elf);
    return found;
}

static bool has_mpi(pid_t pid, pid_t tid, const char *maps)
{
    return maps_mpi(pid, tid, maps) || program_has_mpi(pid, tid);
}

static uint32_t digest_of(const char *text)
{
    return (uint32_t)digest_bytes(DIGEST_START, text, strlen(text)) | 1;
}

/* Hydra gives ranks no name for their job, but its proxies on all hosts call the same address. */
static uint32_t launch_of_proxy(pid_t pid)
{
    AUTO_BLOCK command = read_block(pid, 0, "cmdline");
    const char *option = first_variable(&command, NAMES("--control-port"));
    return option && option + 1 < command.items + command.count ? digest_of(option + 1) : 0;
}

/* Goes up through all that have the same rank, to the launcher. */
static void study_ancestors(struct process *process)
{
    pid_t pid = process->parent;
    for (int generation = 0; generation < GENERATIONS && pid > 1; generation++) {
        AUTO_BLOCK environment = read_block(pid, 0, "environ");
        struct place_in_job place = find_place(&environment);
        char program[PATH_MAX] = "";
        proc_read_link(pid, 0, "exe", program, sizeof program);
        if (place.rank != process->rank || mpi_plumbing(program) == PLUMBING_LAUNCHER) {
            process->launch = process->launch ? process->launch : launch_of_proxy(pid);
            return;
        }
        /* An MPI library that is preloaded into every process makes no wrapper a rank. */
        if (mpi_plumbing(program) == PLUMBING_NONE && has_mpi(pid, 0, NULL))
            process->flags |= PROCESS_UNDER_MPI;
        struct proc_stat stat;
        pid = proc_read_stat(pid, pid, &stat) ? stat.parent : 0;
    }
}

bool rank_is_under_mpi(const block *environment, pid_t parent)
{
    int32_t rank = find_place(environment).rank;
    if (rank == NO_RANK)
        return false;
    AUTO_BLOCK parents = read_block(parent, 0, "environ");
    char program[PATH_MAX];
    return find_place(&parents).rank == rank &&
           proc_read_link(parent, 0, "exe", program, sizeof program) &&
           mpi_plumbing(program) == PLUMBING_NONE && maps_mpi(parent, 0, NULL);
}

void rank_describe(struct process *process, pid_t tid, const block *environment, const char *maps)
{
    const char *job =
        first_variable(environment, NAMES("SLURM_JOB_ID=", "PBS_JOBID=", "LSB_JOBID="));
    process->job = job ? text_clean(job) : NULL;
    struct place_in_job place = find_place(environment);
    process->rank = place.rank;
    if (place.rank == NO_RANK)
        return;
    process->ranks = place.ranks > place.rank ? place.ranks : 0;
    process->launch = place.launch ? digest_of(place.launch) : 0;
    if (has_mpi(process->pid, tid, maps))
        process->flags |= PROCESS_MPI;
    study_ancestors(process);
}
