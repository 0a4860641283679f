#include "sampler/target/user_namespace.h"

#include "base/memory.h"
#include "sampler/target/files.h"

#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* A byte with a descriptor. */
struct parcel {
    struct msghdr message;
    struct iovec data;
    char byte;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static void parcel_init(struct parcel *parcel)
{
    *parcel = (struct parcel){.message = {.msg_iov = &parcel->data,
                                          .msg_iovlen = 1,
                                          .msg_control = parcel->control,
                                          .msg_controllen = sizeof parcel->control},
                              .data = {&parcel->byte, 1}};
}

static void send_descriptor(int socket, int fd)
{
    struct parcel parcel;
    parcel_init(&parcel);
    struct cmsghdr *header = CMSG_FIRSTHDR(&parcel.message);
    *header = (struct cmsghdr){CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(header), &fd, sizeof fd);
    sendmsg(socket, &parcel.message, MSG_NOSIGNAL);
}

static int receive_descriptor(int socket)
{
    struct parcel parcel;
    parcel_init(&parcel);
    int fd = -1;
    if (TEMP_FAILURE_RETRY(recvmsg(socket, &parcel.message, MSG_CMSG_CLOEXEC)) == 1 &&
        CMSG_FIRSTHDR(&parcel.message))
        memcpy(&fd, CMSG_DATA(CMSG_FIRSTHDR(&parcel.message)), sizeof fd);
    return fd;
}

/* Were it dumpable, the container's root could trace it, and so reach our descriptors. */
static bool enter(int namespace_fd)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {{0}};
    return prctl(PR_SET_DUMPABLE, 0) == 0 && setns(namespace_fd, CLONE_NEWUSER) == 0 &&
           syscall(SYS_capset, &header, none) == 0;
}

int user_namespace_open(int namespace_fd, int root_fd, const char *path)
{
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets))
        return -1;
    AUTO_CLOSE int ours = sockets[0];
    pid_t child = fork(); /* a process with threads may not enter, and none can leave */
    if (child == 0) {
        int fd =
            enter(namespace_fd) ? file_open((struct file_access){.root_fd = root_fd}, path) : -1;
        if (fd >= 0)
            send_descriptor(sockets[1], fd);
        _exit(0);
    }
    close(sockets[1]);
    if (child < 0)
        return -1;
    int fd = receive_descriptor(ours);
    TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    return fd;
}
