/*
 * The link between the main and the capture process. They take turns on a socket: a list of
 * requests, then a status and records. What a signal handler must say goes by shared memory.
 */
#pragma once

#include "sampler/messages/futex_event.h"
#include "sampler/messages/records.h"
#include "sampler/messages/request.h"

struct shared_control {
    struct futex_event news; /* ends a REQUEST_WAIT */
    atomic_bool suspended;   /* take no shot for now */
    atomic_bool finishing;   /* take no more shots in this run */
};

struct channel {
    int socket;
    struct shared_control *control;
    /* Unless NULL, called each time the socket's own timeout passes. */
    void (*on_timeout)(struct channel *channel);
};

/* Each returns false once the other process has gone. Receiving replaces the list. */
bool channel_send_requests(struct channel *channel, const request_list *requests);
bool channel_receive_requests(struct channel *channel, request_list *requests);
bool channel_send_reply(struct channel *channel, const struct capture_status *status,
                        const record_list *records);
bool channel_receive_reply(struct channel *channel, struct capture_status *status,
                           record_list *records);
