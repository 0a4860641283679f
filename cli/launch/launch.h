/* Starts the command, with all that stackshot itself was started with. */
#pragma once

#include "base/error.h"
#include "cli/launch/descriptors.h"
#include "sampler/capture_process.h"

#include <signal.h>

/* What the launcher hands down to main. */
struct launch {
    char *const *command;
    sigset_t mask;             /* as inherited */
    struct sigaction on_child; /* likewise */
    int parent_death_signal;   /* likewise; or 0 */
    pid_t launcher;
    int control;    /* main's socket to the launcher */
    int channel;    /* the relay's */
    int barrier[2]; /* a pipe: the command starts once all have closed it, after its descriptors */
};

/* Blocks every signal, and notes how they stood. */
void launch_init(struct launch *launch, char *const command[]);

/* Replaces this process with the command. If that fails, errno goes to `report`, or to stderr. */
_Noreturn void launch_execute(const struct launch *launch, int report);

/*
 * In main: starts the capture process and under it the command, and returns once that has been
 * executed. Of what main inherited, only the descriptors in `kept` stay open. `*capture`
 * may be set even after an error.
 */
MUST_CHECK struct error *launch_start(const struct launch *launch, const descriptor_list *kept,
                                      struct capture_process **capture, pid_t *pid);
