/* The one table of options, from which the parser, help, man page and completions are made. */
#pragma once

#include "cli/options/values.h"

/* Options of the first two groups are refused when there is nothing to sample. */
enum option_group {
    GROUP_TARGETS,
    GROUP_SAMPLING,
    GROUP_REPORT,
    GROUP_FILTERS,
    GROUP_OUTPUT,
    GROUP_GENERAL,
    GROUP_COUNT,
};

/* What a shell should offer for the argument. */
enum completion {
    COMPLETE_NOTHING,
    COMPLETE_CHOICES,
    COMPLETE_PID,
    COMPLETE_PROCESS_NAME,
    COMPLETE_FILE,
    COMPLETE_DIRECTORY,
    COMPLETE_CATEGORY,
    COMPLETE_VIEW,
    COMPLETE_FORMAT,
};

struct option_spec {
    const char *name;
    const char *letters;  /* its short forms, or NULL */
    const char *argument; /* what the help calls it, or NULL for a flag */
    const char *help;
    enum option_group group;
    enum completion completion;
    const char *choices; /* of COMPLETE_CHOICES, with blanks between */
    value_parser *parse;
    size_t member;        /* its offset in struct options */
    const char *initial;  /* the default, as a user would type it, or NULL */
    const char *needs;    /* the name of an option that must be given with it, or NULL */
    const char *excludes; /* the name of one that must not, or NULL */
    const char *view;     /* to show when it is given without --show, or NULL */
    bool repeats;
};

extern const struct option_spec option_table[];
extern const size_t option_count;
extern const char *const option_group_titles[GROUP_COUNT];
