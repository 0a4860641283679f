/* The main process's side of one run of the capture process. */
#pragma once

#include "sampler/capture_process.h"
#include "sampler/messages/channel.h"

struct capture_client {
    struct channel *channel;
    struct capture_process *owned; /* unless the caller has one of its own */
    bool in_run;

    request_list requests;        /* for the next exchange */
    struct capture_status status; /* these two are from the last */
    record_list records;
    struct error *failure; /* the first, for the caller to take */
};

/* `process` may be NULL, to have one started. Deinit also after an error. */
MUST_CHECK struct error *capture_client_init(struct capture_client *client,
                                             struct capture_process *process,
                                             const struct run_request *run);
void capture_client_deinit(struct capture_client *client);

/* Sends the requests and then `last`. If the capture process has died, the status is idle. */
void capture_client_exchange(struct capture_client *client, struct request last);
/* Has it let go of all that it holds for this run. */
void capture_client_end_run(struct capture_client *client);

/* These two are safe in a signal handler. */
void capture_client_finish(struct capture_client *client);
void capture_client_set_suspended(struct capture_client *client, bool suspended);
