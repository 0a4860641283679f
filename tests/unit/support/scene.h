/* Made-up runs for testing the report: stacks written as text, fed shot by shot. */
#pragma once

#include "aggregate/report/report.h"
#include "base/clock.h"

#include <jansson.h>

#define SCENE_THREADS 16
#define SCENE_PERIOD (20 * MILLISECOND)

/* One process, "app" (100), whose threads 100, 101... are all named "worker". */
struct scene {
    struct report *report;
    struct run run;
    struct process process;
    struct thread threads[SCENE_THREADS];
    int64_t time_ns, weight_ns;
    bool late;
    struct table strings, modules, stacks;
    VECTOR(struct frame *) frames;
    char *text;
    json_t *json;
};

/* Makes a report for text, JSON, folded and CSV, and begins a run. Confidence defaults to 95%. */
struct scene *scene_create(struct report_options options);
void scene_destroy(struct scene *scene);

/*
 * Frames are leaf first, joined by " < ". Each is [MODULE|]FUNCTION[@LINE][=CALLEE], in module
 * "app" and, given a line, in /src/app.c. "??" is nameless. A leading "~" marks a pause loop, and
 * a leading "+" an inline frame. A last frame of "..." cuts the stack.
 */
const struct stack *scene_stack(struct scene *scene, const char *frames);

/* Sample N is of thread N. */
void scene_shot(struct scene *scene, const struct sample *samples, size_t count);
#define SCENE_SHOT(scene, ...)                          \
    scene_shot((scene), (struct sample[]){__VA_ARGS__}, \
               sizeof((struct sample[]){__VA_ARGS__}) / sizeof(struct sample))
void scene_send(struct scene *scene, struct event event);
void scene_end_run(struct scene *scene);
/* Ends the current run first, if there is one. */
void scene_begin_run(struct scene *scene, const char *id);

/* These end the run. The result lasts until the next call. */
const char *scene_write(struct scene *scene, const char *format, struct format_style style);
const char *scene_text(struct scene *scene);
json_t *scene_json(struct scene *scene);

/* Follows a path such as "stacks.0.frames", and fails the test if there is nothing there. */
json_t *json_at(json_t *value, const char *path);
/* Fails unless the JSON report has a string there. */
const char *scene_text_at(struct scene *scene, const char *path);
void assert_contains(const char *text, const char *part);
