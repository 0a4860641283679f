/* The second half of a round: which lookout interrupts each thread that needs it, and when. */
#pragma once

#include "sampler/crew/round.h"

/* Takes over a capture from capture_keep, whose thread is to be interrupted. */
void warrants_issue(struct round *round, struct attendant *attendant, struct capture *capture);

/* Once this lookout has done looking. The threads on its CPU have stood still since `since_ns`. */
void warrants_carry_out(struct round *round, struct attendant *attendant, int64_t since_ns);
