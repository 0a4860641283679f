/* Reads the stacks that debuggers and their kin print. See docs/dumps.md. */
#pragma once

#include "base/sink.h"

#define DUMP_TOOLS "gdb, pstack, eu-stack, quickstack, lldb, coredumpctl, py-spy or jstack"
#define NO_DUMP                                                           \
    "not a stackshot recording, a core file, nor a dump from " DUMP_TOOLS \
    "; make one with -o FILE.stackshot"

/*
 * Sends the sink one run, in which each dump is a shot. The file is `start` followed by what `fd`
 * gives, which is -1 if that is all. ERROR_FORMAT: it holds no dump, or is past a limit. A run that
 * was begun is ended even then.
 */
MUST_CHECK struct error *dump_read_after(const void *start, size_t size, int fd, const char *label,
                                         struct sink *sink);

/* Reads a recording or dumps, whichever `fd` holds. */
MUST_CHECK struct error *dump_or_recording_read(int fd, const char *label, struct sink *sink);
