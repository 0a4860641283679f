/* Asks sock_diag for the other end of a unix socket, which no file in /proc shows. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* Its inode, or 0. In a network namespace other than ours, only root gets an answer. */
uint64_t unix_peer(pid_t pid, pid_t tid, uint64_t inode);
