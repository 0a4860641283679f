/*
 * Carries messages from the thread that walks stacks to the one that names them and feeds the
 * sink. The first must keep up with the target's mappings; the second may take seconds over DWARF.
 */
#pragma once

#include "base/sample.h"
#include "base/vector.h"
#include "sampler/locks/tracker.h"
#include "sampler/pipeline/stand_ins.h"
#include "sampler/unwind/image.h"

/* The walker makes these and never looks into them again; their end message hands them over. */
struct live_process {
    struct process *process;
    const char *phase;
    bool shown; /* a shot has had one of its threads */
};

struct live_thread {
    struct thread thread;
    struct live_process *owner;
    struct sample sample;
    struct stand_ins stand_ins;
    size_t index; /* among the threads of a shot, plus 1; 0 before its first sample */
    bool shown;
};

enum message_type {
    MESSAGE_BEGIN,
    MESSAGE_SAMPLE,
    MESSAGE_RENAME,
    MESSAGE_SHOT, /* of every thread's latest sample */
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

struct relay *relay_create(void);
void relay_destroy(struct relay *relay);

/* For the sender. Nothing arrives before relay_flush, which waits while too much is unread. */
void relay_post(struct relay *relay, const struct message *message);
void relay_flush(struct relay *relay);
/* Posts a MESSAGE_WARNING, taking over `text`. */
void relay_warn(struct relay *relay, char *text);

/* For the receiver: waits for messages, and swaps them for the emptied list of the last call. */
void relay_receive(struct relay *relay, message_list *messages);
