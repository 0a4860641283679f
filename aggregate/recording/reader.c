/* The reading half of recording.h: splits a file into runs, and says what is wrong with it. */
#include "aggregate/recording/reader.h"

#include "aggregate/recording/lines.h"
#include "aggregate/recording/recording.h"
#include "aggregate/recording/schema.h"
#include "base/text.h"

#include <inttypes.h>
#include <string.h>

#define PREVIEW 128 /* bytes of the header, within which it names its type and format */

struct reader {
    const char *label;
    struct sink *sink;
    struct sink relay; /* to `sink`, to tell its errors from the file's */
    bool sink_failed;
    bool header_only;
    struct line_reader *lines;
    struct value_parser *parser;
    replay_list *lasting;        /* or NULL */
    size_t text_size, most_text; /* the limit is only for those */
    uint64_t line_number;
    bool line_cut;
    struct replay *replay; /* of the current run */
};

static struct error *relay_event(struct sink *relay, const struct event *event)
{
    struct reader *reader = CONTAINER_OF(relay, struct reader, relay);
    struct error *error = reader->sink->accept(reader->sink, event);
    reader->sink_failed |= error != NULL;
    return error;
}

bool recording_recognise(const void *start, size_t size)
{
    char text[PREVIEW + 1];
    text[lines_preview(start, size, text, PREVIEW)] = '\0';
    *strchrnul(text, '\n') = '\0';
    return text[0] == '{' && strstr(text, "\"run\"") && strstr(text, "\"" FORMAT_NAME "\"");
}

static struct error *check_start(struct reader *reader)
{
    const void *start;
    size_t size;
    TRY(line_reader_peek(reader->lines, RECORDING_START, &start, &size));
    if (recording_recognise(start, size))
        return NULL;
    return error_create(ERROR_FORMAT, "%s; make one with -o FILE.stackshot",
                        size ? "not a stackshot recording" : "empty, so not a stackshot recording");
}

static struct error *warn(struct reader *reader, const char *problem)
{
    AUTO_FREE char *raw = xasprintf("%s %s", reader->label, problem);
    AUTO_FREE char *warning = text_clean(raw);
    return SINK_SEND(&reader->relay, EVENT_WARNING, warning, warning);
}

static struct error *end_run(struct reader *reader)
{
    struct error *error = reader->replay ? replay_end(reader->replay) : NULL;
    if (!reader->lasting)
        replay_destroy(reader->replay);
    reader->replay = NULL;
    return error;
}

static struct error *begin_run(struct reader *reader, const struct value *header)
{
    if (reader->replay && !replay_is_complete(reader->replay))
        TRY(warn(reader, "holds a run that is cut short: its last seconds are missing"));
    TRY(end_run(reader));
    TRY(replay_create(header, &reader->relay, reader->lasting != NULL, &reader->replay));
    if (reader->lasting)
        VECTOR_PUSH(reader->lasting, reader->replay);
    return SINK_SEND(&reader->relay, EVENT_RUN_BEGIN, run, replay_run(reader->replay));
}

/*
 * The frames of a deep recursion compress by up to 360 to 1, and take no lasting memory, so their
 * digits and commas count half toward LIMIT_EXPANSION.
 */
static void exempt_frames(struct reader *reader, const struct value *stack)
{
    const struct value *frames = value_member(stack, "frames");
    size_t size = 0;
    for (size_t i = 0; i < value_length(frames); i++) {
        size += 2;
        for (int64_t id = value_integer(value_item(frames, i)); id >= 10; id /= 10)
            size++;
    }
    line_reader_exempt(reader->lines, size / 2);
}

static struct error *read_record(struct reader *reader, const struct value *record)
{
    const char *type = value_text(value_member(record, "type"));
    if (!type)
        return error_create(ERROR_FORMAT, "the record has no \"type\"");
    if (strcmp(type, schemas[RECORD_RUN].name) == 0)
        return begin_run(reader, record);
    if (!reader->replay)
        return error_create(ERROR_FORMAT, "not a stackshot recording");
    if (strcmp(type, schemas[RECORD_STACK].name) == 0)
        exempt_frames(reader, record);
    return replay_record(reader->replay, type, record);
}

static struct error *read_line(struct reader *reader, const struct line *line)
{
    reader->text_size += line->size;
    if (reader->lasting && reader->text_size > reader->most_text)
        return error_create(ERROR_FORMAT, "too long to keep");
    const struct value *record;
    struct error *error = value_parse(reader->parser, line->text, line->size, &record);
    if (!error)
        return read_record(reader, record);
    if (line->finished)
        return error;
    error_destroy(error);
    reader->line_cut = true;
    return NULL;
}

static struct error *check_ending(struct reader *reader)
{
    bool damaged = line_reader_end(reader->lines) == LINES_DAMAGED;
    bool cut = line_reader_end(reader->lines) == LINES_CUT || reader->line_cut;
    if (!reader->replay)
        return error_create(ERROR_FORMAT,
                            "the recording is %s within its header, and holds nothing",
                            damaged ? "damaged" : "cut short");
    if (damaged)
        return warn(reader, "is damaged: only what comes before the damage was read");
    if (cut || !replay_is_complete(reader->replay))
        return warn(reader, "is cut short, or still being written: its last seconds are missing");
    return NULL;
}

static struct error *read_lines(struct reader *reader)
{
    TRY(check_start(reader));
    while (!reader->header_only || !reader->replay) {
        struct line line;
        reader->line_number++;
        TRY(line_reader_next(reader->lines, &line));
        if (!line.text)
            return check_ending(reader);
        TRY(read_line(reader, &line));
    }
    return NULL;
}

/* Puts the file's name, and the line if it is not the first, before an error's message. */
static struct error *locate(const struct reader *reader, struct error *error)
{
    struct error *located =
        reader->line_number > 1
            ? error_create(error->code, "%s, line %" PRIu64 ": %s", reader->label,
                           reader->line_number, error->message)
            : error_create(error->code, "%s: %s", reader->label, error->message);
    error_destroy(error);
    return located;
}

/* Takes over `reader.lines`. */
static struct error *read_file(struct reader reader)
{
    reader.relay.accept = relay_event;
    reader.parser = value_parser_create();
    struct error *error = read_lines(&reader);
    if (error && !reader.sink_failed)
        error = locate(&reader, error);
    error = error_first(error, end_run(&reader));
    line_reader_destroy(reader.lines);
    value_parser_destroy(reader.parser);
    return error;
}

struct error *recording_read_after(const void *start, size_t size, int fd, const char *label,
                                   struct sink *sink)
{
    return read_file((struct reader){
        .label = label, .sink = sink, .lines = line_reader_create(start, size, fd)});
}

struct error *recording_read(int fd, const char *label, struct sink *sink)
{
    return recording_read_after(NULL, 0, fd, label, sink);
}

struct error *reader_read_lasting(int fd, const char *label, size_t most_text, struct sink *sink,
                                  replay_list *replays)
{
    return read_file((struct reader){.label = label,
                                     .sink = sink,
                                     .lines = line_reader_create(NULL, 0, fd),
                                     .lasting = replays,
                                     .most_text = most_text});
}

struct header_sink {
    struct sink sink;
    struct run *run;
};

static struct error *copy_header(struct sink *sink, const struct event *event)
{
    if (event->type != EVENT_RUN_BEGIN)
        return NULL;
    struct run *run = xmemdup(event->run, sizeof *run);
    SCHEMA_FOR_EACH (field, &schemas[RECORD_RUN]) {
        if (field->type == FIELD_TEXT)
            MEMBER_AT(char *, run, field->offset) = xstrdup(MEMBER_AT(char *, run, field->offset));
    }
    CONTAINER_OF(sink, struct header_sink, sink)->run = run;
    return NULL;
}

struct error *recording_header_read(int fd, const char *label, struct run **run)
{
    struct header_sink header = {.sink.accept = copy_header};
    TRY(read_file((struct reader){.label = label,
                                  .sink = &header.sink,
                                  .header_only = true,
                                  .lines = line_reader_create(NULL, 0, fd)}));
    *run = header.run;
    return NULL;
}

void recording_header_destroy(struct run *run)
{
    SCHEMA_FOR_EACH (field, &schemas[RECORD_RUN]) {
        if (run && field->type == FIELD_TEXT)
            free(MEMBER_AT(char *, run, field->offset));
    }
    free(run);
}
