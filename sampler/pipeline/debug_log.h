/* STACKSHOT_LOG=debug: a line for each sample and each shot, with what was decided and why. */
#pragma once

#include "sampler/messages/records.h"
#include "sampler/resolve/resolve.h"

#include <stdio.h>

/* Both do nothing if `log` is NULL. `walk` is NULL for a sample without a stack. */
void debug_log_sample(FILE *log, const struct raw_sample *raw, const struct resolution *resolution,
                      const struct walk *walk);
void debug_log_shot(FILE *log, const struct shot_record *record);
