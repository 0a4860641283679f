/*
 * What a shot costs the target, for --max-overhead.
 *
 * While a CPU is idle, the target loses only the time for which its threads are paused. Once none
 * is, it loses its part of all that stackshot does, and of what each preemption costs it
 * afterwards.
 */
#pragma once

#include "sampler/messages/records.h"

/*
 * As a time for which the whole target would have stood still. `main_ns` is the CPU time that the
 * main process has lately taken for each shot, and `cpus` are those that stackshot may use.
 */
int64_t overhead_of_shot(const struct shot_record *shot, int64_t main_ns, unsigned cpus);
