#include "sampler/resources/allowance.h"

#include "base/text.h"

#include <sched.h>
#include <string.h>

#define MOST_CPUS 8192 /* the most that Linux can be built for */
#define MOST_VARIABLES 20000
#define LONGEST_VALUE 16

static const char *const thread_variables[] = {
    "OMP_NUM_THREADS",   "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS",
    "RAYON_NUM_THREADS", "JULIA_NUM_THREADS",    "GOMAXPROCS",
};

struct cpu_mask {
    cpu_set_t sets[MOST_CPUS / CPU_SETSIZE];
};

static bool has_cpu(const struct cpu_mask *mask, int cpu)
{
    return CPU_ISSET_S(cpu, sizeof *mask, mask->sets);
}

char *allowance_cpus(const pid_list *threads)
{
    struct cpu_mask all = {0}, one;
    VECTOR_FOR_EACH (tid, threads)
        if (sched_getaffinity(*tid, sizeof one, one.sets) == 0)
            CPU_OR_S(sizeof all, all.sets, all.sets, one.sets);
    char *text = NULL;
    for (int first = 0, left = CPU_COUNT_S(sizeof all, all.sets); left; first++) {
        if (!has_cpu(&all, first))
            continue;
        int last = first;
        while (has_cpu(&all, last + 1))
            last++;
        AUTO_FREE char *range =
            last == first ? xasprintf("%d", first) : xasprintf("%d-%d", first, last);
        text_append(&text, ",", range);
        left -= last - first + 1;
        first = last;
    }
    return text;
}

static bool sets_number(const char *variable, const char *name)
{
    size_t length = strlen(name);
    if (strncmp(variable, name, length) != 0 || variable[length] != '=')
        return false;
    const char *value = variable + length + 1;
    size_t digits = strspn(value, "0123456789,");
    return digits && digits <= LONGEST_VALUE && !value[digits];
}

char *allowance_settings(FILE *environment)
{
    AUTO_FREE char *variable = NULL;
    char *text = NULL;
    size_t size = 0;
    unsigned found = 0;
    for (int left = MOST_VARIABLES; left && getdelim(&variable, &size, '\0', environment) > 0;
         left--) {
        for (size_t i = 0; i < ARRAY_LENGTH(thread_variables); i++) {
            if (!(found >> i & 1) && sets_number(variable, thread_variables[i])) {
                found |= 1U << i;
                text_append(&text, " ", variable);
            }
        }
    }
    return text;
}
