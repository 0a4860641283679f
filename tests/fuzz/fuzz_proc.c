/* Parses any text as each of a thread's files in /proc, and as its name within a sound `stat`. */
#include "base/memory.h"
#include "sampler/proc/parse.h"
#include "sampler/target/credentials.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

static void check_as_name(const char *name)
{
    AUTO_FREE char *text = xasprintf("7 (%.15s) S 41 7 7 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 2222 0 0 "
                                     "0 0 0 0 0 0 0 0 0 0 0 0 0 17 3 0 0\n",
                                     name);
    struct proc_stat stat;
    if (!parse_stat(text, &stat) || strncmp(stat.name, name, PROC_NAME_SIZE - 1) != 0 ||
        stat.state != 'S' || stat.parent != 41 || stat.start_ticks != 2222 || stat.cpu != 3)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = xstrndup((const char *)data, size);
    struct proc_stat stat;
    if (parse_stat(text, &stat) && (!stat.state || stat.name[PROC_NAME_SIZE - 1]))
        abort();
    struct proc_syscall syscall;
    if (parse_syscall(text, &syscall) && syscall.call.number < 0 &&
        syscall.call.number != SYSCALL_FAULT)
        abort();
    struct proc_schedstat schedstat;
    parse_schedstat(text, &schedstat);
    struct proc_sched sched;
    parse_sched(text, &sched);
    uint64_t value;
    if (parse_field(text, "Tgid", 10, &value) && !strstr(text, "\nTgid"))
        abort();
    struct credentials user;
    if (credentials_parse(text, &user) && user.group_count > CREDENTIALS_GROUPS)
        abort();
    check_as_name(text);
    return 0;
}
