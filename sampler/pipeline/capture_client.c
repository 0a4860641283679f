#include "sampler/pipeline/capture_client.h"

struct error *capture_client_init(struct capture_client *client, struct capture_process *process,
                                  const struct run_request *run)
{
    *client = (struct capture_client){0};
    if (!process)
        TRY(capture_process_create(NULL, NULL, &client->owned));
    client->channel = capture_process_channel(process ? process : client->owned);
    client->channel->control->finishing = client->channel->control->suspended = false;
    client->in_run = true;
    capture_client_exchange(client, (struct request){REQUEST_BEGIN_RUN, .run = *run});
    struct error *failure = client->failure;
    client->failure = NULL;
    return failure;
}

void capture_client_deinit(struct capture_client *client)
{
    capture_client_end_run(client);
    capture_process_destroy(client->owned);
    error_destroy(client->failure);
    VECTOR_DEINIT(&client->requests);
    VECTOR_DEINIT(&client->records);
}

void capture_client_exchange(struct capture_client *client, struct request last)
{
    struct capture_status *status = &client->status;
    VECTOR_PUSH(&client->requests, last);
    client->records.count = 0;
    if (!channel_send_requests(client->channel, &client->requests) ||
        !channel_receive_reply(client->channel, status, &client->records))
        *status = (struct capture_status){
            .idle = true,
            .failure = "sampling ended early: stackshot's capture process (shot-capture) was "
                       "killed or ran out of memory"};
    client->requests.count = 0;
    if (status->failure[0] && !client->failure)
        client->failure = error_create(ERROR_FAILED, "%s", status->failure);
}

void capture_client_end_run(struct capture_client *client)
{
    if (!client->in_run)
        return;
    client->in_run = false;
    client->requests.count = 0;
    capture_client_exchange(client, (struct request){.type = REQUEST_END_RUN});
}

void capture_client_finish(struct capture_client *client)
{
    client->channel->control->finishing = true;
    futex_event_signal(&client->channel->control->news);
}

void capture_client_set_suspended(struct capture_client *client, bool suspended)
{
    client->channel->control->suspended = suspended;
}
