#include "cli/slurm/command.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/signals/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define READ_SIZE 16384
#define LONGEST_UNREAD (16 << 20)
#define ANSWER_TIME (60 * SECOND)

void command_line_add(struct command_line *line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    VECTOR_PUSH(&line->words, xvasprintf(format, arguments));
    va_end(arguments);
    VECTOR_RESERVE(&line->words, line->words.count + 1); /* for the NULL at the end */
}

void command_line_deinit(struct command_line *line)
{
    VECTOR_FOR_EACH (word, &line->words)
        free(*word);
    VECTOR_DEINIT(&line->words);
}

/* srun and squeue read options from these, and inside a job they describe that job. */
static bool is_slurm_option(const char *variable)
{
    if (text_starts_with(variable, "SLURM_CONF") || text_starts_with(variable, "SLURM_JWT="))
        return false;
    return text_starts_with(variable, "SLURM_") || text_starts_with(variable, "SLURMD_") ||
           text_starts_with(variable, "SRUN_") || text_starts_with(variable, "SQUEUE_");
}

static int spawn(const char *const *words, const int ends[3], pid_t *pid)
{
    VECTOR(char *) environment = {0};
    for (char **variable = environ; *variable; variable++)
        if (!is_slurm_option(*variable))
            VECTOR_PUSH(&environment, *variable);
    VECTOR_PUSH(&environment, NULL);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int fd = 0; fd < 3; fd++)
        posix_spawn_file_actions_adddup2(&actions, ends[fd], fd);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    /* With SIGCHLD ignored, the kernel would throw its status away. */
    signal(SIGCHLD, SIG_DFL);
    int failure =
        posix_spawnp(pid, words[0], &actions, &attributes, (char *const *)words, environment.items);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    VECTOR_DEINIT(&environment);
    return failure;
}

struct error *command_start(const char *const *words, struct command *command)
{
    int input[2] = {-1, -1}, output[2] = {-1, -1}, errors[2] = {-1, -1};
    bool piped = !pipe2(input, O_CLOEXEC) && !pipe2(output, O_CLOEXEC) && !pipe2(errors, O_CLOEXEC);
    *command = (struct command){.input = input[1], .output.fd = output[0], .errors.fd = errors[0]};
    const int theirs[] = {input[0], output[1], errors[1]};
    int failure = piped ? spawn(words, theirs, &command->pid) : errno;
    for (size_t i = 0; i < ARRAY_LENGTH(theirs); i++)
        cleanup_close(&theirs[i]);
    if (!failure)
        return NULL;
    command->pid = 0;
    command_end(command, 0);
    if (failure == ENOENT)
        return error_create(ERROR_FAILED,
                            "--job needs Slurm's %s, which is not in PATH; run it on a login "
                            "node, or load the slurm module",
                            words[0]);
    return error_from_errno(failure, "cannot run %s", words[0]);
}

static void close_once(int *fd)
{
    cleanup_close(fd);
    *fd = -1;
}

void command_close_input(struct command *command)
{
    close_once(&command->input);
}

void command_cancel(struct command *command)
{
    if (command->pid > 0)
        kill(command->pid, SIGTERM);
}

static bool reap(pid_t pid, int64_t until_ns)
{
    int status = -1;
    while (waitpid(pid, &status, WNOHANG) == 0) {
        if (clock_now() >= until_ns) {
            kill(pid, SIGKILL);
            TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
            return false;
        }
        poll(NULL, 0, 2);
    }
    return status == 0;
}

bool command_end(struct command *command, int64_t until_ns)
{
    command_close_input(command);
    bool succeeded = command->pid > 0 && reap(command->pid, until_ns);
    command->pid = 0;
    close_once(&command->output.fd);
    close_once(&command->errors.fd);
    VECTOR_DEINIT(&command->output.unread);
    VECTOR_DEINIT(&command->errors.unread);
    return succeeded;
}

void command_pipe_read(struct command_pipe *pipe)
{
    if (pipe->unread.count > LONGEST_UNREAD)
        pipe->unread.count = 0;
    VECTOR_RESERVE(&pipe->unread, pipe->unread.count + READ_SIZE);
    ssize_t size = read(pipe->fd, pipe->unread.items + pipe->unread.count, READ_SIZE);
    if (size > 0)
        pipe->unread.count += (size_t)size;
    else if (size == 0 || errno != EINTR)
        close_once(&pipe->fd);
}

char *command_pipe_line(struct command_pipe *pipe)
{
    char *start = pipe->unread.items;
    const char *end = pipe->unread.count ? memchr(start, '\n', pipe->unread.count) : NULL;
    if (!end)
        return NULL;
    char *line = xstrndup(start, (size_t)(end - start));
    pipe->unread.count -= (size_t)(end + 1 - start);
    memmove(start, end + 1, pipe->unread.count);
    return line;
}

static bool read_to_end(struct command *command, int64_t until_ns)
{
    while (command->output.fd >= 0 || command->errors.fd >= 0) {
        if (clock_now() >= until_ns || signals_interruption())
            return false;
        struct pollfd fds[] = {{command->output.fd, POLLIN, 0}, {command->errors.fd, POLLIN, 0}};
        poll(fds, ARRAY_LENGTH(fds), 250);
        if (fds[0].revents)
            command_pipe_read(&command->output);
        if (fds[1].revents)
            command_pipe_read(&command->errors);
    }
    return true;
}

struct error *command_ask(const char *const *words, char **text)
{
    struct command command;
    TRY(command_start(words, &command));
    command_close_input(&command);
    int64_t until_ns = clock_now() + ANSWER_TIME;
    bool answered = read_to_end(&command, until_ns);
    VECTOR_PUSH(&command.output.unread, '\0');
    *text = xstrdup(command.output.unread.items);
    AUTO_FREE char *error_line = command_pipe_line(&command.errors);
    if (command_end(&command, answered ? until_ns : 0))
        return NULL;
    if (!answered)
        return error_create(ERROR_FAILED, "%s gave no answer; see `scontrol ping`", words[0]);
    return error_create(ERROR_FAILED, "%s failed: %s", words[0],
                        error_line ? error_line : "it did not say why");
}
