/* Reads one frame or one thread's heading, as gdb, eu-stack and tools in their manner print it. */
#pragma once

#include "base/sample.h"
#include "base/vector.h"

#include <stdbool.h>
#include <stdint.h>

/* A string is NULL if the dump does not give it. */
struct printed_frame {
    uint32_t number, line;
    uint64_t address;
    bool has_address;
    bool by_gdb;
    bool marks_inline;     /* the tool itself says which frames are */
    bool in_native_method; /* of Java's */
    bool whole;            /* no more of its name or arguments can follow */
    char *function, *arguments, *module, *file;
    unsigned flags;  /* enum frame_flag */
    uint64_t offset; /* in the module, or 0 */
    enum language language;
};

typedef VECTOR(struct printed_frame) printed_frames;

/* Whether the line begins with # and a number. */
bool frame_begins(const char *line);
/* False if it is no frame, or too little of one. Call printed_frame_deinit either way. */
bool printed_frame_init(struct printed_frame *frame, const char *text);
void printed_frame_deinit(struct printed_frame *frame);
/* Whether `line` is more of `text`, a frame that was wrapped. */
bool frame_goes_on(const char *text, const char *line);
/* Sets its file and line, if all of `text` is FILE:LINE or FILE:LINE:COLUMN. */
bool printed_frame_set_source(struct printed_frame *frame, const char *text);
/* Takes the FILE:LINE:COLUMN that eu-stack prints beneath a frame, if that is what the line is. */
void printed_frame_add_source(struct printed_frame *frame, const char *line);
/* The text from an argument's value on, as it was on entry if gdb knows that; or NULL. */
const char *printed_frame_argument(const struct printed_frame *frame, const char *name);

/* Numbers are 0 if unknown. */
struct heading {
    bool selected; /* gdb only says that it has switched to the thread */
    int32_t inferior, number, tid;
    char *name;
};

/* Whether the line may be the start of one. */
bool heading_begins(const char *line);
/* The caller frees the name. */
bool heading_parse(const char *text, struct heading *heading);

/* Steps over `prefix`, or over a decimal number below 2^31, if that is what comes next. */
bool scan_text(const char **at, const char *prefix);
bool scan_number(const char **at, int32_t *number);
