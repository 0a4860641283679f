#include "sampler/proc/rank.h"

#include "base/digest.h"
#include "base/limits.h"
#include "base/mpi.h"
#include "base/text.h"
#include "sampler/proc/environment.h"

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
    static const char *const launchers[] = {
        "OMPI_COMM_",  "PMI",         "MPI_",    "MPIRUN_",      "MV2_COMM_", "PALS_",
        "ALPS_",       "FLUX_",       "SLURM_",  "PBS_",         "LSB_",      "RANK=",
        "LOCAL_RANK=", "WORLD_SIZE=", "MASTER_", "TORCHELASTIC_"};
    block environment = environment_read_initial(pid, tid);
    /* An empty one stays, as the sign of that. */
    if (environment_is_overwritten(&environment)) {
        environment.items[0] = environment.items[1] = '\0';
        environment.count = 1;
        return environment;
    }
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

static uint32_t digest_of(const char *text)
{
    return text ? (uint32_t)digest_bytes(DIGEST_START, text, strlen(text)) | 1 : 0;
}

struct place_in_job {
    int32_t rank, ranks;
    uint32_t launch;
    bool by_batch_system, by_torch, elastic;
};

/* Batch systems come last: a rank that mpirun starts in a job inherits its launcher's numbers. */
static struct place_in_job find_task(const block *environment)
{
    struct place_in_job place = {
        first_number(environment,
                     NAMES("OMPI_COMM_WORLD_RANK=", "MV2_COMM_WORLD_RANK=", "PMIX_RANK=",
                           "PMI_RANK=", "PALS_RANKID=", "ALPS_APP_PE=", "MPIRUN_RANK=", "PMI_ID=")),
        first_number(environment, NAMES("OMPI_COMM_WORLD_SIZE=", "MV2_COMM_WORLD_SIZE=",
                                        "PMI_SIZE=", "PALS_WORLD_SIZE=", "MPIRUN_NPROCS=")),
        .launch = digest_of(first_variable(environment, NAMES("PMIX_NAMESPACE=", "PALS_APID="))),
    };
    int32_t task = first_number(environment, NAMES("FLUX_TASK_RANK="));
    int32_t tasks = first_number(environment, NAMES("FLUX_JOB_SIZE="));
    const char *step = first_variable(environment, NAMES("FLUX_JOB_ID="));
    if (task < 0) {
        task = first_number(environment, NAMES("SLURM_PROCID="));
        tasks = first_number(environment, NAMES("SLURM_STEP_NUM_TASKS="));
        step = first_variable(environment, NAMES("SLURM_STEP_ID="));
    }
    /* A batch script is task 0 of no step, and an interactive shell is the only one of its own. */
    place.by_batch_system = place.rank == NO_RANK && (task > 0 || tasks > 1);
    if (place.by_batch_system)
        place.rank = task;
    if (place.ranks < 0 && place.rank == task)
        place.ranks = tasks;
    if (!place.launch && place.rank == task && place.ranks == tasks &&
        !first_variable(environment, NAMES("MPI_LOCALRANKID=")))
        place.launch = digest_of(step);
    return place;
}

/* The run's id is often "none", and the count of restarts differs between the nodes of a launch. */
static uint32_t launch_of_torch(const block *environment)
{
    uint32_t launch = 0;
    for (const char *const *name = NAMES("MASTER_ADDR=", "MASTER_PORT=", "TORCHELASTIC_RUN_ID=");
         *name; name++)
        launch = 31 * launch + digest_of(first_variable(environment, NAMES(*name)));
    return launch;
}

/*
 * RANK alone may mean anything. With WORLD_SIZE, it is set by torchrun or its like for each of the
 * several children of a task; or by a script, which may have done so once for all tasks.
 */
static struct place_in_job find_place(const block *environment)
{
    struct place_in_job task = find_task(environment),
                        torch = {
                            first_number(environment, NAMES("RANK=")),
                            first_number(environment, NAMES("WORLD_SIZE=")),
                            launch_of_torch(environment),
                            .by_torch = true,
                            .elastic = first_variable(environment, NAMES("TORCHELASTIC_RUN_ID=")),
                        };
    if (torch.rank < 0 || torch.ranks <= torch.rank)
        return task;
    bool divides_task = torch.ranks > task.ranks &&
                        (task.by_batch_system || first_variable(environment, NAMES("LOCAL_RANK=")));
    return torch.elastic || (torch.ranks > 1 && (task.rank == NO_RANK || divides_task)) ? torch
                                                                                        : task;
}

static bool is_same_place(const struct place_in_job *a, const struct place_in_job *b)
{
    return a->rank == b->rank && a->elastic == b->elastic;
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

/* Hydra gives ranks no name for their job, but its proxies on all hosts call the same address. */
static uint32_t launch_of_proxy(pid_t pid)
{
    AUTO_BLOCK command = read_block(pid, 0, "cmdline");
    const char *option = first_variable(&command, NAMES("--control-port"));
    return option && option + 1 < command.items + command.count ? digest_of(option + 1) : 0;
}

/* Goes up through all that have the same rank, to the launcher. */
static void study_ancestors(struct process *process, const struct place_in_job *own)
{
    pid_t pid = process->parent;
    for (int generation = 0; generation < GENERATIONS && pid > 1; generation++) {
        AUTO_BLOCK environment = environment_read_initial(pid, 0);
        if (environment_is_overwritten(&environment)) {
            block_deinit(&environment);
            environment = environment_read_current(pid, 0);
        }
        struct place_in_job place = find_place(&environment);
        char program[PATH_MAX] = "";
        proc_read_link(pid, 0, "exe", program, sizeof program);
        if (!is_same_place(&place, own) || mpi_plumbing(program) == PLUMBING_LAUNCHER) {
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
    struct place_in_job own = find_place(environment);
    if (own.rank == NO_RANK)
        return false;
    AUTO_BLOCK parents = environment_read_initial(parent, 0);
    struct place_in_job above = find_place(&parents);
    char program[PATH_MAX];
    return is_same_place(&above, &own) &&
           proc_read_link(parent, 0, "exe", program, sizeof program) &&
           mpi_plumbing(program) == PLUMBING_NONE && maps_mpi(parent, 0, NULL);
}

/* A script that starts its ranks itself, as with torch.multiprocessing, tells each in os.environ.
 */
static bool may_have_set_rank(const struct process *process, pid_t tid, const block *initial)
{
    if (!process->executable || !text_starts_with(text_base_name(process->executable), "python") ||
        find_place(initial).elastic)
        return false;
    AUTO_BLOCK maps = read_block(process->pid, tid, "maps");
    return maps.count && strstr(maps.items, "/libtorch");
}

const char *rank_find_job(const block *environment)
{
    return first_variable(environment,
                          NAMES("SLURM_JOB_ID=", "PBS_JOBID=", "LSB_JOBID=", "FLUX_JOB_ID="));
}

void rank_describe(struct process *process, pid_t tid, const block *environment, const char *maps)
{
    bool overwritten = environment_is_overwritten(environment);
    AUTO_BLOCK current = overwritten || (!maps && may_have_set_rank(process, tid, environment))
                             ? environment_read_current(process->pid, tid)
                             : (block){0};
    if (current.items && (overwritten || find_place(&current).by_torch))
        environment = &current;
    else if (overwritten)
        process->flags |= PROCESS_RANK_LOST;
    const char *job = rank_find_job(environment);
    process->job = job ? text_clean(job) : NULL;
    struct place_in_job place = find_place(environment);
    process->rank = place.rank;
    if (place.rank == NO_RANK)
        return;
    process->ranks = place.ranks > place.rank ? place.ranks : 0;
    process->launch = place.launch;
    process->flags |= place.elastic ? PROCESS_ELASTIC : 0;
    if (has_mpi(process->pid, tid, maps))
        process->flags |= PROCESS_MPI;
    study_ancestors(process, &place);
}
