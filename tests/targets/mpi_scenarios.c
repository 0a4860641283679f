/* mpi_scenarios NAME: hangs, and healthy jobs that look like them. Prints "ready RANK PID". */
#include "tests/targets/target.h"

#include <mpi.h>
#include <spawn.h>
#include <string.h>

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

static void finish_late(void)
{
    usleep(rank == ODD_RANK ? 600000 : 0);
}

static const struct {
    const char *name;
    void (*odd_one)(void), (*others)(void);
} scenarios[] = {
    {"asleep", await_licence, synchronise},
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
