/* Stands for a program with MPI linked in: Debian's MPI libraries cannot be linked statically. */
#include "tests/targets/target.h"

FRAME void MPI_Init(void);

FRAME void MPI_Init(void)
{
    say_ready();
}

int main(void)
{
    MPI_Init();
    burn(1L << 60);
}
