#include "sampler/capture/program.h"

#include "base/clock.h"
#include "sampler/capture/thread.h"
#include "sampler/proc/identity.h"
#include "sampler/proc/rank.h"

#include <limits.h>
#include <string.h>

/* By this age the main process has read a program's mappings for itself. */
#define YOUTH (300 * MILLISECOND)
#define MOST_MAPS (1 << 20) /* bytes, which take some milliseconds to read */

static void set_unsent(struct sampled_process *process, struct program_record *record,
                       const struct proc_stat *stat)
{
    struct program_state *state = &process->program;
    record->pid = process->pid;
    record->root = process->root;
    record->time_ns = clock_now();
    record->stat = *stat;
    free(state->unsent);
    state->unsent = record;
}

void program_init(struct sampled_process *process, const struct proc_stat *stat, bool young)
{
    process->program.id = stat->program;
    process->program.young_until_ns = young ? clock_now() + YOUTH : 0;
    set_unsent(process, NEW(struct program_record), stat);
}

void program_deinit(struct program_state *state)
{
    free(state->unsent);
}

static struct program_record *pack(const char *const files[PROGRAM_FILES],
                                   const size_t sizes[PROGRAM_FILES])
{
    size_t total = sizeof(struct program_record);
    for (enum program_file file = 0; file < PROGRAM_FILES; file++)
        total += sizes[file] + 1;
    struct program_record *record = xcalloc(1, total);
    record->has_files = true;
    for (enum program_file file = 0; file < PROGRAM_FILES; file++) {
        record->sizes[file] = (uint32_t)sizes[file];
        if (sizes[file])
            memcpy((char *)program_file(record, file), files[file], sizes[file]);
    }
    return record;
}

/* NULL if the process has let go of its memory. */
static struct program_record *save_files(pid_t pid, pid_t tid, const char *status)
{
    AUTO_BLOCK maps = proc_read_block(pid, tid, "maps", MOST_MAPS);
    if (!maps.count)
        return NULL;
    char exe[PATH_MAX];
    proc_read_link(pid, tid, "exe", exe, sizeof exe);
    AUTO_BLOCK command = proc_read_block(pid, tid, "cmdline", IDENTITY_COMMAND_SIZE);
    AUTO_BLOCK environment = rank_read_variables(pid, tid);
    const char *last_line = memrchr(maps.items, '\n', maps.count);
    return pack((const char *[]){exe, command.items, environment.items, status, maps.items},
                (size_t[]){strlen(exe), command.count, environment.count, strlen(status),
                           last_line ? (size_t)(last_line - maps.items) : 0});
}

static uint64_t code_size(const char *status)
{
    uint64_t program = 0, libraries = 0;
    parse_field(status, "VmExe", 10, &program);
    parse_field(status, "VmLib", 10, &libraries);
    return program + libraries;
}

/* The sample's own `stat` is from before its stop, which for an execve comes in the new program. */
static bool may_have_news(const struct program_state *state, const struct raw_sample *raw)
{
    return raw->time_ns < state->young_until_ns || raw->call.number == SYS_execve ||
           raw->call.number == SYS_execveat || (raw->stat.state && raw->stat.program != state->id);
}

void program_check(struct sampled_process *process, const struct raw_sample *raw)
{
    struct program_state *state = &process->program;
    struct proc_stat stat, after;
    char status[PROC_STATUS_SIZE];
    if (state->checked || !may_have_news(state, raw) || atomic_exchange(&state->checked, true) ||
        !proc_read_stat(raw->pid, raw->tid, &stat) || !stat.program ||
        !proc_read(raw->pid, raw->tid, "status", status, sizeof status))
        return;
    if (stat.program == state->id && code_size(status) == state->code_kib)
        return;
    struct program_record *record = save_files(raw->pid, raw->tid, status);
    /* A thread that is not held can be in another program by now. */
    if (!record || !proc_read_stat(raw->pid, raw->pid, &after) ||
        (after.program && after.program != stat.program)) {
        free(record);
        return;
    }
    memcpy(stat.name, after.name, sizeof stat.name);
    stat.start_ticks = after.start_ticks;
    if (stat.program != state->id)
        state->young_until_ns = clock_now() + YOUTH;
    state->id = stat.program;
    state->code_kib = code_size(status);
    set_unsent(process, record, &stat);
}

void program_send(struct sampled_process *process, record_list *records)
{
    AUTO_FREE struct program_record *record = process->program.unsent;
    process->program.unsent = NULL;
    if (!record)
        return;
    if (record->has_files) {
        block environment = program_block(record, PROGRAM_ENVIRON);
        record->under_mpi = rank_is_under_mpi(&environment, record->stat.parent);
    }
    records_add(records, (struct record){RECORD_PROGRAM, .process = process->id}, record,
                program_record_size(record));
}

void program_end_shot(struct program_state *state)
{
    state->checked = false;
}
