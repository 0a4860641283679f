#include "aggregate/recording/pick.h"
#include "cli/files/last_run.h"
#include "cli/modes/finish.h"
#include "cli/modes/modes.h"
#include "cli/options/help.h"
#include "cli/terminal/message.h"

/* The time before which no output needs any run, or 0. */
static int64_t first_time_needed(const struct options *options, const struct outputs *outputs)
{
    const struct report_options *asked = &options->report;
    struct window window;
    error_destroy(window_init(&window, asked->filters[FILTER_FROM], asked->filters[FILTER_TO]));
    bool dated =
        window.from.form == MOMENT_DATE && (!window.to.form || window.to.form == MOMENT_DATE);
    return dated && !asked->baseline && !outputs_need_every_run(outputs) ? window.from.ns : 0;
}

static struct error *read_files(const struct options *options, struct inputs *inputs,
                                struct outputs **outputs)
{
    VECTOR_FOR_EACH (path, &options->inputs.words)
        TRY(inputs_add(inputs, *path));
    TRY(outputs_create(options, inputs, outputs));
    inputs->since_ns = first_time_needed(options, *outputs);
    if (!options->job)
        return inputs_read(inputs, &options->sampler, outputs_sink(*outputs));
    struct pick pick;
    pick_init(&pick, options->job, outputs_sink(*outputs));
    struct error *error = inputs_read(inputs, &options->sampler, &pick.sink);
    error = error ? error : pick_check(&pick);
    pick_deinit(&pick);
    return error;
}

static struct error *read_last_run(const struct options *options, const struct last_run *last,
                                   struct inputs *inputs, struct outputs **outputs)
{
    TRY(inputs_add(inputs, last->path));
    TRY(outputs_create(options, inputs, outputs));
    AUTO_FREE char *description = NULL;
    TRY(last_run_read(last, outputs_sink(*outputs), &description));
    if (!options->quiet)
        message("last run: %s", description);
    return NULL;
}

/* `last` is NULL to read the files that were named. */
static enum status report_on(const struct options *options, const struct last_run *last)
{
    struct inputs inputs = {0};
    struct outputs *outputs = NULL;
    struct error *error = last ? read_last_run(options, last, &inputs, &outputs)
                               : read_files(options, &inputs, &outputs);
    enum status status = error ? message_error(error) : finish_run(options, outputs);
    outputs_destroy(outputs);
    inputs_deinit(&inputs);
    return status;
}

int mode_read(const struct options *options)
{
    return report_on(options, NULL);
}

int mode_last_run(const struct options *options)
{
    struct last_run last;
    enum status status = message_error(last_run_init(&last));
    if (status == STATUS_USAGE)
        help_write_usage(stderr);
    else if (!status)
        status = report_on(options, &last);
    last_run_deinit(&last);
    return status;
}
