#include "sampler/resources/cgroup.h"

#include "base/clock.h"
#include "base/text.h"
#include "sampler/proc/files.h"

#include <fcntl.h>
#include <string.h>

#define MOST_PATHS 4096
#define NO_LIMIT (UINT64_C(1) << 60) /* version 1 writes a number near 2^63 for none */
#define LONGEST_US (UINT64_C(1) << 44)

static const char *const controller_names[] = {
    [CONTROLLER_CPU] = "cpu",
    [CONTROLLER_MEMORY] = "memory",
    [CONTROLLER_FREEZER] = "freezer",
};

struct limits {
    struct cpu_quota quota;
    struct memory_limit limit;
    bool frozen;
};

/* One cgroup, on the way from a process's own to the root. */
struct level {
    const struct cgroup_mount *mount;
    char *path; /* as /proc/PID/cgroup has it */
};

void cgroups_deinit(struct cgroups *cgroups)
{
    VECTOR_FOR_EACH (mount, &cgroups->mounts) {
        free(mount->root);
        free(mount->point);
    }
    VECTOR_DEINIT(&cgroups->mounts);
    table_deinit(&cgroups->latest);
    table_deinit(&cgroups->paths);
}

void cgroups_expire(struct cgroups *cgroups)
{
    table_deinit(&cgroups->latest);
}

static bool list_has(const char *list, const char *name)
{
    AUTO_FREE char *padded = xasprintf(",%s,", list);
    AUTO_FREE char *wanted = xasprintf(",%s,", name);
    return strstr(padded, wanted);
}

/* mountinfo writes a space, a tab, a newline and a backslash in octal. */
static char *unescaped(const char *text)
{
    char *plain = xstrdup(text), *end = plain;
    while (*text) {
        bool octal = *text == '\\' && strspn(text + 1, "01234567") >= 3;
        *end++ = (char)(octal ? (text[1] & 7) << 6 | (text[2] & 7) << 3 | (text[3] & 7) : *text);
        text += octal ? 4 : 1;
    }
    *end = '\0';
    return plain;
}

void cgroups_add_mount(struct cgroups *cgroups, const char *line)
{
    const char *dash = strstr(line, " - cgroup");
    if (!dash)
        return;
    AUTO_FREE char *head = xstrndup(line, (size_t)(dash - line));
    AUTO_FREE char *tail = xstrdup(dash + strlen(" - "));
    char *rest = head;
    for (int skipped = 0; skipped < 3; skipped++)
        strsep(&rest, " ");
    const char *root = strsep(&rest, " "), *point = strsep(&rest, " ");
    rest = tail;
    const char *type = strsep(&rest, " ");
    strsep(&rest, " ");
    const char *options = strsep(&rest, " \n");
    for (enum controller each = 0; point && options && each <= CONTROLLER_UNIFIED; each++)
        if (each == CONTROLLER_UNIFIED
                ? !strcmp(type, "cgroup2")
                : !strcmp(type, "cgroup") && list_has(options, controller_names[each]))
            VECTOR_PUSH(&cgroups->mounts,
                        (struct cgroup_mount){each, unescaped(root), unescaped(point)});
}

static size_t root_length(const struct cgroup_mount *mount)
{
    return strcmp(mount->root, "/") ? strlen(mount->root) : 0;
}

/* A cgroup outside our own namespace is written with "/..", and no mount of ours has it. */
static const struct cgroup_mount *find_mount(const struct cgroups *cgroups,
                                             enum controller controller, const char *path)
{
    if (*path != '/' || strstr(path, "/../") || text_ends_with(path, "/.."))
        return NULL;
    const struct cgroup_mount *highest = NULL;
    VECTOR_FOR_EACH (mount, &cgroups->mounts) {
        size_t length = root_length(mount);
        if (mount->controller == controller && !strncmp(path, mount->root, length) &&
            (path[length] == '/' || !path[length]) && (!highest || length < root_length(highest)))
            highest = mount;
    }
    return highest;
}

/* Its mount is NULL if there is none. The caller frees the path. */
static struct level own_level(const struct cgroups *cgroups, const char *membership,
                              enum controller wanted)
{
    AUTO_FREE char *lines = xstrdup(membership);
    const char *path = "";
    enum controller controller = CONTROLLER_UNIFIED;
    for (char *rest = lines; rest && controller == CONTROLLER_UNIFIED;) {
        char *line = strsep(&rest, "\n");
        strsep(&line, ":");
        const char *list = strsep(&line, ":");
        if (line && wanted != CONTROLLER_UNIFIED && list_has(list, controller_names[wanted]))
            controller = wanted;
        if (line && (controller != CONTROLLER_UNIFIED || !*list))
            path = line;
    }
    return (struct level){find_mount(cgroups, controller, path), xstrdup(path)};
}

static void go_up(struct level *level)
{
    char *slash = strrchr(level->path, '/');
    if (!level->path[1] || strlen(level->path) <= root_length(level->mount))
        level->mount = NULL;
    else
        slash[slash == level->path] = '\0';
}

/* The text begins with a newline, since parse_field passes over the first line. */
static void read_text(const struct level *level, const char *file, char *text, size_t size)
{
    AUTO_FREE char *path =
        xasprintf("%s%s/%s", level->mount->point, level->path + root_length(level->mount), file);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    text[0] = '\n';
    proc_reread(fd, text + 1, size - 1);
}

/* 0 for "max", for -1, and where there is no such file. `second` may be NULL. */
static uint64_t read_number(const struct level *level, const char *file, uint64_t *second)
{
    char text[64], *end;
    read_text(level, file, text, sizeof text);
    uint64_t number = strtoull(text, &end, 10);
    if (second)
        *second = strtoull(end, NULL, 10);
    return number < NO_LIMIT ? number : 0;
}

static const char *keep_path(struct cgroups *cgroups, const struct level *level)
{
    AUTO_FREE char *clean = text_clean(level->path);
    bool room = table_count(&cgroups->paths) < MOST_PATHS ||
                table_find(&cgroups->paths, clean, strlen(clean));
    return room ? table_intern(&cgroups->paths, clean) : NULL;
}

static struct cpu_quota read_quota(struct cgroups *cgroups, const struct level *level)
{
    bool unified = level->mount->controller == CONTROLLER_UNIFIED;
    uint64_t period_us, throttled = 0;
    uint64_t quota_us = read_number(level, unified ? "cpu.max" : "cpu.cfs_quota_us", &period_us);
    if (quota_us && !unified)
        period_us = read_number(level, "cpu.cfs_period_us", NULL);
    if (!quota_us || !period_us || quota_us > LONGEST_US || period_us > LONGEST_US)
        return (struct cpu_quota){0};
    struct cpu_quota quota = {keep_path(cgroups, level),
                              .quota_ns = (int64_t)quota_us * MICROSECOND,
                              .period_ns = (int64_t)period_us * MICROSECOND};
    char text[1024];
    read_text(level, "cpu.stat", text, sizeof text);
    parse_field(text, "nr_periods", 10, &quota.periods);
    parse_field(text, "nr_throttled", 10, &quota.throttled_periods);
    parse_field(text, unified ? "throttled_usec" : "throttled_time", 10, &throttled);
    quota.throttled_ns = (int64_t)(unified ? throttled * MICROSECOND : throttled);
    return quota;
}

static bool binds_more(const struct cpu_quota *a, const struct cpu_quota *b)
{
    if (!a->cgroup || !b->cgroup)
        return a->cgroup;
    if (a->throttled_ns != b->throttled_ns)
        return a->throttled_ns > b->throttled_ns;
    return (double)a->quota_ns / (double)a->period_ns < (double)b->quota_ns / (double)b->period_ns;
}

static void read_lower_limit(struct cgroups *cgroups, const struct level *level, const char *file,
                             const char *event, struct memory_limit *limit)
{
    uint64_t bytes = read_number(level, file, NULL);
    if (!bytes || (limit->bytes && bytes >= limit->bytes))
        return;
    *limit = (struct memory_limit){keep_path(cgroups, level), .bytes = bytes};
    limit->used = read_number(level, event ? "memory.current" : "memory.usage_in_bytes", NULL);
    if (!event) {
        /* Where swap is limited too, as Slurm and Docker do, that limit is tried first. */
        limit->hits = read_number(level, "memory.failcnt", NULL) +
                      read_number(level, "memory.memsw.failcnt", NULL);
        return;
    }
    char text[512];
    read_text(level, "memory.events", text, sizeof text);
    parse_field(text, event, 10, &limit->hits);
}

/* In either version, a cgroup's own state shows that one above it was frozen. */
static bool read_frozen(const struct cgroups *cgroups, const char *membership,
                        enum controller controller)
{
    struct level level = own_level(cgroups, membership, controller);
    char text[128] = "";
    if (level.mount)
        read_text(&level,
                  level.mount->controller == CONTROLLER_UNIFIED ? "cgroup.events" : "freezer.state",
                  text, sizeof text);
    free(level.path);
    return strstr(text, "\nfrozen 1") || strstr(text, "\nFROZEN") || strstr(text, "\nFREEZING");
}

static void read_limits(struct cgroups *cgroups, const char *membership, struct limits *limits)
{
    limits->frozen = read_frozen(cgroups, membership, CONTROLLER_FREEZER) ||
                     read_frozen(cgroups, membership, CONTROLLER_UNIFIED);
    struct level level = own_level(cgroups, membership, CONTROLLER_CPU);
    for (; level.mount; go_up(&level)) {
        struct cpu_quota quota = read_quota(cgroups, &level);
        if (binds_more(&quota, &limits->quota))
            limits->quota = quota;
    }
    free(level.path);
    for (level = own_level(cgroups, membership, CONTROLLER_MEMORY); level.mount; go_up(&level)) {
        if (level.mount->controller == CONTROLLER_UNIFIED) {
            read_lower_limit(cgroups, &level, "memory.high", "high", &limits->limit);
            read_lower_limit(cgroups, &level, "memory.max", "max", &limits->limit);
        } else {
            read_lower_limit(cgroups, &level, "memory.limit_in_bytes", NULL, &limits->limit);
        }
    }
    free(level.path);
}

static const struct limits *limits_of(struct cgroups *cgroups, const char *membership)
{
    bool added;
    struct limits *limits =
        table_get(&cgroups->latest, membership, strlen(membership), sizeof *limits, &added);
    if (added)
        read_limits(cgroups, membership, limits);
    return limits;
}

void cgroups_read(struct cgroups *cgroups, const char *membership, struct cpu_quota *quota,
                  struct memory_limit *limit)
{
    const struct limits *limits = limits_of(cgroups, membership);
    *quota = limits->quota;
    *limit = limits->limit;
}

bool cgroups_are_frozen(struct cgroups *cgroups, const char *membership)
{
    return limits_of(cgroups, membership)->frozen;
}
