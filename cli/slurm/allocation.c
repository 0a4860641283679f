#include "cli/slurm/allocation.h"

#include "base/clock.h"
#include "base/table.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

/* The reason is free text, so it comes last. */
#define LAYOUT "%A|%i|%T|%U|%u|%N|%r"
enum field {
    FIELD_NUMBER,
    FIELD_ID, /* 4711, 4711_3 in an array, or 4711+1 in a heterogeneous job */
    FIELD_STATE,
    FIELD_UID,
    FIELD_USER,
    FIELD_NODES,
    FIELD_REASON,
    FIELDS
};

/* From this version on, steps keep each other off their CPUs unless told to overlap. */
#define FIRST_WITH_OVERLAP 201100
/* From this one on, a step gets all of the job's CPUs unless told to be exact. */
#define FIRST_WITH_EXACT 201103
/* From this one on, a step that overlaps holds nothing. */
#define FIRST_WITH_FREE_OVERLAP 220500
#define FIRST_WITH_HET_GROUP 200200 /* it was --pack-group */

static bool is_job_id(const char *text)
{
    size_t digits = strspn(text, "0123456789");
    if (digits && (text[digits] == '_' || text[digits] == '+') && text[digits + 1])
        digits += 1 + strspn(text + digits + 1, "0123456789");
    return digits && digits < 24 && !text[digits];
}

static struct error *find_version(struct allocation *allocation)
{
    AUTO_FREE char *text = NULL;
    TRY(COMMAND_ASK(&text, "srun", "--version"));
    char *end;
    long major = strtol(text + strcspn(text, "0123456789"), &end, 10);
    long minor = *end == '.' ? strtol(end + 1, &end, 10) : -1;
    long release = *end == '.' ? strtol(end + 1, NULL, 10) : 0;
    if (major > 999 || minor < 0 || minor > 99 || release < 0 || release > 99)
        return error_create(ERROR_FAILED, "cannot tell Slurm's version from '%s'", text);
    allocation->version = (int)(10000 * major + 100 * minor + release);
    return NULL;
}

static struct error *unknown(const char *job)
{
    return error_create(ERROR_NO_TARGET, "Slurm knows no job %s; see `squeue -u $USER`", job);
}

static struct error *check_job(const char *job, char *const *fields)
{
    if (strtoul(fields[FIELD_UID], NULL, 10) != getuid())
        return error_create(ERROR_DENIED,
                            "job %s belongs to %s, and only its owner can start a step in it; "
                            "run stackshot as that user",
                            job, fields[FIELD_USER]);
    for (char *letter = fields[FIELD_STATE]; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    if (strcmp(fields[FIELD_STATE], "pending") == 0)
        return error_create(ERROR_NO_TARGET, "job %s is pending (%s); try again once it runs", job,
                            fields[FIELD_REASON]);
    if (strcmp(fields[FIELD_STATE], "running") != 0)
        return error_create(ERROR_NO_TARGET, "job %s is not running: its state is %s", job,
                            fields[FIELD_STATE]);
    return NULL;
}

/* One sampler takes all of the job's tasks on its node, whichever component they are of. */
static struct error *add_component(struct allocation *allocation, int het_group, const char *list)
{
    AUTO_FREE char *text = NULL;
    TRY(COMMAND_ASK(&text, "scontrol", "show", "hostnames", list));
    struct table earlier = {0};
    VECTOR_FOR_EACH (node, &allocation->nodes.words)
        table_intern(&earlier, *node);
    struct component component = {het_group, allocation->nodes.words.count, .whole = true};
    for (char *rest = text, *name; (name = strsep(&rest, "\n"));) {
        if (table_find(&earlier, name, strlen(name)))
            component.whole = false;
        else if (*name)
            command_line_add(&allocation->nodes, "%s", name);
    }
    table_deinit(&earlier);
    component.end = allocation->nodes.words.count;
    if (component.end > component.first)
        VECTOR_PUSH(&allocation->components, component);
    return NULL;
}

/* squeue lists every component of a heterogeneous job, even when it is asked for one. */
static struct error *take_line(struct allocation *allocation, const char *job, char *line)
{
    char *fields[FIELDS];
    for (enum field field = 0; field < FIELDS; field++)
        if (!(fields[field] = strsep(&line, "|")))
            return error_create(ERROR_FAILED, "cannot understand what squeue says of job %s", job);
    const char *plus = strchr(fields[FIELD_ID], '+');
    if (plus && strchr(job, '+') && strcmp(job, fields[FIELD_ID]) != 0)
        return NULL;
    TRY(check_job(job, fields));
    /* A step can be started only through the leader, whose id the tasks of all components have. */
    if (!allocation->id)
        allocation->id = plus ? xstrndup(fields[FIELD_ID], (size_t)(plus - fields[FIELD_ID]))
                              : xstrdup(fields[FIELD_NUMBER]);
    return add_component(allocation, plus ? (int)strtol(plus + 1, NULL, 10) : NOT_HETEROGENEOUS,
                         fields[FIELD_NODES]);
}

static bool lists_an_array(const char *text)
{
    const char *second = strchrnul(text, '\n'), *id = strchrnul(text, '|');
    return *second && second[1] && *id && id[1 + strspn(id + 1, "0123456789")] != '+';
}

static struct error *find_job(struct allocation *allocation, const char *job)
{
    AUTO_FREE char *text = NULL;
    struct error *error =
        COMMAND_ASK(&text, "squeue", "--noheader", "--states=all", "--jobs", job, "-o", LAYOUT);
    if (error && strstr(error->message, "Invalid job id")) {
        error_destroy(error);
        return unknown(job);
    }
    TRY(error);
    if (lists_an_array(text))
        return error_create(ERROR_USAGE,
                            "job %s has several parts; give one as `squeue -r -j %s` names it", job,
                            job);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
        if (*line)
            TRY(take_line(allocation, job, line));
    if (!allocation->id)
        return unknown(job);
    if (!allocation->nodes.words.count)
        return error_create(ERROR_FAILED, "Slurm lists no node for job %s", allocation->id);
    return NULL;
}

struct error *allocation_init(struct allocation *allocation, const char *job)
{
    *allocation = (struct allocation){0};
    if (!is_job_id(job))
        return error_create(ERROR_USAGE,
                            "--job cannot be '%s': give an id as squeue prints it, "
                            "such as 4711 or 4711_3",
                            job);
    allocation->program = realpath("/proc/self/exe", NULL);
    if (!allocation->program)
        return error_from_errno(errno, "cannot find stackshot's own file, for the nodes to run");
    TRY(find_version(allocation));
    return find_job(allocation, job);
}

void allocation_deinit(struct allocation *allocation)
{
    free(allocation->id);
    free(allocation->program);
    command_line_deinit(&allocation->nodes);
    VECTOR_DEINIT(&allocation->components);
}

static void add_sampling(const struct sampler_options *sampling, struct command_line *line)
{
    static const char *const stops[] = {
        [STOP_RUNNING] = "running", [STOP_ALL] = "all", [STOP_NONE] = "none"};
    command_line_add(line, "--rate=%.9f", sampling->rate);
    command_line_add(line, "--stop=%s", stops[sampling->stop]);
    command_line_add(line, "--max-overhead=%.9f", 100 * sampling->max_overhead);
    if (sampling->shots)
        command_line_add(line, "--samples=%" PRIu64, sampling->shots);
    if (sampling->duration_ns)
        command_line_add(line, "--duration=%" PRId64 "ms", sampling->duration_ns / MILLISECOND);
    if (sampling->name)
        command_line_add(line, "--name=%s", sampling->name);
    if (sampling->children)
        command_line_add(line, "--children");
    if (sampling->counters)
        command_line_add(line, "--counters");
    if (sampling->debuginfod)
        command_line_add(line, "--debuginfod");
    for (size_t i = 0; i < sampling->debuginfo_dir_count; i++) {
        AUTO_FREE char *path = realpath(sampling->debuginfo_dirs[i], NULL);
        if (path)
            command_line_add(line, "--debuginfo-dir=%s", path);
    }
}

/* An older Slurm keeps the job's next step waiting for any CPUs that ours is counted to hold. */
static void add_sharing(int version, struct command_line *line)
{
    if (version >= FIRST_WITH_OVERLAP)
        command_line_add(line, "--overlap");
    if (version < FIRST_WITH_FREE_OVERLAP)
        command_line_add(line, "--overcommit");
    if (version < FIRST_WITH_FREE_OVERLAP && version >= FIRST_WITH_EXACT)
        command_line_add(line, "--exact");
}

void allocation_command(const struct allocation *allocation, const struct component *component,
                        const struct options *options, const char *nodes, size_t count,
                        struct command_line *line)
{
    static const char *const always[] = {
        "srun",
        "--job-name=stackshot",
        "--ntasks-per-node=1",
        "--mem=0",         /* within the job's memory, and none of it kept from other steps */
        "--gres=none",     /* no GPU */
        "--cpu-bind=none", /* a thread is best looked at from its own CPU */
        "--mpi=none",
        "--no-kill", /* these three let the others go on when one node fails, or is done */
        "--kill-on-bad-exit=0",
        "--wait=0",
        "--chdir=/",
        "--export=ALL",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(always); i++)
        command_line_add(line, "%s", always[i]);
    command_line_add(line, "--jobid=%s", allocation->id);
    command_line_add(line, "--nodes=%zu", count);
    command_line_add(line, "--ntasks=%zu", count);
    if (nodes)
        command_line_add(line, "--nodelist=%s", nodes);
    if (component->het_group != NOT_HETEROGENEOUS)
        command_line_add(line, "--%s-group=%d",
                         allocation->version >= FIRST_WITH_HET_GROUP ? "het" : "pack",
                         component->het_group);
    add_sharing(allocation->version, line);
    command_line_add(line, "%s", allocation->program);
    command_line_add(line, "--job=%s", allocation->id);
    command_line_add(line, "--local");
    command_line_add(line, "--stream");
    add_sampling(&options->sampler, line);
}
