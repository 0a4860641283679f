#include "sampler/unwind/elf_file.h"

#include "base/clock.h"
#include "base/memory.h"

#include <elf.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_FILES = 32768, /* half of the mappings that Linux allows a process by default */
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
    if (info->si_code <= 0 && earlier_action.sa_handler == SIG_IGN)
        return; /* sent to a launched command's group */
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

bool elf_file_map(int fd, struct elf_file *file)
{
    AUTO_CLOSE int owned = fd;
    struct stat status;
    *file = (struct elf_file){0};
    if (fd < 0)
        return false;
    if (fstat(owned, &status)) /* as for a file of another user namespace's FUSE mount */
        status = (struct stat){.st_size = lseek(fd, 0, SEEK_END)};
    if (status.st_size < (off_t)sizeof(Elf64_Ehdr))
        return false;
    void *bytes =
        mmap(NULL, status.st_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, fd, 0);
    if (bytes == MAP_FAILED)
        return false;
    *file = (struct elf_file){bytes, status.st_size, status.st_dev, status.st_ino,
                              clock_of_timespec(status.st_mtim)};
    if (guard(file) && memcmp(bytes, ELFMAG, SELFMAG) == 0)
        return true;
    elf_file_close(file);
    return false;
}
