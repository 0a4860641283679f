#include "cli/terminal/progress.h"

#include "base/clock.h"
#include "cli/terminal/terminal.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <unistd.h>

#define BAR_WIDTH 20
#define ERASE_LINE "\r\033[K"

static double share_done(const struct progress *progress, uint64_t shots, int64_t elapsed_ns)
{
    double by_shots = progress->shot_limit ? (double)shots / progress->shot_limit : 0;
    double by_time = progress->time_limit_ns ? (double)elapsed_ns / progress->time_limit_ns : 0;
    return fmin(1, fmax(by_shots, by_time));
}

void progress_update(struct progress *progress, uint64_t shots, int64_t elapsed_ns)
{
    if (elapsed_ns < progress->next_draw_ns)
        return;
    progress->next_draw_ns = elapsed_ns + 100 * MILLISECOND;
    progress->shown = terminal_can_redraw(STDERR_FILENO);
    if (!progress->shown)
        return;

    char bar[BAR_WIDTH + sizeof "  "] = "";
    if (progress->shot_limit || progress->time_limit_ns) {
        int filled = (int)lround(BAR_WIDTH * share_done(progress, shots, elapsed_ns));
        for (int i = 0; i < BAR_WIDTH + 2; i++)
            bar[i] = i < filled ? '#' : i < BAR_WIDTH ? '.' : ' ';
    }
    char line[128];
    snprintf(line, sizeof line, "%s%" PRIu64 " shots in %.1f s; Ctrl-C reports now", bar, shots,
             (double)elapsed_ns / SECOND);
    /* A line that wrapped could not be erased. */
    fprintf(stderr, ERASE_LINE "%.*s", (int)terminal_columns(STDERR_FILENO) - 1, line);
}

void progress_clear(struct progress *progress)
{
    if (progress->shown)
        fputs(ERASE_LINE, stderr);
    progress->shown = false;
}
