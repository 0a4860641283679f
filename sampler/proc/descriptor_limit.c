#include "sampler/proc/descriptor_limit.h"

#include "base/memory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/resource.h>

enum {
    FEWEST_FREE = 8,
    NEVER_KEPT = 200, /* for root directories, outputs, and files that are open for a moment */
    MOST_USED = 4096, /* each open file of /proc holds a page of kernel memory */
};

static atomic_int shortage; /* EMFILE or ENFILE */

int descriptor_limit_watch(int fd)
{
    if (fd < 0 && (errno == EMFILE || errno == ENFILE))
        shortage = errno;
    return fd;
}

static char *describe(int failure, const char *consequence)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    if (failure == ENFILE)
        return xasprintf("the system ran out of file descriptors%s; raise fs.file-max",
                         consequence);
    return xasprintf("ran out of file descriptors%s: too many open files for the limit of %llu; "
                     "raise ulimit -n",
                     consequence, (unsigned long long)limit.rlim_cur);
}

char *descriptor_limit_take_warning(void)
{
    int failure = atomic_exchange(&shortage, 0);
    return failure ? describe(failure, ", so threads, stacks or names may be missing") : NULL;
}

/* How many numbers below `limit` are free. If none, errno says why. */
static long count_free(long limit)
{
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return errno == EMFILE || errno == ENFILE ? 0 : limit;
    long available = limit + 1; /* the folder's own is listed too */
    for (struct dirent *entry; (entry = readdir(folder));)
        available -= entry->d_name[0] != '.' && strtol(entry->d_name, NULL, 10) < limit;
    closedir(folder);
    errno = EMFILE;
    return available;
}

struct error *descriptor_limit_reserve(long *spare)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    rlim_t wanted = limit.rlim_max < MOST_USED ? limit.rlim_max : MOST_USED;
    if (limit.rlim_cur < wanted &&
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){wanted, limit.rlim_max}))
        wanted = limit.rlim_cur;
    long available = count_free((long)wanted);
    if (available < FEWEST_FREE && limit.rlim_cur < wanted + FEWEST_FREE) {
        AUTO_FREE char *text = describe(errno, "");
        return error_create(ERROR_FAILED, "%s", text);
    }
    /* Growing the table of descriptors takes many milliseconds once a process has threads. */
    AUTO_CLOSE int any = open("/", O_PATH | O_CLOEXEC);
    int highest = fcntl(any, F_DUPFD_CLOEXEC, (int)wanted - 1);
    cleanup_close(&highest);
    *spare = available * 3 / 4 - NEVER_KEPT;
    return NULL;
}
