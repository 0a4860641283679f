/* The linker drops `unused`, whose DWARF then claims a row for every address from 0 to past main.
 */
#include "tests/targets/target.h"

void unused(void)
{
    __asm__(".rept 8000\n.loc 1 999\nnop\n.loc 1 998\n.endr");
}

int main(void)
{
    say_ready();
    pause();
    return 0;
}
