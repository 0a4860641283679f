#include "cli/launch/channel.h"

#include <errno.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

bool channel_create(int ends[2])
{
    return socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0;
}

bool channel_send(int channel, const struct packet *packet)
{
    return TEMP_FAILURE_RETRY(send(channel, packet, sizeof *packet, MSG_NOSIGNAL)) > 0;
}

enum receipt channel_receive(int channel, struct packet *packet)
{
    ssize_t size = recv(channel, packet, sizeof *packet, MSG_DONTWAIT);
    /* A peer that left packets unread gives this error once, ahead of what it had sent. */
    if (size < 0 && errno == ECONNRESET)
        size = recv(channel, packet, sizeof *packet, MSG_DONTWAIT);
    if (size == sizeof *packet)
        return RECEIPT_PACKET;
    return size < 0 && errno == EAGAIN ? RECEIPT_NONE : RECEIPT_END;
}

int signal_queue_open(void)
{
    sigset_t all;
    sigfillset(&all);
    return signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC);
}

bool signal_queue_read(int queue, struct signal_info *signal)
{
    struct signalfd_siginfo info;
    if (read(queue, &info, sizeof info) != sizeof info)
        return false;
    *signal = (struct signal_info){(int)info.ssi_signo, info.ssi_code, (pid_t)info.ssi_pid,
                                   info.ssi_uid, info.ssi_ptr};
    return true;
}
