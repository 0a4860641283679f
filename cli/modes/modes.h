/* What each form of the command line does. Each prints its own errors, and returns an exit status.
 */
#pragma once

#include "cli/options/options.h"

int mode_attach(const struct options *options);
/* Returns in two processes; in the caller's, minus the signal's number if one ended the command. */
int mode_launch(const struct options *options);
int mode_job(const struct options *options);
int mode_stream(const struct options *options);
int mode_read(const struct options *options);
int mode_last_run(const struct options *options);
