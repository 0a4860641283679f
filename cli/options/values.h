/* Strict parsers for the values of options. Each names the type of the member that it fills. */
#pragma once

#include "base/vector.h"

#include <stdbool.h>
#include <sys/types.h>

struct word_list {
    VECTOR(const char *) words;
};

struct pid_list {
    VECTOR(pid_t) pids;
};

struct text_file {
    const char *path;
    char *text; /* allocated */
};

/* Returns NULL, or what it expected instead of `text`. */
typedef const char *value_parser(const char *text, void *member);

value_parser parse_flag;       /* bool */
value_parser parse_word;       /* const char * */
value_parser parse_words;      /* struct word_list: adds one */
value_parser parse_directory;  /* struct word_list: adds one that exists */
value_parser parse_comma_list; /* char *, allocated: adds to it after a comma */
value_parser parse_text_file;  /* struct text_file: reads it */
value_parser parse_pids;       /* struct pid_list: adds those that it lacks */
value_parser parse_count;      /* uint64_t, at least 1 */
value_parser parse_rate;       /* double, in Hz */
value_parser parse_duration;   /* int64_t, in nanoseconds */
value_parser parse_percent;    /* double, 0 to 1 */
value_parser parse_overhead;   /* double, above 0 and up to 1 */
value_parser parse_precision;  /* double, above 0 and below 0.5 */
value_parser parse_confidence; /* double, from 0.5 and below 1 */
value_parser parse_stop_mode;  /* enum stop_mode */
value_parser parse_grain;      /* enum grain */
value_parser parse_frames;     /* enum frame_choice */

/* Whether `text` is made like PID[,PID...]. */
bool looks_like_pids(const char *text);
