#include "aggregate/recording/read_ahead.h"

#include "aggregate/recording/reader.h"
#include "aggregate/recording/recording.h"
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
#define LARGEST_TEXT (2 << 20) /* whose values can take 12 times as much */

struct slot {
    struct line_reader *lines; /* NULL if the file is left to the caller */
    struct value_parser *parser;
    const struct value *scanned; /* an array, by line */
};

struct read_ahead {
    const char *const *paths;
    size_t count, next;
    struct slot slots[SLOTS];
    sem_t empty, filled;
    atomic_bool stopping;
    pthread_t thread;
};

static void load(struct slot *slot, const char *path)
{
    struct stat status;
    if (!path || stat(path, &status) || !S_ISREG(status.st_mode) || status.st_size > LARGEST_FILE)
        return;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return;
    struct line_reader *lines = line_reader_create(NULL, 0, fd);
    const void *start;
    size_t size;
    const char *text;
    struct error *error = line_reader_peek(lines, RECORDING_START, &start, &size);
    if (!error && recording_recognise(start, size) &&
        line_reader_load(lines, LARGEST_TEXT, &text, &size)) {
        slot->lines = lines;
        slot->scanned = value_scan_lines(slot->parser, text, size);
    } else {
        line_reader_destroy(lines);
    }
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
        ahead->slots[i].parser = value_parser_create();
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
        line_reader_destroy(ahead->slots[i].lines);
        value_parser_destroy(ahead->slots[i].parser);
    }
    sem_destroy(&ahead->empty);
    sem_destroy(&ahead->filled);
    free(ahead);
}

struct error *read_ahead_next(struct read_ahead *ahead, struct sink *sink, bool *done)
{
    TEMP_FAILURE_RETRY(sem_wait(&ahead->filled));
    struct slot *slot = &ahead->slots[ahead->next % SLOTS];
    const char *path = ahead->paths[ahead->next++];
    *done = slot->lines;
    struct error *error = *done ? reader_read_loaded(slot->lines, slot->scanned, path, sink) : NULL;
    slot->lines = NULL;
    sem_post(&ahead->empty);
    return error;
}
