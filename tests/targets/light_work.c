/* light_work: computes a little and sleeps a little, for ever. Several fit beside Slurm's daemons.
 */
#include "tests/targets/target.h"

int main(void)
{
    say_ready();
    for (;;) {
        burn(200000);
        usleep(2000);
    }
}
