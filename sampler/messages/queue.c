#include "sampler/messages/queue.h"

#include <pthread.h>

#define UNREAD_LIMIT (16 << 20) /* bytes */

struct message_queue {
    message_list posted; /* the sender's */
    size_t posted_size;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    message_list unread;
    size_t unread_size;
};

struct message_queue *queue_create(void)
{
    struct message_queue *queue = NEW(struct message_queue);
    pthread_mutex_init(&queue->lock, NULL);
    pthread_cond_init(&queue->changed, NULL);
    return queue;
}

void queue_destroy(struct message_queue *queue)
{
    if (!queue)
        return;
    VECTOR_FOR_EACH (message, &queue->posted)
        free(message->owned);
    VECTOR_DEINIT(&queue->posted);
    VECTOR_DEINIT(&queue->unread);
    pthread_mutex_destroy(&queue->lock);
    pthread_cond_destroy(&queue->changed);
    free(queue);
}

void queue_post(struct message_queue *queue, const struct message *message)
{
    VECTOR_PUSH(&queue->posted, *message);
    queue->posted_size += sizeof *message;
    if (message->type == MESSAGE_SAMPLE)
        queue->posted_size += message->depth * sizeof(struct location);
}

void queue_warn(struct message_queue *queue, char *text)
{
    queue_post(queue, &(struct message){.type = MESSAGE_WARNING, .owned = text});
}

void queue_flush(struct message_queue *queue)
{
    if (!queue->posted.count)
        return;
    pthread_mutex_lock(&queue->lock);
    while (queue->unread_size > UNREAD_LIMIT)
        pthread_cond_wait(&queue->changed, &queue->lock);
    VECTOR_FOR_EACH (message, &queue->posted)
        VECTOR_PUSH(&queue->unread, *message);
    queue->unread_size += queue->posted_size;
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_signal(&queue->changed);
    queue->posted.count = queue->posted_size = 0;
}

void queue_receive(struct message_queue *queue, message_list *messages)
{
    messages->count = 0;
    pthread_mutex_lock(&queue->lock);
    while (!queue->unread.count)
        pthread_cond_wait(&queue->changed, &queue->lock);
    message_list emptied = *messages;
    *messages = queue->unread;
    queue->unread = emptied;
    queue->unread_size = 0;
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_signal(&queue->changed);
}
