#include "sampler/messages/channel.h"

#include <errno.h>
#include <sys/socket.h>

struct reply_header {
    struct capture_status status;
    size_t words;
};

static bool may_try_again(struct channel *channel, ssize_t result)
{
    if (result < 0 && errno == EAGAIN && channel->on_timeout) {
        channel->on_timeout(channel);
        return true;
    }
    return result < 0 && errno == EINTR;
}

/* In one call if it fits, so that the other process is woken once. */
static bool send_all(struct channel *channel, const void *header, size_t header_size,
                     const void *body, size_t body_size)
{
    struct iovec parts[] = {{(void *)header, header_size}, {(void *)body, body_size}};
    while (parts[0].iov_len || parts[1].iov_len) {
        ssize_t sent = sendmsg(channel->socket, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2},
                               MSG_NOSIGNAL);
        if (sent <= 0 && !may_try_again(channel, sent))
            return false;
        for (struct iovec *part = parts; sent > 0; part++) {
            size_t taken = (size_t)sent < part->iov_len ? (size_t)sent : part->iov_len;
            *part = (struct iovec){(char *)part->iov_base + taken, part->iov_len - taken};
            sent -= (ssize_t)taken;
        }
    }
    return true;
}

static bool receive_all(struct channel *channel, void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = recv(channel->socket, (char *)bytes + done, size - done, 0);
        if (got <= 0 && !may_try_again(channel, got))
            return false;
        done += got > 0 ? (size_t)got : 0;
    }
    return true;
}

bool channel_send_requests(struct channel *channel, const request_list *requests)
{
    return send_all(channel, &requests->count, sizeof requests->count, requests->items,
                    requests->count * sizeof *requests->items);
}

bool channel_receive_requests(struct channel *channel, request_list *requests)
{
    if (!receive_all(channel, &requests->count, sizeof requests->count))
        return false;
    VECTOR_RESERVE(requests, requests->count + 1);
    return receive_all(channel, requests->items, requests->count * sizeof *requests->items);
}

bool channel_send_reply(struct channel *channel, const struct capture_status *status,
                        const record_list *records)
{
    struct reply_header header = {*status, records->count};
    return send_all(channel, &header, sizeof header, records->items, records_size(records));
}

bool channel_receive_reply(struct channel *channel, struct capture_status *status,
                           record_list *records)
{
    struct reply_header header;
    records->count = 0;
    if (!receive_all(channel, &header, sizeof header))
        return false;
    VECTOR_RESERVE(records, header.words + 1);
    if (!receive_all(channel, records->items, header.words * sizeof *records->items))
        return false;
    *status = header.status;
    records->count = header.words;
    return true;
}
