#include "sampler/pipeline/relay.h"

#include <pthread.h>

#define UNREAD_LIMIT (16 << 20) /* bytes */

struct relay {
    message_list posted; /* the sender's */
    size_t posted_size;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    message_list unread;
    size_t unread_size;
};

struct relay *relay_create(void)
{
    struct relay *relay = NEW(struct relay);
    pthread_mutex_init(&relay->lock, NULL);
    pthread_cond_init(&relay->changed, NULL);
    return relay;
}

void relay_destroy(struct relay *relay)
{
    if (!relay)
        return;
    VECTOR_FOR_EACH (message, &relay->posted)
        free(message->owned);
    VECTOR_DEINIT(&relay->posted);
    VECTOR_DEINIT(&relay->unread);
    pthread_mutex_destroy(&relay->lock);
    pthread_cond_destroy(&relay->changed);
    free(relay);
}

void relay_post(struct relay *relay, const struct message *message)
{
    VECTOR_PUSH(&relay->posted, *message);
    relay->posted_size += sizeof *message;
    if (message->type == MESSAGE_SAMPLE)
        relay->posted_size += message->depth * sizeof(struct location);
}

void relay_warn(struct relay *relay, char *text)
{
    relay_post(relay, &(struct message){.type = MESSAGE_WARNING, .owned = text});
}

void relay_flush(struct relay *relay)
{
    if (!relay->posted.count)
        return;
    pthread_mutex_lock(&relay->lock);
    while (relay->unread_size > UNREAD_LIMIT)
        pthread_cond_wait(&relay->changed, &relay->lock);
    VECTOR_FOR_EACH (message, &relay->posted)
        VECTOR_PUSH(&relay->unread, *message);
    relay->unread_size += relay->posted_size;
    pthread_mutex_unlock(&relay->lock);
    pthread_cond_signal(&relay->changed);
    relay->posted.count = relay->posted_size = 0;
}

void relay_receive(struct relay *relay, message_list *messages)
{
    messages->count = 0;
    pthread_mutex_lock(&relay->lock);
    while (!relay->unread.count)
        pthread_cond_wait(&relay->changed, &relay->lock);
    message_list emptied = *messages;
    *messages = relay->unread;
    relay->unread = emptied;
    relay->unread_size = 0;
    pthread_mutex_unlock(&relay->lock);
    pthread_cond_signal(&relay->changed);
}
