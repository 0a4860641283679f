/* The command line, parsed and checked. To add an option, add a member here and a row in table.c.
 */
#pragma once

#include "aggregate/report/report.h"
#include "cli/options/values.h"
#include "sampler/sampler.h"

enum mode {
    MODE_HELP,
    MODE_VERSION,
    MODE_PRINT_RULES,
    MODE_ATTACH,
    MODE_LAUNCH,
    MODE_JOB,
    MODE_STREAM,
    MODE_READ,
    MODE_LAST_RUN,
};

/* Strings point into argv. */
struct options {
    enum mode mode;
    struct sampler_options sampler;
    struct report_options report;
    char *const *command;
    struct word_list inputs, outputs, source_dirs;
    const char *format;
    const char *job; /* to sample on all its nodes, or on this one, or to pick from recordings */
    bool local, stream;
    int64_t every_ns, keep_ns, wait_ns; /* 0 if not given */
    double fail_above;                  /* 0 to 1, or negative for none */
    bool fail_on_hang, live, count_locks;
    int64_t window_ns;
    bool quiet, help, version, print_rules;

    /* What `sampler` and `report` point to. */
    struct pid_list pids;
    struct word_list debuginfo_dirs;
    char *views, *threads, *ranks, *categories, *phases;
    struct text_file rules;
};

/* Call options_deinit even after an error. */
MUST_CHECK struct error *options_init(struct options *options, int argc, char *const argv[]);
void options_deinit(struct options *options);
