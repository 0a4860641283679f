#include "sampler/core/cores.h"

#include "base/clock.h"
#include "base/text.h"
#include "sampler/core/core_shot.h"
#include "sampler/core/startup.h"
#include "sampler/pipeline/symbolize.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

/* Cores that can be in one shot: of one host and processor, with no id in common. */
struct core_group {
    char *host;
    uint16_t machine;
    uint64_t digest; /* the least of its processes', whatever their order */
    VECTOR(char *) paths;
    struct table pids; /* by tid */
};

struct cores {
    const struct sampler_options *options;
    struct binary_search search;
    VECTOR(struct core_group) groups;
};

struct cores *cores_create(const struct sampler_options *options)
{
    struct cores *cores = NEW(struct cores);
    cores->options = options;
    for (size_t i = 0; i < options->debuginfo_dir_count; i++)
        binary_search_add(&cores->search, options->debuginfo_dirs[i]);
    if (options->debuginfod)
        debug_search_use_debuginfod(&cores->search.remote, NULL);
    return cores;
}

void cores_destroy(struct cores *cores)
{
    if (!cores)
        return;
    VECTOR_FOR_EACH (group, &cores->groups) {
        VECTOR_FOR_EACH (path, &group->paths)
            free(*path);
        VECTOR_DEINIT(&group->paths);
        table_deinit(&group->pids);
        free(group->host);
    }
    VECTOR_DEINIT(&cores->groups);
    binary_search_deinit(&cores->search);
    free(cores);
}

void cores_add_binary(struct cores *cores, const char *path)
{
    binary_search_add(&cores->search, path);
}

static struct error *open_core(const char *path, struct core_file *core)
{
    *core = (struct core_file){.fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC)};
    if (core->fd < 0)
        return error_create(ERROR_DENIED, "cannot read %s: %s", path, strerror(errno));
    return core_file_init(core, core->fd, path);
}

static bool has_room(const struct core_group *group, const struct core_file *core, const char *host)
{
    if (group->machine != core->machine || text_compare(group->host, host) ||
        table_count(&group->pids) + core->threads.count > LIMIT_THREADS)
        return false;
    VECTOR_FOR_EACH (thread, &core->threads)
        if (table_find(&group->pids, &thread->tid, sizeof thread->tid))
            return false;
    return true;
}

static void place_core(struct cores *cores, const struct core_file *core, const char *path)
{
    AUTO_FREE char *host = startup_host(core);
    size_t index = 0;
    while (index < cores->groups.count && !has_room(&cores->groups.items[index], core, host))
        index++;
    if (index == cores->groups.count)
        VECTOR_PUSH(&cores->groups,
                    (struct core_group){xstrdup(host), core->machine, .digest = UINT64_MAX});
    struct core_group *group = &cores->groups.items[index];
    uint64_t digest = startup_digest(core);
    group->digest = digest < group->digest ? digest : group->digest;
    VECTOR_PUSH(&group->paths, xstrdup(path));
    VECTOR_FOR_EACH (thread, &core->threads)
        *(pid_t *)table_get(&group->pids, &thread->tid, sizeof(pid_t), sizeof(pid_t), NULL) =
            core->pid;
}

struct error *cores_add(struct cores *cores, const char *path)
{
    struct core_file core;
    struct error *error = open_core(path, &core);
    if (!error)
        place_core(cores, &core, path);
    core_file_deinit(&core);
    return error;
}

/* One group's way through the stages, all on this thread. */
struct core_run {
    struct core_shot shot;
    struct symbolize_stage *stage;
    message_list messages;
    struct error *error;
};

/* Something must have been posted. */
static void drain(struct core_shot *shot)
{
    struct core_run *run = CONTAINER_OF(shot, struct core_run, shot);
    queue_flush(shot->run.queue);
    queue_receive(shot->run.queue, &run->messages);
    VECTOR_FOR_EACH (message, &run->messages)
        run->error = error_first(run->error, symbolize_take(run->stage, message));
}

static void read_core(struct cores *cores, const struct core_group *group, const char *path,
                      struct core_run *run)
{
    struct core_target core = {.neighbours = &group->pids};
    struct error *error = open_core(path, &core.file);
    AUTO_FREE char *folder = realpath(path, NULL);
    if (folder)
        folder[text_base_name(folder) - folder] = '\0';
    if (!error && core.file.machine == group->machine) {
        core_target_init(&core, &cores->search, folder ? folder : "/");
        missing_note_core(&run->shot.missing, &core, path);
        core_shot_add(&run->shot, &core);
    }
    run->error = error_first(run->error, error);
    core_target_deinit(&core);
}

static struct error *read_group(struct cores *cores, const struct core_group *group,
                                struct sink *sink)
{
    const struct sampler_options *options = cores->options;
    AUTO_FREE char *boot_id = xasprintf("core-%016" PRIx64, group->digest);
    struct run facts = {.host = group->host,
                        .boot_id = boot_id,
                        .architecture = arch.name,
                        .version = STACKSHOT_VERSION,
                        .stop = STOP_ALL,
                        .dumped = true,
                        .cores = (unsigned)group->paths.count};
    struct symbolizer *symbolizer = symbolizer_create(
        &(struct symbolizer_options){.debuginfo_dirs = options->debuginfo_dirs,
                                     .debuginfo_dir_count = options->debuginfo_dir_count,
                                     .debuginfod = options->debuginfod});
    AUTO_FREE struct core_run *run = NEW(struct core_run);
    run->stage = symbolize_create(&facts, symbolizer, sink);
    core_shot_init(&run->shot, options->log, drain);
    struct message_queue *queue = run->shot.run.queue;

    queue_post(queue, &(struct message){.type = MESSAGE_BEGIN});
    for (size_t i = 0; i < group->paths.count && !run->error; i++)
        read_core(cores, group, group->paths.items[i], run);
    VECTOR_FOR_EACH (warning, &cores->search.remote.warnings)
        queue_warn(queue, xstrdup(*warning));
    missing_report(&run->shot.missing, queue);
    queue_post(queue, &(struct message){MESSAGE_SHOT, .shot = {.weight_ns = SECOND}});
    queue_post(queue, &(struct message){MESSAGE_END, .end = {.reason = END_DONE}});
    VECTOR_FOR_EACH (ending, &run->shot.endings)
        queue_post(queue, ending);
    drain(&run->shot);

    VECTOR_DEINIT(&run->messages);
    symbolize_destroy(run->stage);
    symbolizer_destroy(symbolizer);
    core_shot_deinit(&run->shot);
    return run->error;
}

struct error *cores_read(struct cores *cores, struct sink *sink)
{
    VECTOR_FOR_EACH (group, &cores->groups) {
        arch_select(arch_find(group->machine));
        struct error *error = read_group(cores, group, sink);
        arch_select(arch_host());
        TRY(error);
    }
    return NULL;
}
