#include "aggregate/recording/read_ahead.h"

#include "aggregate/recording/event_buffer.h"
#include "aggregate/recording/reader.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

#define SLOTS 4
#define LARGEST_FILE (1 << 20)
#define LARGEST_TEXT (4 << 20)
#define LARGEST_EVENTS (16 << 20)

struct slot {
    struct event_buffer *events;
    replay_list replays;
    bool loaded; /* or else the file is left to the caller */
};

struct read_ahead {
    const char *const *paths;
    size_t count, next;
    struct slot slots[SLOTS];
    sem_t empty, filled;
    atomic_bool stopping;
    pthread_t thread;
};

static void clear(struct slot *slot)
{
    event_buffer_clear(slot->events);
    VECTOR_FOR_EACH (replay, &slot->replays)
        replay_destroy(*replay);
    VECTOR_DEINIT(&slot->replays);
    slot->loaded = false;
}

/* The caller meets any error again, and then gets the events that come before it. */
static void load(struct slot *slot, const char *path)
{
    struct stat status;
    clear(slot);
    if (!path || stat(path, &status) || !S_ISREG(status.st_mode) || status.st_size > LARGEST_FILE)
        return;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return;
    struct error *error = reader_read_lasting(fd, path, LARGEST_TEXT,
                                              event_buffer_sink(slot->events), &slot->replays);
    slot->loaded = !error;
    error_destroy(error);
}

static void *work(void *argument)
{
    struct read_ahead *ahead = argument;
    for (size_t i = 0; i < ahead->count; i++) {
        TEMP_FAILURE_RETRY(sem_wait(&ahead->empty));
        if (ahead->stopping)
            break;
        load(&ahead->slots[i % SLOTS], ahead->paths[i]);
        sem_post(&ahead->filled);
    }
    return NULL;
}

struct read_ahead *read_ahead_create(const char *const *paths, size_t count)
{
    struct read_ahead *ahead = NEW(struct read_ahead);
    ahead->paths = paths;
    ahead->count = count;
    sem_init(&ahead->empty, 0, 0);
    sem_init(&ahead->filled, 0, 0);
    if (pthread_create(&ahead->thread, NULL, work, ahead)) {
        free(ahead);
        return NULL;
    }
    for (size_t i = 0; i < SLOTS; i++) {
        ahead->slots[i].events = event_buffer_create(LARGEST_EVENTS);
        sem_post(&ahead->empty);
    }
    return ahead;
}

void read_ahead_destroy(struct read_ahead *ahead)
{
    if (!ahead)
        return;
    ahead->stopping = true;
    sem_post(&ahead->empty);
    pthread_join(ahead->thread, NULL);
    for (size_t i = 0; i < SLOTS; i++) {
        clear(&ahead->slots[i]);
        event_buffer_destroy(ahead->slots[i].events);
    }
    sem_destroy(&ahead->empty);
    sem_destroy(&ahead->filled);
    free(ahead);
}

struct error *read_ahead_next(struct read_ahead *ahead, struct sink *sink, bool *done)
{
    TEMP_FAILURE_RETRY(sem_wait(&ahead->filled));
    struct slot *slot = &ahead->slots[ahead->next++ % SLOTS];
    *done = slot->loaded;
    struct error *error = *done ? event_buffer_send(slot->events, sink) : NULL;
    sem_post(&ahead->empty);
    return error;
}
