#include "sampler/probes/descriptors/unix_peer.h"

#include "sampler/proc/descriptor_limit.h"
#include "sampler/proc/files.h"

#include <sys/socket.h>

#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

static int open_diag(void)
{
    return descriptor_limit_watch(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
}

/* A socket stays in the namespace that it was made in; the thread that went there just ends. */
static void *open_diag_within(void *argument)
{
    int *fd = argument;
    *fd = setns(*fd, CLONE_NEWNET) ? -1 : open_diag();
    return NULL;
}

static int open_diag_for(pid_t pid, pid_t tid)
{
    char theirs[64], ours[64];
    proc_read_link(pid, tid, "ns/net", theirs, sizeof theirs);
    proc_read_link(getpid(), 0, "ns/net", ours, sizeof ours);
    if (strcmp(theirs, ours) == 0)
        return open_diag();
    AUTO_CLOSE int namespace = geteuid() ? -1 : proc_open(pid, tid, "ns/net");
    int fd = namespace;
    pthread_t thread;
    if (namespace < 0 || pthread_create(&thread, NULL, open_diag_within, &fd))
        return -1;
    pthread_join(thread, NULL);
    return fd;
}

uint64_t unix_peer(pid_t pid, pid_t tid, uint64_t inode)
{
    struct {
        struct nlmsghdr header;
        struct unix_diag_req body;
    } request = {
        {.nlmsg_len = sizeof request,
         .nlmsg_type = SOCK_DIAG_BY_FAMILY,
         .nlmsg_flags = NLM_F_REQUEST},
        {.sdiag_family = AF_UNIX,
         .udiag_ino = (uint32_t)inode,
         .udiag_show = UDIAG_SHOW_PEER,
         .udiag_cookie = {~0U, ~0U}},
    };
    /* What was asked for comes before the attributes that the kernel always adds. */
    struct {
        struct nlmsghdr header;
        struct unix_diag_msg body;
        struct rtattr attribute;
        uint32_t peer;
    } reply;
    AUTO_CLOSE int fd = open_diag_for(pid, tid);
    bool answered = fd >= 0 && send(fd, &request, sizeof request, 0) == sizeof request &&
                    recv(fd, &reply, sizeof reply, MSG_DONTWAIT) == sizeof reply &&
                    reply.header.nlmsg_type == SOCK_DIAG_BY_FAMILY &&
                    reply.attribute.rta_type == UNIX_DIAG_PEER;
    return answered ? reply.peer : 0;
}
