/* The words for a world's progress. The caller frees each text. */
#pragma once

#include "aggregate/ranks/hang.h"

/* As JSON spells them: "was-hung", "waiting in MPI". */
const char *progress_state_name(enum progress_state state);
const char *stall_state_name(const struct stall *stall);

char *progress_text(const struct progress *progress, const struct world *world);
/* What would tell whether it hangs now, or NULL if that is known. */
char *progress_next(const struct progress *progress, const struct world *world);
