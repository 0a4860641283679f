/* Runs Slurm's commands: never through a shell, and without the settings of a surrounding job. */
#pragma once

#include "base/vector.h"

#include <stdbool.h>
#include <sys/types.h>

/* It owns its words. A zeroed one is empty. */
struct command_line {
    VECTOR(char *) words;
};

PRINTF_LIKE(2, 3) void command_line_add(struct command_line *line, const char *format, ...);
void command_line_deinit(struct command_line *line);

struct command_pipe {
    int fd; /* -1 once it has closed */
    VECTOR(char) unread;
};

struct command {
    pid_t pid;
    int input; /* or -1 */
    struct command_pipe output, errors;
};

/* In a process group of its own, so that Ctrl-C is for stackshot alone. */
MUST_CHECK struct error *command_start(const char *const *words, struct command *command);
void command_close_input(struct command *command);
/* Sends SIGTERM, on which srun cancels its step. */
void command_cancel(struct command *command);
/* Waits for it, with SIGKILL after `until_ns`, and frees it. Returns whether it exited with 0. */
bool command_end(struct command *command, int64_t until_ns);

/* Reads what has come. */
void command_pipe_read(struct command_pipe *pipe);
/* The next whole line, for the caller to free; or NULL. */
char *command_pipe_line(struct command_pipe *pipe);

/* Runs it to its end. `*text` is what it printed; the error quotes it if it failed. */
MUST_CHECK struct error *command_ask(const char *const *words, char **text);
#define COMMAND_ASK(text, ...) command_ask((const char *const[]){__VA_ARGS__, NULL}, (text))
