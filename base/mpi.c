#include "base/mpi.h"

#include "base/text.h"

#include <string.h>

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Distributions add a suffix for the flavour, as in mpirun.openmpi. */
static bool is_one_of(const char *name, const char *const *names, const char *endings)
{
    for (; *names; names++)
        if (*name == **names && text_starts_with(name, *names) &&
            strchr(endings, name[strlen(*names)]))
            return true;
    return false;
}

enum plumbing mpi_plumbing(const char *program)
{
    const char *name = text_base_name(program);
    if (is_one_of(name, NAMES("mpirun", "mpiexec"), ".-_") ||
        is_one_of(name,
                  NAMES("orterun", "orted", "prterun", "prte", "prted", "hydra_pmi_proxy",
                        "hydra_bstrap_proxy", "pmi_proxy", "mpispawn", "srun", "slurmstepd",
                        "aprun", "jsrun", "palsd", "flux-shell", "torchrun", "pt_elastic"),
                  ""))
        return PLUMBING_LAUNCHER;
    if (is_one_of(name,
                  NAMES("sh", "bash", "dash", "zsh", "ksh", "ksh93", "csh", "tcsh", "bsd-csh",
                        "fish", "env", "time", "timeout", "nice", "nohup", "stdbuf", "taskset",
                        "numactl", "hwloc-bind", "strace", "singularity", "apptainer", "starter",
                        "starter-suid"),
                  ""))
        return PLUMBING_WRAPPER;
    return is_one_of(name, NAMES("stackshot", "signal-relay", "shot-capture"), "")
               ? PLUMBING_STACKSHOT
               : PLUMBING_NONE;
}

bool mpi_is_library(const char *path)
{
    const char *name = text_base_name(path);
    return text_starts_with(name, "libmpi") &&
           is_one_of(name, NAMES("libmpi", "libmpich", "libmpichfort", "libmpifort"), "._");
}
