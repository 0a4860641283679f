#include "sampler/calls/descriptor.h"

#include "base/clock.h"
#include "base/text.h"
#include "sampler/proc/files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/major.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <termios.h>
#include <unistd.h>

struct link_path {
    char text[80];
};

static struct link_path link_path(const struct target_file *file)
{
    struct link_path path;
    snprintf(path.text, sizeof path.text, "/proc/%d/task/%d/fd/%d", file->pid, file->tid, file->fd);
    return path;
}

/* By the numbers in the kernel's Documentation/admin-guide/devices.txt. */
static enum file_kind kind_of_device(unsigned major, unsigned minor)
{
    enum {
        ZERO = 5,
        FULL = 7,
        URANDOM = 9,
        HWRNG = 183,
        LAST_PTY = UNIX98_PTY_SLAVE_MAJOR + UNIX98_PTY_MAJOR_COUNT - 1,
        ACM_SERIAL = 166,
        USB_SERIAL = 188,
        OTHER_SERIAL = 204,
        VIRTUAL_CONSOLE = 229,
    };
    if ((major == MEM_MAJOR && (minor == ZERO || (minor >= FULL && minor <= URANDOM))) ||
        (major == MISC_MAJOR && minor == HWRNG))
        return FILE_ENDLESS;
    bool terminal = (major >= PTY_MASTER_MAJOR && major <= TTYAUX_MAJOR) ||
                    (major >= UNIX98_PTY_MASTER_MAJOR && major <= LAST_PTY) ||
                    major == ACM_SERIAL || major == USB_SERIAL || major == OTHER_SERIAL ||
                    major == VIRTUAL_CONSOLE;
    return terminal ? FILE_TERMINAL : FILE_OTHER;
}

struct target_file target_file_find(pid_t pid, pid_t tid, int fd)
{
    struct target_file file = {pid, tid, fd, FILE_OTHER, 0};
    struct link_path path = link_path(&file);
    struct statx status;
    if (statx(AT_FDCWD, path.text, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &status))
        return file;
    file.inode = status.stx_ino;
    if (S_ISCHR(status.stx_mode))
        file.kind = kind_of_device(status.stx_rdev_major, status.stx_rdev_minor);
    else if (S_ISFIFO(status.stx_mode))
        file.kind = FILE_PIPE;
    else if (S_ISSOCK(status.stx_mode))
        file.kind = FILE_SOCKET;
    else if (S_ISDIR(status.stx_mode))
        file.kind = FILE_DIRECTORY;
    return file;
}

bool target_file_is_current(const struct target_file *file)
{
    struct target_file now = target_file_find(file->pid, file->tid, file->fd);
    return now.kind == file->kind && now.inode == file->inode;
}

bool target_file_is_blocking(const struct target_file *file)
{
    char name[32], text[256];
    uint64_t flags;
    snprintf(name, sizeof name, "fdinfo/%d", file->fd);
    return proc_read(file->pid, file->tid, name, text, sizeof text) &&
           parse_field(text, "flags", 8, &flags) && !(flags & O_NONBLOCK);
}

/* The lines of the two controllers of cgroup v1 that mark sockets. */
static char *network_cgroups(pid_t pid)
{
    char text[4096], *lines = xstrdup("");
    proc_read(pid, 0, "cgroup", text, sizeof text);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
        if (strstr(line, "net_cls") || strstr(line, "net_prio"))
            text_append(&lines, "\n", line);
    return lines;
}

/* The kernel gives a socket the traffic class of whoever receives a copy of it. */
static bool is_harmless_to_copy(const struct target_file *file)
{
    static _Thread_local pid_t approved;
    if (file->kind != FILE_SOCKET || approved == file->pid)
        return true;
    AUTO_FREE char *ours = network_cgroups(getpid()), *theirs = network_cgroups(file->pid);
    if (strcmp(ours, theirs) == 0)
        approved = file->pid;
    return approved == file->pid;
}

static int copy_descriptor(const struct target_file *file)
{
    AUTO_CLOSE int process =
        is_harmless_to_copy(file) ? (int)syscall(SYS_pidfd_open, file->pid, 0) : -1;
    return process < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, process, file->fd, 0);
}

static bool read_option(int fd, int option, void *value, socklen_t size)
{
    return getsockopt(fd, SOL_SOCKET, option, value, &size) == 0;
}

static bool is_listed_as_stream(const struct target_file *socket)
{
    FILE *table = proc_open_stream(socket->pid, socket->tid, "net/unix");
    bool found = false;
    unsigned type = 0;
    for (char line[256]; table && !found && fgets(line, sizeof line, table);) {
        uint64_t inode;
        found = sscanf(line, "%*s %*s %*s %*s %x %*s %" SCNu64, &type, &inode) == 2 &&
                inode == socket->inode;
    }
    if (table)
        fclose(table);
    return found && type == SOCK_STREAM;
}

enum stream_protocol target_file_protocol(const struct target_file *socket)
{
    char name[32] = "";
    struct link_path path = link_path(socket);
    getxattr(path.text, "system.sockprotoname", name, sizeof name - 1);
    if (text_starts_with(name, "TCP") || text_starts_with(name, "MPTCP"))
        return STREAM_TCP;
    if (strcmp(name, "UNIX") != 0)
        return strcmp(name, "UNIX-STREAM") == 0 ? STREAM_UNIX : STREAM_NONE;
    /* Before Linux 5.15, every type had that name. */
    AUTO_CLOSE int copy = copy_descriptor(socket);
    int type;
    bool stream = read_option(copy, SO_TYPE, &type, sizeof type) ? type == SOCK_STREAM
                                                                 : is_listed_as_stream(socket);
    return stream ? STREAM_UNIX : STREAM_NONE;
}

static int64_t timeout_option(int fd, int option)
{
    struct timeval timeout = {0};
    read_option(fd, option, &timeout, sizeof timeout);
    return timeout.tv_sec > INT32_MAX ? 0 : timeout.tv_sec * SECOND + timeout.tv_usec * MICROSECOND;
}

struct file_options target_file_options(const struct target_file *file)
{
    AUTO_CLOSE int copy = copy_descriptor(file);
    struct file_options options = {0};
    struct termios terminal;
    int low_water;
    if (file->kind == FILE_TERMINAL && tcgetattr(copy, &terminal) == 0) {
        options.known = true;
        if (!(terminal.c_lflag & ICANON) && !terminal.c_cc[VTIME])
            options.least_read = terminal.c_cc[VMIN];
    } else if (read_option(copy, SO_RCVLOWAT, &low_water, sizeof low_water)) {
        options = (struct file_options){true, timeout_option(copy, SO_SNDTIMEO),
                                        timeout_option(copy, SO_RCVTIMEO), (uint64_t)low_water};
    }
    return options;
}

bool target_file_has_input(const struct target_file *file)
{
    AUTO_CLOSE int copy = copy_descriptor(file);
    int size;
    return ioctl(copy, FIONREAD, &size) == 0 && size > 0;
}

int target_file_poll(const struct target_file *file, short events)
{
    AUTO_CLOSE int copy = copy_descriptor(file);
    struct pollfd state = {copy, events, 0};
    /* This takes the file's lock, which poll does not, so a change that is under way ends first. */
    ioctl(copy, FIONREAD, &(int){0});
    return poll(&state, 1, 0) > 0 ? state.revents : 0;
}
