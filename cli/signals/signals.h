/* What the process that samples does on a signal. The launcher's part is in cli/launch/. */
#pragma once

#include "sampler/sampler.h"

/*
 * Makes a closed pipe and the limit on file size errors of write(), not deaths. It sets handlers,
 * which execve resets, so that a launched command has the dispositions that it would have had.
 */
void signals_survive_write_errors(void);

/* From now on SIGINT, SIGTERM and SIGHUP finish the sampling, and the stop signals suspend it. */
void signals_catch(void);
/*
 * In its place, once a launched command has started. Signals are the command's, and are ignored,
 * but SIGINT and SIGTERM also finish the sampling. The launcher says on `socket` when to suspend.
 */
void signals_follow_launcher(int socket);
/* Whether sampling was finished so as to let go of the stdout that the command had closed. */
bool signals_stdout_closed(void);

/* The sampler to act on, or NULL. It is finished at once if such a signal has come already. */
void signals_watch(struct sampler *sampler);
/* The signal that asked to finish, or 0. */
int signals_interruption(void);

/* Ends stackshot as the signal would, without a core file. */
_Noreturn void signals_die(int number);
