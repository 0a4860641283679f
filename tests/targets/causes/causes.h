/* What the programs with a planted cause share. Each runs the scenario that its argument names. */
#pragma once

#include "tests/targets/target.h"

#include <string.h>

struct scenario {
    const char *name;
    void (*start)(void);
};

/* About so long, and in the caller's own frame. */
static inline __attribute__((always_inline)) void compute_us(long microseconds)
{
    burn(1000 * microseconds);
}

#define THREAD(name, body)                \
    static FRAME void *name(void *unused) \
    {                                     \
        for (;;) {                        \
            body;                         \
        }                                 \
        return unused;                    \
    }

static inline void start_threads(int count, void *(*function)(void *))
{
    for (intptr_t i = 0; i < count; i++)
        start_thread(function, (void *)i);
}

struct queue {
    pthread_mutex_t mutex;
    pthread_cond_t filled, drained;
    int length;
};
#define QUEUE                                                                            \
    {                                                                                    \
        PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, PTHREAD_COND_INITIALIZER, 0 \
    }
#define QUEUE_ROOM 4

static FRAME __attribute__((unused)) void queue_put(struct queue *queue)
{
    pthread_mutex_lock(&queue->mutex);
    while (queue->length == QUEUE_ROOM)
        pthread_cond_wait(&queue->drained, &queue->mutex);
    queue->length++;
    pthread_mutex_unlock(&queue->mutex);
    pthread_cond_signal(&queue->filled);
}

static FRAME __attribute__((unused)) void queue_take(struct queue *queue)
{
    pthread_mutex_lock(&queue->mutex);
    while (!queue->length)
        pthread_cond_wait(&queue->filled, &queue->mutex);
    queue->length--;
    pthread_mutex_unlock(&queue->mutex);
    pthread_cond_signal(&queue->drained);
}

/* Real programs have these two kinds of thread, which must never be blamed. */
static void *spare_worker(void *unused)
{
    static struct queue nothing = QUEUE;
    for (;;)
        queue_take(&nothing);
    return unused;
}

static void *heartbeat(void *unused)
{
    for (;;)
        usleep(100000);
    return unused;
}

static inline int run_scenario(const struct scenario *scenarios, const char *name)
{
    while (strcmp(scenarios->name, name) != 0)
        CHECK((++scenarios)->name);
    start_threads(3, spare_worker);
    pthread_t timer = start_thread(heartbeat, NULL);
    scenarios->start();
    say_ready();
    pthread_join(timer, NULL);
    return 0;
}
