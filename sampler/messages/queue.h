/*
 * Carries messages from the unwinder thread to the one that names stacks and feeds the
 * sink. The first must keep up with the target's mappings; the second may take seconds over DWARF.
 */
#pragma once

#include "base/sample.h"
#include "base/vector.h"
#include "sampler/unwind/image.h"

/* Where a lock lives, before that has a name. What it points to lasts for the run. */
struct lock_site {
    bool found;
    enum home_kind kind;
    const struct image *image; /* of HOME_STATIC */
    const char *path, *object; /* of HOME_SHARED and HOME_FILE */
};

/* The sender makes these and never looks into them again; their end message hands them over. */
struct live_process {
    struct process *process;
    const char *phase;
    bool shown; /* a shot has had one of its threads */
};

struct live_thread {
    struct thread thread;
    struct live_process *owner;
    struct sample sample;
    size_t index; /* among the threads of a shot, plus 1; 0 before its first sample */
    bool shown;
};

enum message_type {
    MESSAGE_BEGIN,
    MESSAGE_SAMPLE,
    MESSAGE_RENAME,
    MESSAGE_SHOT,      /* of every thread's latest sample */
    MESSAGE_RESOURCES, /* it owns a struct resources, without its process */
    MESSAGE_USAGE,
    MESSAGE_READING,
    MESSAGE_PHASE,
    MESSAGE_THREAD_END,
    MESSAGE_PROCESS_END,
    MESSAGE_WARNING,
    MESSAGE_END, /* of the run; the ends of threads and processes that follow only free them */
    MESSAGE_LAST,
};

struct message {
    enum message_type type;
    struct live_process *process;
    struct live_thread *thread;
    void *owned; /* locations or text, which the receiver frees */
    union {
        int64_t start_unix_ns;
        struct {
            struct sample sample; /* without its thread and stack */
            uint32_t depth;
            enum stack_end stack_end;
            struct lock_site lock_site;
        };
        struct shot shot;
        struct usage usage;     /* without its process and thread */
        struct reading reading; /* without its process */
        struct run_end end;
    };
};

typedef VECTOR(struct message) message_list;

struct message_queue *queue_create(void);
void queue_destroy(struct message_queue *queue);

/* For the sender. Nothing arrives before queue_flush, which waits while too much is unread. */
void queue_post(struct message_queue *queue, const struct message *message);
void queue_flush(struct message_queue *queue);
/* Posts a MESSAGE_WARNING, taking over `text`. */
void queue_warn(struct message_queue *queue, char *text);

/* For the receiver: waits for messages, and swaps them for the emptied list of the last call. */
void queue_receive(struct message_queue *queue, message_list *messages);
