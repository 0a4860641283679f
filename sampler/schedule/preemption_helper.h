/*
 * Gets a worker its CPU at once where it has no priority to ask for.
 *
 * Since Linux 6.6 a waking thread is sure to preempt the running one only if that has had more than
 * its share, which a thread alone on its CPU never has. The helper is a thread that does nothing
 * but wake there a nanosecond before the worker. It never preempts, but makes it a contest of two.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* A zeroed one does nothing. */
struct preemption_helper {
    bool exists;
    int timer;
    pthread_t thread;
    atomic_bool exiting;
};

/* On the worker's thread, whose CPU it shares. Without the means for one, it stays as it was. */
void preemption_helper_init(struct preemption_helper *helper);
void preemption_helper_deinit(struct preemption_helper *helper);

/* On the worker's thread too, before it sleeps until `due_ns`. */
void preemption_helper_precede(const struct preemption_helper *helper, int64_t due_ns);
