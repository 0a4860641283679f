/*
 * What stackshot does on a signal. It sets handlers only, never SIG_IGN or a mask, and leaves
 * alone what is ignored already: execve resets handlers, so a launched command starts with the
 * dispositions that it would have had.
 */
#pragma once

#include "cli/signals/forwarder.h"
#include "sampler/sampler.h"

/* Makes a closed pipe and the limit on file size errors of write(), not deaths. */
void signals_survive_write_errors(void);

/*
 * From now on SIGINT, SIGTERM and SIGHUP finish the sampling, and the stop signals suspend it.
 * With a `forwarder`, the signals that are meant for a launched command go there.
 */
void signals_catch(const struct forwarder *forwarder);
/* The forwarder is about to go. */
void signals_forget_forwarder(void);

/* The sampler to act on, or NULL. It is finished at once if such a signal has come already. */
void signals_watch(struct sampler *sampler);
/* Suspends that sampler for good. Safe in a signal handler. */
void signals_abandon_sampler(void);
/* The signal that asked to finish, or 0. */
int signals_interruption(void);

/* Ends stackshot as the signal would, without a core file. */
_Noreturn void signals_die(int number);
