/* All that -f and -o ask for, as one sink. An output that fails does not take the others with it.
 */
#pragma once

#include "cli/files/inputs.h"
#include "cli/options/options.h"

struct outputs;

/*
 * Checks the report's options, and that every output can be written and is no input. For a command
 * that must run all the same, an output that cannot be written is only named and given up.
 */
MUST_CHECK struct error *outputs_create(const struct options *options, const struct inputs *inputs,
                                        struct outputs **outputs);
/* Removes the files that were not finished. */
void outputs_destroy(struct outputs *outputs);

/* Fails only when no output is left. */
struct sink *outputs_sink(struct outputs *outputs);

/* Whether nothing is left that samples would be of use to. */
bool outputs_have_failed(const struct outputs *outputs);
bool outputs_use_stdout(const struct outputs *outputs);
/* Whatever the filters: a recording holds them all, and a page tells its part's share of them. */
bool outputs_need_every_run(const struct outputs *outputs);

/* NULL when nothing needs a report. */
struct report *outputs_report(const struct outputs *outputs);
/* The absolute path that a recording has at this moment, or NULL if no file holds one. */
const char *outputs_recording(const struct outputs *outputs);

/*
 * Writes the reports and completes the recordings; without a shot, only those that replace no file.
 * Prints each failure; false if there was one.
 */
bool outputs_finish(struct outputs *outputs);
