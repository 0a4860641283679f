#include "preload/origins/notes.h"

#include "base/origin_table.h"
#include "base/own_registers.h"
#include "preload/loader.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define TABLE_SIZE (ORIGIN_ENTRIES * sizeof(struct origin_entry))

static volatile struct origin_header header = {.magic = ORIGIN_MAGIC};
/* A child of vfork shares this memory but has descriptors of its own, so it must note nothing. */
static pid_t owner;
static uintptr_t main_stack_end;

static void take_ownership(void)
{
    if (!header.stood_down)
        owner = getpid();
}

void notes_init(void)
{
    if (!header.stood_down)
        loader_check_filters(ORIGIN_VARIABLE);
    if (header.stood_down)
        return;
    void *table = mmap(NULL, TABLE_SIZE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (table == MAP_FAILED || !loader_follow_forks(take_ownership))
        return;
    madvise(table, TABLE_SIZE, MADV_DONTDUMP);
    madvise(table, TABLE_SIZE, MADV_NOHUGEPAGE);
    const uintptr_t *end = dlsym(RTLD_DEFAULT, "__libc_stack_end");
    main_stack_end = end ? *end : 0;
    take_ownership();
    header.entries = (uintptr_t)table;
}

void preload_stand_down(void)
{
    header.stood_down = true;
}

static struct origin_entry *entry_of(int fd)
{
    if (fd < 0 || fd >= ORIGIN_ENTRIES || !header.entries)
        return NULL;
    return (struct origin_entry *)(uintptr_t)header.entries + fd;
}

/* A thread's control block lies at the top of its stack. This only saves copying. */
static size_t worth_copying(uintptr_t sp)
{
    uintptr_t ends[] = {main_stack_end, (uintptr_t)pthread_self()};
    for (size_t i = 0; i < sizeof ends / sizeof *ends; i++)
        if (ends[i] > sp && ends[i] - sp < ORIGIN_STACK_SIZE)
            return ends[i] - sp;
    return ORIGIN_STACK_SIZE;
}

/* The kernel copies, since it stops at the end of a fibre's stack where memcpy would fault. */
static __attribute__((noinline)) void copy_stack(struct origin_entry *entry)
{
    uintptr_t sp = own_registers_store(entry->registers);
    size_t size = worth_copying(sp);
    struct iovec to = {entry->stack, size}, from = {(void *)sp, size};
    ssize_t copied = process_vm_readv(owner, &to, 1, &from, 1, 0);
    entry->stack_size = copied > 0 ? (uint64_t)copied : 0;
}

static void fill(struct origin_entry *entry, int fd)
{
    struct stat status;
    struct timespec now;
    /* glibc has no symbol fstat before 2.33. */
    entry->stamp.open = !syscall(SYS_fstat, fd, &status) && !clock_gettime(CLOCK_MONOTONIC, &now);
    if (!entry->stamp.open)
        return;
    entry->stamp.made_ns = now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
    entry->stamp.device = status.st_dev;
    entry->stamp.inode = status.st_ino;
    copy_stack(entry);
}

int notes_made(int fd)
{
    struct origin_entry *entry = entry_of(fd);
    if (entry && header.stood_down)
        entry->stamp.open = false;
    if (!entry || header.stood_down || getpid() != owner)
        return fd;
    uint32_t even = __atomic_load_n(&entry->stamp.sequence, __ATOMIC_RELAXED) & ~1U;
    if (!__atomic_compare_exchange_n(&entry->stamp.sequence, &even, even + 1, false,
                                     __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
        return fd;
    int saved = errno;
    fill(entry, fd);
    __atomic_store_n(&entry->stamp.sequence, even + 2, __ATOMIC_RELEASE);
    errno = saved;
    return fd;
}

void notes_closing(int fd)
{
    struct origin_entry *entry = entry_of(fd);
    if (entry && entry->stamp.open && (header.stood_down || getpid() == owner))
        __atomic_store_n(&entry->stamp.open, false, __ATOMIC_RELEASE);
}
