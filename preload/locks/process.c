#include "preload/locks/process.h"

#include "preload/locks/modules.h"
#include "preload/locks/timer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

#define WIPE_ON_FORK 18 /* MADV_WIPEONFORK, since Linux 4.14 */

__attribute__((weak)) const char *gnu_get_libc_version(void);

static bool tried, started;
static uint32_t unwiped_serial, latest_serial;
struct this_process this_process = {.serial = &unwiped_serial};
THREAD_LOCAL struct this_thread this_thread;

void preload_stand_down(void)
{
    STORE(this_process.sandboxed, true);
}

/* The id may by now be another segment's, so nothing is written before the token has been seen. */
static struct lock_table *attach(const char *setting)
{
    char *rest = strchr(setting, ':');
    int segment = rest ? (int)strtol(rest + 1, &rest, 10) : -1;
    struct shmid_ds status;
    if (segment < 0 || *rest != ':' || shmctl(segment, IPC_STAT, &status) ||
        status.shm_segsz != sizeof(struct lock_table))
        return NULL;
    struct lock_table *table = shmat(segment, NULL, 0);
    if (table == MAP_FAILED)
        return NULL;
    if (table->magic != LOCK_MAGIC || table->token != strtoull(rest + 1, NULL, 10)) {
        shmdt(table);
        return NULL;
    }
    syscall(SYS_madvise, table, sizeof *table, MADV_DONTDUMP);
    return table;
}

static void forget_serial(void)
{
    STORE(unwiped_serial, 0);
}

/* The kernel's wipe also covers _Fork and clone, and comes before any other library's handler. */
static bool follow_forks(void)
{
    size_t size = getauxval(AT_PAGESZ);
    long page = syscall(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
                        -1, (off_t)0);
    if (page == -1 || syscall(SYS_madvise, page, size, WIPE_ON_FORK))
        return loader_follow_forks(forget_serial);
    this_process.serial = (const uint32_t *)page;
    return true;
}

static void note_program(struct lock_table *table)
{
    static char path[4096];
    long length = syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", path, sizeof path);
    if (length > 0)
        set_get(SET(table->programs), KEY(digest_bytes(DIGEST_START, path, (size_t)length), 0));
}

/* It may be called by an allocator that holds its own lock, so it must not allocate. */
static void start(void)
{
    const char *setting = getenv(LOCK_VARIABLE);
    if (setting && !this_process.sandboxed)
        loader_check_filters(LOCK_VARIABLE);
    struct lock_table *table = setting && !this_process.sandboxed ? attach(setting) : NULL;
    if (!table || !follow_forks())
        return;
    if (gnu_get_libc_version)
        this_process.glibc = (int)strtol(gnu_get_libc_version() + strlen("2."), NULL, 10);
    this_process.stack_top = getauxval(AT_RANDOM);
    timer_init();
    this_process.table = table;
    modules_init();
    note_program(table);
    STORE(started, true);
}

static uint32_t join_process(struct lock_table *table)
{
    uint32_t none = 0, serial = ADD(table->serials, 1), parent = LOAD(latest_serial);
    this_process.pid = this_process.sandboxed ? 0 : (int32_t)syscall(SYS_getpid);
    if (!EXCHANGE_IF(*(uint32_t *)this_process.serial, none, serial))
        return none;
    this_process.parent_serial = parent;
    STORE(latest_serial, serial);
    return serial;
}

/* The locks that a child of fork seems to hold are counted as its parent's. */
static void join_thread(struct lock_table *table, uint32_t process_serial)
{
    struct this_thread *self = &this_thread;
    self->has_untracked |= self->holding != 0;
    self->holding = 0;
    for (size_t i = 0; i < LOCKS_HELD; i++)
        self->held[i].address = NULL;
    memset(self->recent, 0, sizeof self->recent);
    self->serial = ADD(table->serials, 1);
    self->random = (uint32_t)digest_word(DIGEST_START, self->serial);
    self->tid = this_process.sandboxed ? 0 : (int32_t)syscall(SYS_gettid);
    STORE(self->process_serial, process_serial);
}

bool process_join_slowly(void)
{
    if (!LOAD(started) && (LOAD(tried) || !environ))
        return false;
    int saved = errno;
    if (!__atomic_exchange_n(&tried, true, __ATOMIC_SEQ_CST))
        start();
    bool counting = LOAD(started);
    if (counting) {
        uint32_t serial = LOAD(*this_process.serial);
        join_thread(this_process.table, serial ? serial : join_process(this_process.table));
    }
    errno = saved;
    return counting;
}
