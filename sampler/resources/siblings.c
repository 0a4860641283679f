#include "sampler/resources/siblings.h"

#include "base/mpi.h"
#include "base/text.h"
#include "sampler/resources/descendants.h"

#include <string.h>

#define MOST_VARIABLES 20000
#define GENERATIONS 16
#define MOST_LAUNCHED 400 /* a longer list of children may be read only in part */
#define TORCHRUN "TORCHELASTIC_RUN_ID="

/* The innermost launcher first, since a rank inherits what the outer ones have set. */
enum source {
    SOURCE_TORCHRUN,
    SOURCE_SLURM = 5,
    SOURCES,
};

static const char *const variables[SOURCES] = {
    [SOURCE_TORCHRUN] = "LOCAL_WORLD_SIZE=",
    "OMPI_COMM_WORLD_LOCAL_SIZE=",
    "MPI_LOCALNRANKS=",
    "MV2_COMM_WORLD_LOCAL_SIZE=",
    "PALS_LOCAL_SIZE=",
    [SOURCE_SLURM] = "SLURM_GTIDS=",
};

struct launch_sizes {
    uint64_t sizes[SOURCES];
    bool torchrun;
};

static uint64_t count_items(const char *list)
{
    uint64_t count = 1;
    for (; *list; list++)
        count += *list == ',';
    return count;
}

static struct launch_sizes read_sizes(FILE *environment)
{
    struct launch_sizes found = {0};
    AUTO_FREE char *variable = NULL;
    size_t size = 0;
    for (int left = MOST_VARIABLES; left && getdelim(&variable, &size, '\0', environment) > 0;
         left--) {
        found.torchrun |= text_starts_with(variable, TORCHRUN);
        for (enum source source = 0; source < SOURCES; source++) {
            if (!text_starts_with(variable, variables[source]))
                continue;
            const char *value = variable + strlen(variables[source]);
            found.sizes[source] =
                source == SOURCE_SLURM ? count_items(value) : strtoull(value, NULL, 10);
        }
    }
    return found;
}

/* torchrun's agent is one more Python, but lacks the variables that it gives its workers. */
static bool is_torchrun_agent(pid_t pid)
{
    FILE *environment = proc_open_stream(pid, 0, "environ");
    if (!environment)
        return false;
    bool agent = !read_sizes(environment).torchrun;
    fclose(environment);
    return agent;
}

struct siblings siblings_find(pid_t pid, FILE *environment)
{
    struct launch_sizes found = read_sizes(environment);
    enum source source = found.torchrun ? SOURCE_TORCHRUN : SOURCE_TORCHRUN + 1;
    while (source < SOURCE_SLURM && !found.sizes[source])
        source++;
    uint64_t launched = found.sizes[source];
    struct proc_stat stat;
    if (launched < 2 || launched > MOST_LAUNCHED || !proc_read_stat(pid, pid, &stat))
        return (struct siblings){0};
    for (int generation = 0; generation < GENERATIONS && stat.parent > 0; generation++) {
        pid = stat.parent;
        if (!proc_read_stat(pid, pid, &stat))
            break;
        if (source == SOURCE_TORCHRUN ? is_torchrun_agent(pid)
                                      : mpi_plumbing(stat.name) == PLUMBING_LAUNCHER)
            return (struct siblings){pid, stat.start_ticks, (uint32_t)launched};
    }
    return (struct siblings){0};
}

uint32_t siblings_count_lost(const struct siblings *siblings)
{
    if (!siblings->launcher)
        return 0;
    pid_list children = descendants_list_children(siblings->launcher);
    size_t count = 0;
    /* Hydra leaves a rank that has exited unreaped until all have. */
    VECTOR_FOR_EACH (child, &children) {
        struct proc_stat stat;
        count += !proc_read_stat(*child, *child, &stat) || !proc_has_exited(&stat) ||
                 proc_live_thread(*child);
    }
    VECTOR_DEINIT(&children);
    bool lost = count && count < siblings->launched &&
                proc_is_process(siblings->launcher, siblings->launcher_ticks);
    return lost ? siblings->launched - (uint32_t)count : 0;
}
