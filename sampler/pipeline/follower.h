/* Follows processes and threads through their lives, and turns their captures into messages. */
#pragma once

#include "sampler/capture/capture.h"
#include "sampler/pipeline/relay.h"

struct follower *follower_create(struct image_cache *images, struct relay *relay,
                                 enum stop_mode stop);
/* Not before the sink has had its last sample, which points into the follower. */
void follower_destroy(struct follower *follower);
void follower_want_origins(struct follower *follower);

void follower_add_target(struct follower *follower, struct target *target);

/* Call before the captures that have been taken since the last call. */
void follower_begin_batch(struct follower *follower);
/* For a thread that was found running before the first shot. */
void follower_note_running(struct follower *follower, const struct task *task);

/* Returns whether another shot would give a better sample of this thread than this one did. */
bool follower_take_capture(struct follower *follower, const struct capture *capture);
/* The same for all of a haul's captures; then ends what ended in it. Posts no shot. */
bool follower_take_haul(struct follower *follower, const struct haul *haul);

/* Leaves out of the processes' accounting what they have used so far. */
void follower_restart_usage(struct follower *follower);
/* Posts the kernel's accounting: of threads that have run, or with `all` of every one. */
void follower_report_usage(struct follower *follower, bool all);

/* Posts the end of everything that is left. */
void follower_end_all(struct follower *follower);
