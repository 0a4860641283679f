/* Runs the program at its argument from a file that has no name. */
#include "tests/targets/target.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

int main(int count, char **arguments)
{
    CHECK(count == 2);
    int copy = memfd_create("copy", MFD_CLOEXEC);
    CHECK(sendfile(copy, open(arguments[1], O_RDONLY), NULL, 1 << 30) > 0);
    return fexecve(copy, arguments + 1, environ);
}
