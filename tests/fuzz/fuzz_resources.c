/* Parses any text as a line of mountinfo, as a process's cgroups, and as its environment. */
#include "sampler/resources/allowance.h"
#include "sampler/resources/cgroup.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = xstrndup((const char *)data, size);
    struct cgroups parsed = {0}, fixed = {0};
    cgroups_add_mount(&parsed, text);
    cgroups_deinit(&parsed);

    /* Nothing can be opened below /dev/null, so no input leads to a real file. */
    cgroups_add_mount(&fixed, "1 1 0:1 /a /dev/null rw - cgroup cgroup rw,cpu");
    cgroups_add_mount(&fixed, "2 1 0:2 / /dev/null rw - cgroup2 cgroup2 rw");
    struct cpu_quota quota;
    struct memory_limit limit;
    cgroups_read(&fixed, text, &quota, &limit);
    if (quota.cgroup || limit.cgroup)
        abort();
    cgroups_deinit(&fixed);

    FILE *environment = size ? fmemopen((void *)data, size, "r") : NULL;
    AUTO_FREE char *settings = environment ? allowance_settings(environment) : NULL;
    if (settings && settings[strspn(settings, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_=0123456789, ")])
        abort();
    if (environment)
        fclose(environment);
    return 0;
}
