#include "cli/modes/modes.h"
#include "cli/options/help.h"
#include "cli/signals/signals.h"
#include "cli/terminal/message.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* Were one closed, a recording would get its number, and with it our messages. */
static void fill_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDONLY | O_CLOEXEC);
}

static _Noreturn void on_out_of_memory(void)
{
    fputs("stackshot: out of memory; raise its limit, or take fewer shots or targets\n", stderr);
    _exit(STATUS_FAILED);
}

static int flush_stdout(void)
{
    if (fflush(stdout) || ferror(stdout))
        return message_error(error_from_errno(errno, "cannot write the standard output"));
    return STATUS_DONE;
}

static int dispatch(const struct options *options)
{
    switch (options->mode) {
    case MODE_HELP:
        help_write(stdout);
        return flush_stdout();
    case MODE_VERSION:
        puts("stackshot " STACKSHOT_VERSION);
        return flush_stdout();
    case MODE_PRINT_RULES:
        fputs(builtin_rules, stdout);
        return flush_stdout();
    case MODE_ATTACH:
        return mode_attach(options);
    case MODE_LAUNCH:
        return mode_launch(options);
    case MODE_JOB:
        return mode_job(options);
    case MODE_STREAM:
        return mode_stream(options);
    case MODE_READ:
        return mode_read(options);
    case MODE_LAST_RUN:
        return mode_last_run(options);
    }
    return STATUS_FAILED;
}

int main(int argc, char *argv[])
{
    fill_standard_descriptors();
    memory_on_exhaustion(on_out_of_memory);
    signals_survive_write_errors();

    struct options options;
    struct error *error = options_init(&options, argc, argv);
    int status = error ? (int)message_error(error) : dispatch(&options);
    options_deinit(&options);
    if (status < 0)
        signals_die(-status);
    return status;
}
