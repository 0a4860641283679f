#include "sampler/probes/locks/file_locks.h"

#include "base/clock.h"
#include "sampler/proc/files.h"

#include <dirent.h>
#include <stdio.h>
#include <string.h>

#define MOST_LINES 100000
#define LONGEST_SEARCH (30 * MILLISECOND)
#define SEARCH_INTERVAL SECOND

void file_locks_deinit(struct file_locks *locks)
{
    VECTOR_DEINIT(&locks->lines);
}

void file_locks_begin_batch(struct file_locks *locks)
{
    locks->read = false;
}

/* "7: -> FLOCK  ADVISORY  WRITE 4242 fe:01:1234 0 EOF" */
bool file_lock_parse(const char *line, struct file_lock *lock)
{
    *lock = (struct file_lock){0};
    line = strchr(line, ':');
    if (!line)
        return false;
    line += strspn(line, ": ");
    lock->waiting = *line == '-';
    line += strspn(line, "-> ");
    char pid[16];
    if (sscanf(line, "%15s %*s %*s %15s %95[^\n]", lock->family, pid, lock->extent) != 3)
        return false;
    const char *inode = strrchr(lock->extent, ':');
    lock->pid = (pid_t)strtol(pid, NULL, 10);
    lock->inode = inode ? strtoull(inode + 1, NULL, 10) : 0;
    return inode;
}

static void read_lines(struct file_locks *locks)
{
    locks->read = true;
    locks->lines.count = 0;
    FILE *file = fopen("/proc/locks", "re");
    if (!file)
        return;
    struct file_lock lock;
    for (char line[256]; locks->lines.count < MOST_LINES && fgets(line, sizeof line, file);)
        if (file_lock_parse(line, &lock))
            VECTOR_PUSH(&locks->lines, lock);
    fclose(file);
}

static bool lists_lock(char *fdinfo, const struct file_lock *held)
{
    struct file_lock lock;
    for (char *at = fdinfo; (at = strstr(at, "\nlock:"));) {
        at += strlen("\nlock:");
        if (file_lock_parse(at, &lock) && lock.pid == held->pid &&
            !strcmp(lock.family, held->family) && !strcmp(lock.extent, held->extent))
            return true;
    }
    return false;
}

static bool has_descriptor_with(pid_t pid, const struct file_lock *held, int64_t deadline_ns)
{
    char path[320], fdinfo[4096];
    snprintf(path, sizeof path, "/proc/%d/fdinfo", pid);
    DIR *directory = opendir(path);
    if (!directory)
        return false;
    bool found = false;
    for (struct dirent *entry;
         !found && clock_now() < deadline_ns && (entry = readdir(directory));) {
        snprintf(path, sizeof path, "fdinfo/%.16s", entry->d_name);
        found = proc_read(pid, 0, path, fdinfo, sizeof fdinfo) && lists_lock(fdinfo, held);
    }
    closedir(directory);
    return found;
}

/* An flock or OFD lock belongs to an open file, and so to any process that has that open. */
static pid_t search_descriptors(struct file_locks *locks, const struct file_lock *held)
{
    int64_t now = clock_now(), deadline_ns = now + LONGEST_SEARCH;
    if (locks->last_found && has_descriptor_with(locks->last_found, held, deadline_ns))
        return locks->last_found;
    if (now < locks->next_search_ns)
        return 0;
    locks->next_search_ns = now + SEARCH_INTERVAL;
    pid_list processes = {0};
    proc_list(0, &processes);
    pid_t found = 0;
    for (size_t i = processes.count; i-- > 0 && !found && clock_now() < deadline_ns;)
        if (has_descriptor_with(processes.items[i], held, deadline_ns))
            found = locks->last_found = processes.items[i];
    VECTOR_DEINIT(&processes);
    return found;
}

static pid_t holder_of(struct file_locks *locks, const struct file_lock *held)
{
    if (!strcmp(held->family, "POSIX"))
        return held->pid > 0 ? held->pid : 0;
    if (held->pid > 0 && has_descriptor_with(held->pid, held, clock_now() + LONGEST_SEARCH))
        return held->pid;
    return search_descriptors(locks, held);
}

pid_t file_locks_holder(struct file_locks *locks, pid_t waiter, uint64_t inode)
{
    if (!locks->read)
        read_lines(locks);
    struct file_lock *held = NULL, *blocker = NULL;
    VECTOR_FOR_EACH (line, &locks->lines) {
        if (!line->waiting) {
            held = line;
        } else if (line->inode == inode && (line->pid == waiter || line->pid < 0)) {
            /* Waits for different ranges of one file cannot be told apart. */
            if (blocker && blocker != held)
                return 0;
            blocker = held;
        }
    }
    if (blocker && !blocker->resolved) {
        blocker->holder = holder_of(locks, blocker);
        blocker->resolved = true;
    }
    return blocker ? blocker->holder : 0;
}
