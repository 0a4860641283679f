/*
 * What the processes of a launch tell one another. Each is the child of the one before:
 *
 *     launcher   the process that the caller started, which stands for the command (launcher.c)
 *     main       samples and reports, and may die without harm (cli/modes/launch.c)
 *     capture    the tracer (sampler/capture_process.h)
 *     relay      the command's parent (relay.c)
 *     command    (launch.c)
 *
 * The launcher has one socket to main and one to the relay.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

struct signal_info {
    int number, code;
    pid_t sender;
    uid_t user;
    uint64_t value;
};

enum packet_type {
    /* To the launcher, on the relay's socket. */
    PACKET_REFUSED,      /* from main: the command must not run; `value` is the exit status */
    PACKET_KEEPS_STDOUT, /* from main: an output goes there */
    PACKET_RELAY,        /* from the command: `value` is the pid of its parent */
    PACKET_STARTED,      /* from the command, before its execve: `value` is its pid */
    PACKET_STATUS,       /* `value` is the command's new wait status */
    PACKET_SIGNAL,       /* the relay got `signal` */
    PACKET_SYNCED,       /* all that happened before PACKET_SYNC has been told */
    /* To the relay. */
    PACKET_SYNC,
    PACKET_STOPPING, /* the launcher must be continued once the command is not stopped */
    PACKET_RUNNING,
    /* To main. */
    PACKET_FINISH, /* `value` is the signal that asks for it */
    PACKET_SUSPEND,
    PACKET_RESUME,
    PACKET_CLOSED, /* the command has let go of what was descriptor `value` */
};

struct packet {
    enum packet_type type;
    int value;
    struct signal_info signal;
};

enum receipt {
    RECEIPT_NONE,
    RECEIPT_PACKET,
    RECEIPT_END,
};

/* Neither end is inherited through execve. False with errno set. */
bool channel_create(int ends[2]);
/* Waits for room. False if the other end has gone. */
bool channel_send(int channel, const struct packet *packet);
/* Never waits. Safe in a signal handler. */
enum receipt channel_receive(int channel, struct packet *packet);

/* A signalfd for every signal, which the caller must have blocked; or -1. */
int signal_queue_open(void);
/* Never waits. */
bool signal_queue_read(int queue, struct signal_info *signal);
