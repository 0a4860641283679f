/*
 * A probe adds one kind of fact to samples: locks, descriptors, phases. It is one file in this
 * folder that fills in `struct probe`, with a line in the list in probes.c, and its state is
 * private.
 *
 * Its first half runs in the capture process while the target stands still, and should only copy.
 * Its second half runs on the unwinder thread, up to 100 ms later. The halves share no memory:
 * attachments and records go down, and requests go back up. Any hook may be NULL.
 */
#pragma once

#include "sampler/messages/queue.h"
#include "sampler/messages/records.h"
#include "sampler/messages/request.h"

enum probe_id {
    PROBE_DESCRIPTORS,
    PROBE_CALLERS,
    PROBE_PHASES,
    PROBE_LOCKS,
    PROBE_PYTHON, /* after the locks, since it knows better what the GIL is */
    PROBE_COUNT,
};

/* Where one probe's records about one process go. */
struct probe_output {
    record_list *records;
    struct record header;
};

/* What the second halves of a run share. */
struct probe_run {
    request_list *requests;
    struct message_queue *queue;
    struct unwinder *unwinder;
    bool origins;   /* of descriptors are wanted */
    unsigned batch; /* counts from 1 the replies of the capture process */
};

/* One program in one process: after an execve, each probe starts afresh. */
struct probed_program {
    struct probe_run *run;
    uint32_t id; /* by which requests name its process */
    pid_t pid;
    struct space *space;
    struct live_process *live;      /* for messages */
    const struct process *identity; /* all but its `slot` may be read */
    struct target_reader target;
};

/* Its memory, through a live thread: a pointer that lasts to the end of the enclosing block. */
#define PROGRAM_TARGET(program, tid) \
    ((const struct target_reader[]){target_through(&(program)->target, (tid))})

struct probed_sample {
    const struct raw_sample *raw;
    const struct walk *walk; /* NULL if it has no stack */
    struct message *message; /* whose `sample` has its state and its call */
};

struct probe {
    /* The first half. `state` is one process's, of this size, and zeroed at first. */
    size_t capture_state_size;
    void (*capture_deinit)(void *state);
    /* For each thread whose stack has been copied, on any number of workers at once. */
    void (*copy)(const void *state, const struct target_reader *target, struct raw_sample *draft);
    /* Once in each shot. */
    void (*read_process)(void *state, const struct target_reader *target,
                         const struct probe_output *output);
    /* These three between shots. */
    void (*note_sample)(void *state, const struct raw_sample *raw);
    void (*note_exit)(void *state, pid_t tid);
    void (*take_request)(void *state, const void *data);

    /* The second half. `shared` is the run's, and lasts until the sink has had its last sample. */
    void *(*run_create)(struct probe_run *run);
    void (*run_destroy)(void *shared);
    /* Returns the `state` of the hooks below. `program` outlives it; `tid` is a live thread. */
    void *(*program_create)(void *shared, const struct probed_program *program, pid_t tid);
    void (*program_destroy)(void *state);
    /* For a thread that was running before the first shot, which may be the only one. */
    void (*prepare)(void *state, pid_t tid);
    /* For each sample, once it has been resolved and unwound. */
    void (*describe)(void *state, const struct probed_sample *sample);
    void (*take_record)(void *state, const void *data, size_t size);
    void (*end_thread)(void *state, pid_t tid);
    /* Before the last shot of each batch is passed on. */
    void (*end_batch)(void *state);
};

extern const struct probe descriptors_probe, callers_probe, phases_probe, locks_probe, python_probe;

static inline void probe_output_add(const struct probe_output *output, const void *data,
                                    size_t size)
{
    records_add(output->records, output->header, data, size);
}

/* For the first half's take_request. It has PROBE_REQUEST_SIZE bytes at most. */
void probe_request(const struct probed_program *program, enum probe_id id, const void *data,
                   size_t size);
/* Has the next shot read a thread though it has not run. */
void probe_request_read(const struct probed_program *program, pid_t tid);
