#include "cli/files/outputs.h"

#include "aggregate/recording/recording.h"
#include "base/text.h"
#include "cli/files/destination.h"
#include "cli/files/history.h"
#include "cli/files/own_job.h"
#include "cli/files/paths.h"
#include "cli/files/prune.h"
#include "cli/terminal/message.h"
#include "cli/terminal/terminal.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

struct output {
    const char *path;            /* NULL for stdout */
    const struct format *format; /* NULL for a recording */
    struct destination destination;
    struct recording_writer *writer;
    char *kept; /* where a recording that failed was left */
    bool failed;
};

struct outputs {
    struct sink sink;
    const struct options *options;
    VECTOR(struct output) all;
    struct report *report;
    struct report *history; /* of its own making, or NULL */
    struct inputs baseline;
    bool has_shots;
};

static void add(struct outputs *outputs, const char *path, const struct format *format)
{
    VECTOR_PUSH(&outputs->all,
                (struct output){.path = path, .format = format, .destination.fd = -1});
}

/* Where the suffix tells nothing, `chosen` applies if -f was given, or if it is no plain file. */
static struct error *plan_path(struct outputs *outputs, const char *path,
                               const struct format *chosen)
{
    const struct format *format = NULL;
    if (strcmp(path, "-") == 0) {
        add(outputs, NULL, chosen);
        return NULL;
    }
    if (!path_means_directory(path) && !text_ends_with(path, RECORDING_SUFFIX)) {
        struct error *error = format_by_path(path, &format);
        struct stat status;
        bool stream = (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) ||
                      path_is_open_as(path, STDOUT_FILENO) || path_is_open_as(path, STDERR_FILENO);
        if (error && !stream && !outputs->options->format)
            return error;
        if (error)
            format = chosen;
        error_destroy(error);
    }
    add(outputs, path, format);
    return NULL;
}

/* Decides what goes where. Stdout gets what was asked for and no file takes. */
static struct error *plan(struct outputs *outputs)
{
    const struct options *options = outputs->options;
    const struct format *chosen = NULL;
    if (!options->format || strcasecmp(options->format, "recording") != 0)
        TRY(format_by_name(options->format ? options->format : "text", &chosen));
    VECTOR_FOR_EACH (path, &options->outputs.words)
        TRY(plan_path(outputs, *path, chosen));

    bool has_chosen = false, has_report = false;
    VECTOR_FOR_EACH (output, &outputs->all) {
        has_chosen |= output->format == chosen;
        has_report |= output->format != NULL;
    }
    bool wanted = options->format || options->report.fraction || !outputs->all.count ||
                  ((options->report.views || options->report.baseline) && !has_report);
    if (wanted && !has_chosen)
        add(outputs, NULL, chosen);
    if (options->report.views && !chosen && !has_report)
        return error_create(ERROR_USAGE, "--show does not apply to a recording, which holds all "
                                         "views; give it when you read the recording");

    for (enum filter_kind kind = 0; kind < FILTER_COUNT && !has_report; kind++)
        if (options->report.filters[kind] &&
            outputs->all.items[outputs->all.count - 1].format == NULL)
            return error_create(ERROR_USAGE,
                                "--%s does not apply to a recording, which holds every "
                                "sample; give it when you read the recording",
                                filter_name(kind));
    return NULL;
}

static struct error *check_source(const struct outputs *outputs)
{
    VECTOR_FOR_EACH (output, &outputs->all)
        if (output->format && !strcmp(output->format->name, "html"))
            return NULL;
    return outputs->options->source_dirs.words.count
               ? error_create(ERROR_USAGE,
                              "--source applies only to the HTML report; add -o report.html")
               : NULL;
}

/* --every keeps one for all of its snapshots. */
static struct error *create_history(struct outputs *outputs)
{
    const struct options *options = outputs->options;
    bool directory = false, gauges = false;
    VECTOR_FOR_EACH (output, &outputs->all) {
        directory |= output->path && path_means_directory(output->path);
        gauges |= output->format && !strcmp(output->format->name, "prometheus");
    }
    bool attaches = options->mode == MODE_ATTACH || options->mode == MODE_JOB;
    if (!attaches || options->every_ns || !directory || !(gauges || options->fail_on_hang))
        return NULL;
    return history_create(options, &outputs->history);
}

static struct error *create_report(struct outputs *outputs)
{
    struct report_options asked = outputs->options->report;
    TRY(create_history(outputs));
    asked.history = outputs->history ? outputs->history : asked.history;
    AUTO_FREE const struct format **formats = xcalloc(outputs->all.count, sizeof *formats);
    size_t count = 0;
    VECTOR_FOR_EACH (output, &outputs->all)
        if (output->format)
            formats[count++] = output->format;
    if (!count && !asked.fraction && asked.precision == 0 && !outputs->options->fail_on_hang)
        return NULL;
    return report_create(&asked, formats, count, &outputs->report);
}

/* Before any sampling, so that a mistake costs no run, and before an output can join its directory.
 */
static struct error *read_baseline(struct outputs *outputs)
{
    const char *path = outputs->options->report.baseline;
    if (!path)
        return NULL;
    bool shown = false;
    VECTOR_FOR_EACH (output, &outputs->all)
        shown |= output->format && output->format->shows_views;
    if (!shown)
        return error_create(ERROR_USAGE, "--diff needs an output in text, json, csv or html");
    const struct period *period = &outputs->options->report.baseline_period;
    if (period->from || period->to)
        return NULL;
    TRY(inputs_add(&outputs->baseline, path));
    return inputs_read(&outputs->baseline, &outputs->options->sampler,
                       report_sink(report_baseline(outputs->report)));
}

static bool collide(const struct destination *one, const struct destination *other)
{
    if (one->final || other->final)
        return one->final && other->final && strcmp(one->final, other->final) == 0;
    struct stat first, second;
    return fstat(one->fd, &first) == 0 && fstat(other->fd, &second) == 0 &&
           same_file(&first, &second) && S_ISREG(first.st_mode);
}

static struct error *check(const struct outputs *outputs, const struct output *output,
                           const struct inputs *inputs)
{
    const struct destination *place = &output->destination;
    struct stat status;
    bool exists = (place->final ? stat(place->final, &status) : fstat(place->fd, &status)) == 0;
    if (exists && S_ISREG(status.st_mode) &&
        (inputs_include(inputs, &status) || inputs_include(&outputs->baseline, &status) ||
         inputs_of_options_include(outputs->options, &status)))
        return error_create(ERROR_USAGE, "%s is an input too; write to another file", place->label);
    for (const struct output *earlier = outputs->all.items; earlier < output; earlier++)
        if (!earlier->failed && collide(&earlier->destination, place))
            return error_create(ERROR_USAGE, "two outputs go to %s; keep one", place->label);
    if ((!output->format || output->format->binary) && isatty(place->fd))
        return error_create(ERROR_USAGE,
                            "%s is a terminal, and this format is binary; redirect it, or use -o",
                            place->label);
    return NULL;
}

static struct error *prepare(struct outputs *outputs, struct output *output,
                             const struct inputs *inputs)
{
    struct destination *place = &output->destination;
    if (!output->path)
        TRY(destination_init_stdout(place));
    else if (path_means_directory(output->path))
        TRY(destination_init_unique(place, output->path));
    else
        TRY(destination_init(place, output->path));
    TRY(check(outputs, output, inputs));
    if (!output->format) {
        TRY(destination_open(place, true));
        output->writer = recording_writer_create(place->fd, place->label);
    }
    return NULL;
}

static void fail(struct output *output, struct error *error)
{
    output->failed = true;
    message_error(error);
    if (output->writer && recording_writer_size(output->writer))
        output->kept = destination_keep_partial(&output->destination);
    if (output->kept)
        message("what was recorded until then can be read from %s", output->kept);
}

/* Said at the start, since nothing can be said after kill -9. */
static void tell_of_partial(const struct outputs *outputs, const struct destination *place)
{
    if (!outputs->options->quiet && destination_is_taken(place) && !own_job()->has_peers)
        message("%s is kept until this recording is finished, in %s", place->label, place->partial);
}

static struct error *accept_event(struct sink *sink, const struct event *event)
{
    struct outputs *outputs = CONTAINER_OF(sink, struct outputs, sink);
    bool alive = outputs->report;
    outputs->has_shots |= event_is_measurement(event);
    VECTOR_FOR_EACH (output, &outputs->all) {
        if (!output->writer || output->failed)
            continue;
        if (event->type == EVENT_RUN_BEGIN && !recording_writer_size(output->writer))
            tell_of_partial(outputs, &output->destination);
        struct sink *writer = recording_writer_sink(output->writer);
        struct error *error = writer->accept(writer, event);
        if (error)
            fail(output, error);
        alive |= !output->failed;
    }
    if (!alive)
        return error_create(ERROR_FAILED, "stopped, since no output is left");
    struct sink *history = outputs->history ? report_sink(outputs->history) : NULL;
    if (history)
        TRY(history->accept(history, event));
    struct sink *report = outputs->report ? report_sink(outputs->report) : NULL;
    return report ? report->accept(report, event) : NULL;
}

/*
 * A job that has waited in a queue is worth more than its profile, and a full disk is no slip of
 * the user's. Any other command is better refused at once.
 */
static bool may_do_without(const struct options *options, const struct output *output,
                           const struct error *error)
{
    int failure = output->destination.failure;
    return options->command && error->code != ERROR_USAGE &&
           (failure == ENOSPC || failure == EDQUOT || failure == EIO || failure == ESTALE ||
            own_job()->in_job);
}

static struct error *init(struct outputs *outputs, const struct inputs *inputs)
{
    TRY(plan(outputs));
    TRY(check_source(outputs));
    TRY(prune_check(outputs->options));
    TRY(create_report(outputs));
    TRY(read_baseline(outputs));
    VECTOR_FOR_EACH (output, &outputs->all) {
        struct error *error = prepare(outputs, output, inputs);
        if (error && !may_do_without(outputs->options, output, error))
            return error;
        if (error)
            fail(output, error);
    }
    return NULL;
}

struct error *outputs_create(const struct options *options, const struct inputs *inputs,
                             struct outputs **outputs)
{
    *outputs = NEW(struct outputs);
    **outputs = (struct outputs){.sink.accept = accept_event, .options = options};
    struct error *error = init(*outputs, inputs);
    if (error) {
        outputs_destroy(*outputs);
        *outputs = NULL;
    }
    return error;
}

void outputs_destroy(struct outputs *outputs)
{
    if (!outputs)
        return;
    VECTOR_FOR_EACH (output, &outputs->all) {
        recording_writer_destroy(output->writer);
        destination_deinit(&output->destination);
        free(output->kept);
    }
    VECTOR_DEINIT(&outputs->all);
    report_destroy(outputs->report);
    report_destroy(outputs->history);
    inputs_deinit(&outputs->baseline);
    free(outputs);
}

struct sink *outputs_sink(struct outputs *outputs)
{
    return &outputs->sink;
}

bool outputs_have_failed(const struct outputs *outputs)
{
    VECTOR_FOR_EACH (output, &outputs->all)
        if (!output->failed)
            return false;
    return !outputs->options->report.fraction && !outputs->options->fail_on_hang;
}

bool outputs_need_every_run(const struct outputs *outputs)
{
    VECTOR_FOR_EACH (output, &outputs->all)
        if (!output->format || output->format->ranged)
            return true;
    return false;
}

bool outputs_use_stdout(const struct outputs *outputs)
{
    VECTOR_FOR_EACH (output, &outputs->all)
        if (!output->path || path_descriptor(output->path) == STDOUT_FILENO)
            return true;
    return false;
}

struct report *outputs_report(const struct outputs *outputs)
{
    return outputs->report;
}

const char *outputs_recording(const struct outputs *outputs)
{
    const char *kept = NULL;
    VECTOR_FOR_EACH (output, &outputs->all) {
        if (output->writer && output->destination.final && !output->failed)
            return destination_path(&output->destination);
        kept = kept ? kept : output->kept;
    }
    return kept;
}

/* A stream's state: stdio forgets why a write failed. */
struct stream {
    int fd, failure;
};

static ssize_t stream_write(void *cookie, const char *bytes, size_t size)
{
    struct stream *stream = cookie;
    for (size_t done = 0; done < size && !stream->failure;) {
        ssize_t written = write(stream->fd, bytes + done, size - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno == EAGAIN) /* a launched command can make a shared stdout non-blocking */
            poll(&(struct pollfd){.fd = stream->fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            stream->failure = errno;
    }
    return stream->failure ? 0 : (ssize_t)size;
}

static struct error *write_report(const struct outputs *outputs, struct output *output)
{
    struct report *report = outputs->report;
    struct destination *place = &output->destination;
    TRY(report_check(report, output->format));
    TRY(destination_open(place, false));
    struct stream stream = {.fd = place->fd};
    FILE *out = fopencookie(&stream, "w", (cookie_io_functions_t){.write = stream_write});
    if (!out)
        memory_exhausted();
    struct format_style style = {.colour = terminal_has_colour(place->fd),
                                 .columns = terminal_columns(place->fd),
                                 .source_dirs = outputs->options->source_dirs.words.items,
                                 .source_dir_count = outputs->options->source_dirs.words.count};
    report_write(report, output->format, &style, out);
    fclose(out);
    /* A reader such as head has seen all that it wanted. */
    if (stream.failure == EPIPE && !output->path) {
        output->failed = true;
        return NULL;
    }
    return stream.failure ? destination_error(place, stream.failure) : NULL;
}

static void finish(const struct outputs *outputs, struct output *output)
{
    struct destination *place = &output->destination;
    if (!outputs->has_shots && destination_is_taken(place)) {
        destination_discard(place);
        message("no shot was taken, so %s is left as it was", place->label);
        return;
    }
    enum publication publication;
    struct error *error = output->format ? write_report(outputs, output) : NULL;
    if (error || (error = destination_commit(place, !output->format, &publication))) {
        fail(output, error);
        return;
    }
    if (publication == PUBLISHED_ASIDE) {
        message("another process has written %s meanwhile, so this one is in %s; runs can share "
                "-o FILE" RECORDING_SUFFIX " or -o DIR/",
                place->label, place->final);
        return;
    }
    if (publication == PUBLISHED_APPENDED && !own_job()->has_peers)
        message("another run has recorded to %s meanwhile, which now holds both", place->label);
    /* For a person only: under cron or mpirun, stderr is no terminal. */
    if (!place->final || publication == PUBLISHED_ASIDE_AGAIN || outputs->options->quiet ||
        !isatty(STDERR_FILENO))
        return;
    if (output->format)
        message("wrote %s", place->label);
    else
        message("recorded; for the report, run: stackshot %s", place->label);
}

/* A deadlock must be seen even if the report goes to a file, or has no place for it. */
static void print_unseen_alarms(const struct outputs *outputs)
{
    bool seen = !outputs->report;
    VECTOR_FOR_EACH (output, &outputs->all)
        seen |= output->format && !output->failed && !output->destination.final &&
                report_writes_warnings(outputs->report, output->format);
    if (seen)
        return;
    VECTOR_FOR_EACH (finding, report_findings(outputs->report)) {
        bool answers = finding->leads && outputs->options->fail_on_hang && !outputs->options->quiet;
        AUTO_FREE char *lines = finding->alarm || answers ? xstrdup(finding->text) : NULL;
        for (char *rest = lines; rest;)
            message("%s", strsep(&rest, "\n"));
    }
}

/* A warning bears on the numbers, so -q does not hide it. */
static void print_unwritten_warnings(const struct outputs *outputs)
{
    bool unwritten = false;
    VECTOR_FOR_EACH (output, &outputs->all)
        unwritten |= output->format && !output->failed &&
                     !report_writes_warnings(outputs->report, output->format);
    size_t count = 0;
    const char *const *warnings = unwritten ? report_warnings(outputs->report, &count) : NULL;
    for (size_t i = 0; i < count; i++)
        message("warning: %s", warnings[i]);
}

bool outputs_finish(struct outputs *outputs)
{
    /* Files first: a reader that has stalled must not keep them unfinished. */
    bool all_written = true;
    for (int files = 1; files >= 0; files--) {
        VECTOR_FOR_EACH (output, &outputs->all) {
            if (!output->failed && (output->destination.final != NULL) == files)
                finish(outputs, output);
            all_written &= !output->failed;
        }
    }
    print_unseen_alarms(outputs);
    print_unwritten_warnings(outputs);
    return all_written;
}
