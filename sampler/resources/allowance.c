#include "sampler/resources/allowance.h"

#include "base/text.h"
#include "sampler/proc/cpu_mask.h"

#include <string.h>

#define MOST_VARIABLES 20000
#define LONGEST_VALUE 16

static const char *const thread_variables[] = {
    "OMP_NUM_THREADS",   "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS",
    "RAYON_NUM_THREADS", "JULIA_NUM_THREADS",    "GOMAXPROCS",
};

char *allowance_cpus(const pid_list *threads)
{
    struct cpu_mask all = {0}, one;
    VECTOR_FOR_EACH (tid, threads)
        if (cpu_mask_read(*tid, &one))
            cpu_mask_or(&all, &one);
    char *text = NULL;
    for (int first = 0, left = (int)cpu_mask_count(&all); left; first++) {
        if (!cpu_mask_has(&all, first))
            continue;
        int last = first;
        while (cpu_mask_has(&all, last + 1))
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
