/* What a repair must know of a target's descriptor. Nothing here asks a file server. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum file_kind {
    FILE_OTHER, /* a regular one, for instance, or none */
    FILE_DIRECTORY,
    FILE_PIPE,
    FILE_SOCKET,
    FILE_TERMINAL,
    FILE_ENDLESS, /* /dev/zero, /dev/urandom and their like, which only a signal makes stop short */
};

struct target_file {
    pid_t pid, tid;
    int fd;
    enum file_kind kind;
    uint64_t inode;
};

struct target_file target_file_find(pid_t pid, pid_t tid, int fd);
/* Whether the number still means that file. */
bool target_file_is_current(const struct target_file *file);
bool target_file_is_blocking(const struct target_file *file);

enum stream_protocol {
    STREAM_NONE, /* it keeps messages apart, or is unknown */
    STREAM_TCP,
    STREAM_UNIX,
};

enum stream_protocol target_file_protocol(const struct target_file *socket);

/* Those of a socket or a terminal. They can be had from Linux 5.6 on. */
struct file_options {
    bool known;
    int64_t send_timeout_ns, receive_timeout_ns; /* 0 for none */
    uint64_t least_read;                         /* SO_RCVLOWAT or VMIN */
};

struct file_options target_file_options(const struct target_file *file);
bool target_file_has_input(const struct target_file *file);
/* What poll says of it now, or 0 if that cannot be had. */
int target_file_poll(const struct target_file *file, short events);
