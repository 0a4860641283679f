/* The second half of a shot: which worker interrupts each thread that needs it, and when. */
#pragma once

#include "sampler/schedule/shot_state.h"

/* For the thread whose sample is in the worker's draft. */
void stop_queue_add(struct shot_state *shot, struct worker *worker, struct sampled_thread *thread);

/* Once this worker has done reading. */
void stop_queue_serve(struct shot_state *shot, struct worker *worker, struct cpu_tenure tenure);
