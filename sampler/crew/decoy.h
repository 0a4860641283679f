/*
 * Gets a lookout its CPU at once where it has no priority to ask for.
 *
 * Since Linux 6.6 a waking thread is sure to preempt the running one only if that has had more than
 * its share, which a thread alone on its CPU never has. The decoy is a thread that does nothing but
 * wake there a nanosecond before the lookout. It never preempts, but makes it a contest of two.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* A zeroed one does nothing. */
struct decoy {
    bool exists;
    int timer;
    pthread_t thread;
    atomic_bool dismissed;
};

/* On the lookout's thread, whose CPU it shares. Without the means for one, it stays as it was. */
void decoy_init(struct decoy *decoy);
void decoy_deinit(struct decoy *decoy);

/* On the lookout's thread too, before it sleeps until `due_ns`. */
void decoy_precede(const struct decoy *decoy, int64_t due_ns);
