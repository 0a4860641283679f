/* Whether a process may be sampled and, where not, why and what to do about it. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Tries first and explains afterwards, since no list of rules knows every security module. */
MUST_CHECK struct error *access_check(pid_t pid);

/* What is known about a refusal, apart from how it was found out. */
struct refusal {
    pid_t pid;
    uid_t our_user, its_user;
    bool dumpable;
    bool may_trace_any; /* we have CAP_SYS_PTRACE */
    bool filtered;      /* we run under a seccomp filter */
    long yama_scope;    /* -1 without Yama */
};

MUST_CHECK struct error *access_explain(const struct refusal *refusal);

/* Warnings that the caller frees. The first is NULL if the cause has passed already. */
char *access_explain_no_seize(pid_t pid, pid_t tid);
char *access_explain_no_perf(int failure);
