/* The second translation unit of phases.c, or its shared library. */
#include "contrib/stackshot_phase.h"
#include "tests/targets/target.h"

FRAME void write_out(void)
{
    stackshot_phase("write");
    burn(200000);
}
