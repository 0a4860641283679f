/* generate_job DIR NODES SHOTS: one recording for each node of a made-up job, 128 ranks a node. */
#include "aggregate/recording/recording.h"
#include "base/memory.h"
#include "tests/unit/support/generated_run.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#define RANKS_PER_NODE 128

static struct error *write_node(const char *directory, const struct run_plan *plan)
{
    AUTO_FREE char *path = xasprintf("%s/node%u.stackshot", directory, (unsigned)plan->seed);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return error_from_errno(errno, "cannot create %s", path);
    struct recording_writer *writer = recording_writer_create(fd, path);
    struct error *error = run_generate(plan, recording_writer_sink(writer));
    recording_writer_destroy(writer);
    return error;
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        fputs("usage: generate_job DIR NODES SHOTS\n", stderr);
        return 2;
    }
    unsigned nodes = strtoul(argv[2], NULL, 10);
    /* As under Open MPI: a main thread that is elsewhere at each shot, and two parked helpers. */
    struct run_plan plan = {.processes = RANKS_PER_NODE,
                            .threads = 3,
                            .shots = strtoul(argv[3], NULL, 10),
                            .job_ranks = nodes * RANKS_PER_NODE,
                            .stacks = 1000};
    for (; plan.seed < nodes; plan.seed++) {
        struct error *error = write_node(argv[1], &plan);
        if (error) {
            fprintf(stderr, "generate_job: %s\n", error->message);
            error_destroy(error);
            return 1;
        }
    }
    return 0;
}
