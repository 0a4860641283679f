/* Every rank but 0 waits in MPI_Recv until rank 0 gets a line. Each prints "ready RANK PID". */
#include "tests/targets/target.h"

#include <mpi.h>

static FRAME void await_halo(void)
{
    int halo;
    MPI_Recv(&halo, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Barrier(MPI_COMM_WORLD);
    printf("ready %d %d\n", rank, getpid());
    fflush(stdout);
    if (rank == 0) {
        await_line();
        for (int peer = 1; peer < size; peer++)
            MPI_Send(&rank, 1, MPI_INT, peer, 0, MPI_COMM_WORLD);
    } else {
        await_halo();
    }
    return MPI_Finalize();
}
