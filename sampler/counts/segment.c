#include "sampler/counts/segment.h"

#include "base/clock.h"
#include "base/digest.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

/*
 * Unlike a file in /dev/shm, a segment cannot run out of room or be truncated, either of which
 * would kill the target with SIGBUS. Linux lets one be attached even after it has been marked for
 * removal.
 */
struct error *lock_segment_init(struct lock_segment *segment)
{
    int id = shmget(IPC_PRIVATE, sizeof(struct lock_table), IPC_CREAT | 0600);
    struct lock_table *table = id < 0 ? MAP_FAILED : shmat(id, NULL, 0);
    int failure = errno;
    if (id >= 0)
        shmctl(id, IPC_RMID, NULL);
    if (table == MAP_FAILED)
        return error_from_errno(failure,
                                "--count-locks cannot apply without %zu MB of System V shared "
                                "memory (see ipcs -l and ulimit -v)",
                                (sizeof *table >> 20) + 1);
    madvise(table, sizeof *table, MADV_DONTDUMP);
    table->magic = LOCK_MAGIC;
    table->token = digest_word((uint64_t)clock_read(CLOCK_REALTIME), (uint64_t)getpid());
    *segment = (struct lock_segment){table, id, table->token, clock_now()};
    return NULL;
}

void lock_segment_deinit(struct lock_segment *segment)
{
    if (segment->table)
        shmdt(segment->table);
    *segment = (struct lock_segment){0};
}
