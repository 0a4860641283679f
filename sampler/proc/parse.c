#include "sampler/proc/parse.h"

#include "base/text.h"

#include <string.h>

#define PF_EXITING 0x00000004
#define PF_IO_WORKER 0x00000010
#define PF_DUMPCORE 0x00000200
#define PF_USER_WORKER 0x00004000
#define PF_KTHREAD 0x00200000

/* Field numbers as in proc(5). */
enum {
    STAT_PARENT = 4,
    STAT_GROUP = 5,
    STAT_SESSION = 6,
    STAT_FLAGS = 9,
    STAT_MINOR_FAULTS = 10,
    STAT_CHILDREN_MINOR_FAULTS = 11,
    STAT_MAJOR_FAULTS = 12,
    STAT_USER = 14,
    STAT_SYSTEM = 15,
    STAT_CHILDREN_USER = 16,
    STAT_CHILDREN_SYSTEM = 17,
    STAT_PRIORITY = 18,
    STAT_START = 22,
    STAT_MAPPED = 23,
    STAT_CODE_START = 26,
    STAT_CODE_END = 27,
    STAT_STACK_START = 28,
    STAT_BLOCKED = 32,
    STAT_IGNORED = 33,
    STAT_CAUGHT = 34,
    STAT_CPU = 39,
};

static bool read_numbers(const char **text, uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        char *end;
        numbers[i] = strtoull(*text, &end, 0);
        if (end == *text)
            return false;
        *text = end;
    }
    return true;
}

bool parse_stat(const char *text, struct proc_stat *stat)
{
    /* The name may hold anything, parentheses and newlines too. */
    const char *open = strchr(text, '('), *close = strrchr(text, ')');
    if (!open || !close || close < open || close[1] != ' ' || !close[2])
        return false;
    uint64_t field[STAT_CPU + 1];
    const char *numbers = close + 3;
    if (!read_numbers(&numbers, field + STAT_PARENT, STAT_CPU + 1 - STAT_PARENT))
        return false;
    uint64_t program =
        field[STAT_CODE_START] + (field[STAT_CODE_END] << 20) + (field[STAT_STACK_START] << 8);
    *stat = (struct proc_stat){
        .state = close[2],
        .kernel_thread = field[STAT_FLAGS] & PF_KTHREAD,
        .kernel_worker = field[STAT_FLAGS] & (PF_IO_WORKER | PF_USER_WORKER | PF_DUMPCORE),
        .narrow = field[STAT_STACK_START] && field[STAT_STACK_START] <= UINT32_MAX,
        .exiting = field[STAT_FLAGS] & PF_EXITING,
        .realtime =
            (int64_t)field[STAT_PRIORITY]<
                0, .parent = (pid_t)field[STAT_PARENT], .group = (pid_t)field[STAT_GROUP],
                .session = (pid_t)field[STAT_SESSION], .cpu = (int)field[STAT_CPU],
                .minor_faults = field[STAT_MINOR_FAULTS], .major_faults = field[STAT_MAJOR_FAULTS],
                .children_faults = field[STAT_CHILDREN_MINOR_FAULTS],
                .blocked_signals = (uint32_t)field[STAT_BLOCKED],
                .signals_with_action = (uint32_t)(field[STAT_IGNORED] | field[STAT_CAUGHT]),
                .user_ticks = field[STAT_USER], .system_ticks = field[STAT_SYSTEM],
                .children_ticks = field[STAT_CHILDREN_USER] + field[STAT_CHILDREN_SYSTEM],
                .children_system_ticks = field[STAT_CHILDREN_SYSTEM],
                .mapped_bytes = field[STAT_MAPPED], .start_ticks = field[STAT_START],
                .program = field[STAT_CODE_START]> 1 &&
                    field[STAT_STACK_START]
                ? program
                : 0,
    };
    size_t length = (size_t)(close - open - 1);
    memcpy(stat->name, open + 1, length < PROC_NAME_SIZE ? length : PROC_NAME_SIZE - 1);
    return true;
}

bool parse_schedstat(const char *text, struct proc_schedstat *schedstat)
{
    uint64_t field[3];
    if (!read_numbers(&text, field, ARRAY_LENGTH(field)))
        return false;
    *schedstat = (struct proc_schedstat){field[0], field[1], field[2]};
    return true;
}

bool parse_runnable(const char *text, uint64_t *count)
{
    const char *slash = strchr(text, '/');
    const char *space = slash ? memrchr(text, ' ', (size_t)(slash - text)) : NULL;
    return space && read_numbers(&space, count, 1) && space == slash;
}

bool parse_syscall(const char *text, struct proc_syscall *syscall)
{
    *syscall = (struct proc_syscall){.running = text_starts_with(text, "running")};
    if (syscall->running)
        return true;
    uint64_t number;
    if (!read_numbers(&text, &number, 1))
        return false;
    bool in_call = (long)number >= 0;
    syscall->call.number = in_call ? (long)number : SYSCALL_FAULT;
    return (!in_call || read_numbers(&text, syscall->call.arguments, SYSCALL_ARGUMENTS)) &&
           read_numbers(&text, &syscall->sp, 1) && read_numbers(&text, &syscall->pc, 1);
}

/* Returns what follows the number, or NULL. */
static const char *find_field(const char *text, const char *key, int base, uint64_t *value)
{
    /* The first line is skipped: it holds the thread's name, which could pose as a key. */
    size_t length = strlen(key);
    for (const char *line = strchr(text, '\n'); line; line = strchr(line, '\n')) {
        line++;
        if (strncmp(line, key, length) != 0)
            continue;
        size_t gap = strspn(line + length, " \t:");
        char *end;
        uint64_t number = strtoull(line + length + gap, &end, base);
        if (gap && end != line + length + gap) {
            *value = number;
            return end;
        }
    }
    return NULL;
}

bool parse_field(const char *text, const char *key, int base, uint64_t *value)
{
    return find_field(text, key, base, value);
}

/* Milliseconds, with six decimals. */
static bool parse_time_field(const char *text, const char *key, uint64_t *ns)
{
    const char *rest = find_field(text, key, 10, ns);
    if (!rest || *rest != '.' || strspn(rest + 1, "0123456789") != 6)
        return false;
    *ns = *ns * 1000000 + strtoull(rest + 1, NULL, 10);
    return true;
}

bool parse_sched(const char *text, struct proc_sched *sched)
{
    return parse_time_field(text, "se.exec_start", &sched->last_ran_ns) &&
           parse_time_field(text, "se.sum_exec_runtime", &sched->cpu_ns) &&
           parse_field(text, "se.nr_migrations", 10, &sched->migrations) &&
           parse_field(text, "nr_involuntary_switches", 10, &sched->preemptions);
}
