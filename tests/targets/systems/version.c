/* Prints the version of the glibc that it has loaded. */
#include <gnu/libc-version.h>
#include <stdio.h>

int main(void)
{
    return fputs(gnu_get_libc_version(), stdout) < 0;
}
