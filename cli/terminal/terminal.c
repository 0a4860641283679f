#include "cli/terminal/terminal.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static bool takes_escapes(int fd)
{
    const char *type = getenv("TERM");
    return isatty(fd) && !(type && strcmp(type, "dumb") == 0);
}

unsigned terminal_columns(int fd)
{
    struct winsize size;
    return ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
}

bool terminal_has_colour(int fd)
{
    const char *refusal = getenv("NO_COLOR");
    return takes_escapes(fd) && !(refusal && *refusal);
}

bool terminal_can_redraw(int fd)
{
    pid_t foreground = tcgetpgrp(fd); /* fails unless it is the controlling terminal */
    return takes_escapes(fd) && (foreground < 0 || foreground == getpgrp());
}
