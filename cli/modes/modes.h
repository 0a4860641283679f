/* What each form of the command line does. Each prints its own errors, and returns an exit status.
 */
#pragma once

#include "cli/options/options.h"

int mode_attach(const struct options *options);
/* Returns minus the signal's number when one ended the command. */
int mode_launch(const struct options *options);
int mode_job(const struct options *options);
int mode_stream(const struct options *options);
int mode_read(const struct options *options);
int mode_last_run(const struct options *options);

/* The last resort when memory runs out: lets go of the targets, and outlives a launched command. */
_Noreturn void mode_out_of_memory(void);
