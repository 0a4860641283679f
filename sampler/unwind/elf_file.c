#include "sampler/unwind/elf_file.h"

#include "base/memory.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    MAX_FILES = 32768, /* half of the mappings that Linux allows a process by default */
    MAX_LINKS = 40,    /* the kernel's own limit for one path */
    MAX_FOLDERS = 64,
};

/* A signal handler reads these, so they are a fixed array. A slot is free while `start` is 0. */
static struct {
    _Atomic uintptr_t start, end;
} guarded[MAX_FILES];
static struct sigaction earlier_action;
static uintptr_t page_size;

static void on_bus_error(int number, siginfo_t *info, void *context)
{
    (void)context;
    uintptr_t page = (uintptr_t)info->si_addr & -page_size;
    for (size_t i = 0; info->si_code > 0 && i < MAX_FILES; i++) {
        uintptr_t start = guarded[i].start, end = guarded[i].end;
        if (start && page >= start && page < end &&
            mmap((void *)page, end - page, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1, 0) != MAP_FAILED)
            return;
    }
    sigaction(number, &earlier_action, NULL);
    raise(number);
}

static void install_handler(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    struct sigaction current, ours = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO};
    pthread_mutex_lock(&lock);
    if (sigaction(SIGBUS, NULL, &current) == 0 && current.sa_sigaction != on_bus_error) {
        page_size = sysconf(_SC_PAGESIZE);
        sigaction(SIGBUS, &ours, &earlier_action);
    }
    pthread_mutex_unlock(&lock);
}

static bool guard(const struct elf_file *file)
{
    install_handler();
    for (size_t i = 0; i < MAX_FILES; i++) {
        uintptr_t vacant = 0;
        if (!guarded[i].start &&
            atomic_compare_exchange_strong(&guarded[i].start, &vacant, (uintptr_t)file->bytes)) {
            guarded[i].end = (uintptr_t)file->bytes + file->size;
            return true;
        }
    }
    return false;
}

void elf_file_close(struct elf_file *file)
{
    if (!file->bytes)
        return;
    for (size_t i = 0; i < MAX_FILES; i++) {
        if (guarded[i].start == (uintptr_t)file->bytes) {
            guarded[i].end = 0;
            guarded[i].start = 0;
            break;
        }
    }
    munmap(file->bytes, file->size);
    *file = (struct elf_file){0};
}

/* Files of the kernel's own file systems look regular, but opening or mapping one can act. */
static bool is_plain_file(int path_fd, struct stat *status)
{
    struct statfs system;
    return fstat(path_fd, status) == 0 && S_ISREG(status->st_mode) &&
           status->st_size >= (off_t)sizeof(Elf64_Ehdr) && fstatfs(path_fd, &system) == 0 &&
           system.f_type != PROC_SUPER_MAGIC && system.f_type != SYSFS_MAGIC &&
           system.f_type != DEBUGFS_MAGIC && system.f_type != TRACEFS_MAGIC;
}

static bool map_file(int path_fd, struct elf_file *file)
{
    struct stat status;
    *file = (struct elf_file){0};
    if (path_fd < 0 || !is_plain_file(path_fd, &status))
        return false;
    char link[64];
    snprintf(link, sizeof link, "/proc/self/fd/%d", path_fd);
    /* Without O_NONBLOCK, the owner's lease on the file would hold us for 45 s. */
    AUTO_CLOSE int fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    void *bytes =
        mmap(NULL, status.st_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, fd, 0);
    if (bytes == MAP_FAILED)
        return false;
    *file = (struct elf_file){bytes, status.st_size, status.st_dev, status.st_ino};
    if (guard(file) && memcmp(bytes, ELFMAG, SELFMAG) == 0)
        return true;
    elf_file_close(file);
    return false;
}

/* openat2 does this with RESOLVE_IN_ROOT, but only since Linux 5.6. */
struct resolver {
    int opened[MAX_FOLDERS]; /* from the root down to the latest component */
    size_t depth;
    unsigned links;
    char rest[PATH_MAX];
};

static void climb_to(struct resolver *resolver, size_t depth)
{
    while (resolver->depth > depth)
        close(resolver->opened[resolver->depth--]);
}

/* Takes the first component off the path that remains. */
static bool resolve_component(struct resolver *resolver)
{
    char path[PATH_MAX], target[PATH_MAX];
    char *after = memcpy(path, resolver->rest, strlen(resolver->rest) + 1);
    const char *name = strsep(&after, "/");
    snprintf(resolver->rest, PATH_MAX, "%s", after ? after : "");
    if (!*name || strcmp(name, ".") == 0)
        return true;
    if (strcmp(name, "..") == 0) {
        climb_to(resolver, resolver->depth ? resolver->depth - 1 : 0);
        return true;
    }
    if (resolver->depth + 1 == MAX_FOLDERS)
        return false;
    int fd = openat(resolver->opened[resolver->depth], name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return false;
    resolver->opened[++resolver->depth] = fd;
    ssize_t length = readlinkat(fd, "", target, sizeof target);
    if (length <= 0)
        return true;
    climb_to(resolver, target[0] == '/' ? 0 : resolver->depth - 1);
    return ++resolver->links <= MAX_LINKS &&
           snprintf(resolver->rest, PATH_MAX, "%.*s/%s", (int)length, target, after ? after : "") <
               PATH_MAX;
}

bool elf_file_open(int root_fd, const char *path, struct elf_file *file)
{
    AUTO_CLOSE int own_root = root_fd < 0 ? open("/", O_PATH | O_CLOEXEC) : -1;
    struct resolver resolver = {.opened = {root_fd < 0 ? own_root : root_fd}};
    bool found = snprintf(resolver.rest, PATH_MAX, "%s", path) < PATH_MAX;
    while (found && resolver.rest[0])
        found = resolve_component(&resolver);
    found = map_file(found ? resolver.opened[resolver.depth] : -1, file);
    climb_to(&resolver, 0);
    return found;
}

bool elf_file_open_link(const char *link, struct elf_file *file)
{
    AUTO_CLOSE int path_fd = open(link, O_PATH | O_CLOEXEC);
    return map_file(path_fd, file);
}
