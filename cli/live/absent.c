/* Stands in for live.c in a build without ncurses. */
#include "cli/live/live.h"

struct error *live_create(const struct options *options, struct live **live)
{
    (void)options, (void)live;
    return error_create(ERROR_USAGE, "this stackshot was built without --live; install "
                                     "libncurses-dev or ncurses-devel, and build it again");
}

void live_destroy(struct live *live)
{
    (void)live;
}

struct error *live_run(struct live *live, struct sampler *sampler, struct sink *sink)
{
    (void)live;
    return sampler_run(sampler, sink);
}
