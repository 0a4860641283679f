/* mpi_scenarios NAME: hangs, and healthy jobs that look like them. Prints "ready RANK PID". */
#include "tests/targets/target.h"

#include <fcntl.h>
#include <mpi.h>
#include <spawn.h>
#include <stdbool.h>
#include <string.h>
#include <sys/wait.h>

#define WORLD MPI_COMM_WORLD
#define FOR_EVER (1L << 60)
#define ODD_RANK 1

static int rank, size;

static FRAME void synchronise(void)
{
    MPI_Barrier(WORLD);
    NO_TAIL_CALL();
}

static FRAME void compute(long rounds)
{
    burn(rounds);
}

static FRAME void await_licence(void)
{
    for (;;)
        sleep(1);
}

static FRAME void lock_twice(void)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    for (;;)
        pthread_mutex_lock(&mutex);
}

/* The kernel holds the parent of a vfork in state D. */
static FRAME void enter_state_d(void)
{
    /* NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork) */
    if (vfork() == 0) {
        pause(); /* NOLINT(clang-analyzer-unix.Vfork) */
        _exit(0);
    }
}

static FRAME void receive_from_next(void)
{
    int word;
    MPI_Recv(&word, 1, MPI_INT, (rank + 1) % size, 0, WORLD, MPI_STATUS_IGNORE);
    NO_TAIL_CALL();
}

static FRAME void reduce(void)
{
    int total;
    MPI_Allreduce(&rank, &total, 1, MPI_INT, MPI_SUM, WORLD);
    NO_TAIL_CALL();
}

static FRAME void compute_for_ever(void)
{
    compute(FOR_EVER);
}

static void play_uneven(void)
{
    for (long step = 0; step < FOR_EVER; step++) {
        compute(rank == ODD_RANK ? 40000000 : 4000000);
        reduce();
    }
}

static void play_barriers(void)
{
    for (;;)
        MPI_Barrier(WORLD);
}

static void play_ring(void)
{
    for (long lap = 0; lap < FOR_EVER; lap++) {
        long token = lap;
        if (rank)
            MPI_Recv(&token, 1, MPI_LONG, rank - 1, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Send(&token, 1, MPI_LONG, (rank + 1) % size, 0, WORLD);
        if (!rank)
            MPI_Recv(&token, 1, MPI_LONG, size - 1, 0, WORLD, MPI_STATUS_IGNORE);
    }
}

static void play_paced(void)
{
    for (long step = 0; step < FOR_EVER; step++) {
        if (rank == ODD_RANK)
            sleep(1);
        synchronise();
    }
}

static void play_brisk(void)
{
    for (;;) {
        if (rank == ODD_RANK)
            usleep(50000);
        synchronise();
    }
}

/* One helper is a copy of the rank, with MPI mapped, and one is another program. */
static void start_helpers(void)
{
    pid_t child;
    CHECK(posix_spawnp(&child, "sleep", NULL, NULL, (char *[]){"sleep", "600", NULL}, environ) ==
          0);
    if (fork() == 0)
        for (;;)
            pause();
}

static FRAME void run_child(bool busy)
{
    char *const solver[] = {"sha256sum", "/dev/zero", NULL}, *const idler[] = {"sleep", "600",
                                                                               NULL};
    pid_t child;
    CHECK(posix_spawnp(&child, *(busy ? solver : idler), NULL, NULL, busy ? solver : idler,
                       environ) == 0);
    waitpid(child, NULL, 0);
}

static void play_farm(void)
{
    run_child(true);
}

static void play_delegate(void)
{
    for (;;)
        run_child(false);
}

static FRAME void nap(void)
{
    for (volatile long naps = 0;; naps++)
        sleep(20);
}

static char state[1 << 24];

static FRAME void *save_for_ever(void *unused)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/checkpoint", getenv("TMPDIR"));
    for (int fd = open(path, O_WRONLY | O_CREAT, 0600);;)
        CHECK(pwrite(fd, state, sizeof state / 4, 0) > 0 && fsync(fd) == 0);
    return unused;
}

static void play_checkpoint(void)
{
    save_for_ever(NULL);
}

static void play_background(void)
{
    pthread_t saver;
    CHECK(pthread_create(&saver, NULL, save_for_ever, NULL) == 0);
    pthread_join(saver, NULL);
}

static void play_mpi_io(void)
{
    char path[4096];
    MPI_File file;
    snprintf(path, sizeof path, "%s/checkpoint", getenv("TMPDIR"));
    MPI_File_open(MPI_COMM_SELF, path, MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    for (;;) {
        MPI_File_write_at(file, 0, state, sizeof state / 4, MPI_BYTE, MPI_STATUS_IGNORE);
        MPI_File_sync(file);
    }
}

/* One call that takes minutes, to or from a process that hardly runs, as slow storage would be. */
static FRAME void transfer(bool writes)
{
    int ends[2];
    CHECK(pipe(ends) == 0);
    if (fork() == 0) {
        close(ends[writes]);
        for (sleep(writes ? 0 : 600);
             (writes ? read(ends[0], state, 4096) : write(ends[1], "", 1)) > 0;)
            usleep(100000);
        _exit(0);
    }
    CHECK((writes ? write(ends[1], state, sizeof state) : read(ends[0], state, 1)) > 0);
}

static void play_upload(void)
{
    transfer(true);
}

static void play_download(void)
{
    transfer(false);
}

static void play_broadcast(void)
{
    for (;;)
        MPI_Bcast(state, sizeof state, MPI_BYTE, 0, WORLD);
}

static void leave(void)
{
    _exit(0);
}

static void finish_early(void)
{
}

static void finish_late(void)
{
    usleep(rank == ODD_RANK ? 600000 : 0);
}

static FRAME void wait_an_hour(void)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&mutex);
    for (;;)
        pthread_cond_timedwait(&never, &mutex, &(struct timespec){time(NULL) + 3600, 0});
}

static const struct {
    const char *name;
    void (*odd_one)(void), (*others)(void);
} scenarios[] = {
    {"asleep", await_licence, synchronise},
    {"timed", wait_an_hour, synchronise},
    {"deadlocked", lock_twice, synchronise},
    {"disk", enter_state_d, synchronise},
    {"receive", receive_from_next, receive_from_next},
    {"collective", reduce, synchronise},
    {"finalize", await_licence, finish_late},
    {"computing", compute_for_ever, synchronise},
    {"uneven", play_uneven, play_uneven},
    {"barriers", play_barriers, play_barriers},
    {"ring", play_ring, play_ring},
    {"paced", play_paced, play_paced},
    {"brisk", play_brisk, play_brisk},
    {"exited", leave, synchronise},
    {"early", finish_early, receive_from_next},
    {"farm", play_farm, synchronise},
    {"delegate", play_delegate, synchronise},
    {"nap", nap, synchronise},
    {"checkpoint", play_checkpoint, synchronise},
    {"background", play_background, synchronise},
    {"mpi_io", play_mpi_io, synchronise},
    {"upload", play_upload, synchronise},
    {"download", play_download, synchronise},
    {"broadcast", play_broadcast, play_broadcast},
    {"brief", finish_late, finish_late},
};

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    if (argc > 2 && !strcmp(argv[2], "helpers"))
        start_helpers();
    MPI_Barrier(WORLD);
    printf("ready %d %d\n", rank, getpid());
    fflush(stdout);
    /* Lets a test start many jobs before any of them spins. */
    const char *gate = getenv("GATE");
    while (gate && access(gate, F_OK))
        usleep(20000);
    for (size_t i = 0; i < sizeof scenarios / sizeof *scenarios; i++)
        if (!strcmp(argv[1], scenarios[i].name))
            (rank == ODD_RANK ? scenarios[i].odd_one : scenarios[i].others)();
    return MPI_Finalize();
}
