/* The writing half of recording.h: decides which records a run's events need. */
#include "aggregate/recording/encode.h"
#include "aggregate/recording/members.h"
#include "aggregate/recording/recording.h"
#include "base/clock.h"
#include "base/limits.h"
#include "base/table.h"

#include <errno.h>
#include <string.h>

#define MEMBER_TIME (2 * SECOND) /* of the run: the most that a crash loses */
#define MEMBER_TEXT (1 << 20)    /* which a reader must hold until it has seen the checksum */
#define COMPRESS_STEP 8192       /* small, so that no one shot pays for much compression */
#define SAMPLES_TEXT (64 << 10)  /* of samples in one record */
/* What a reader holds of the definitions that last. The rest is for its threads and stacks. */
#define LASTING_BYTES (LIMIT_DEFINITION_BYTES / 4 * 3)

struct thread_history {
    bool sampled;
    uint32_t renames;
    struct sample last; /* its stack may be gone, and is only compared */
    uint64_t stack_serial;
};

/* What the reader will know of the current run. */
struct written_run {
    struct id_map ids[DEFINITION_TYPES];
    VECTOR(uint64_t) stack_serials;        /* by the producer's id */
    VECTOR(struct thread_history) threads; /* by our id */
    VECTOR(uint32_t) thread_ids;           /* the previous shot's threads, unless one has ended */
    int64_t time_ns, member_time_ns;
    size_t lasting_bytes;
    struct table texts; /* the addresses of those that are in that sum */
};

struct recording_writer {
    struct sink sink;
    char *label;
    struct member_writer *members;
    struct json_writer json;    /* records that are not yet compressed */
    struct json_writer samples; /* the changed ones of the shot being written */
    struct written_run run;
    int failure; /* an errno value */
    const struct schema *past_limit;
};

static void written_run_deinit(struct written_run *run)
{
    for (size_t type = 0; type < DEFINITION_TYPES; type++) {
        VECTOR_DEINIT(&run->ids[type].by_source);
        VECTOR_DEINIT(&run->ids[type].unused);
    }
    VECTOR_DEINIT(&run->stack_serials);
    table_deinit(&run->texts);
    VECTOR_DEINIT(&run->threads);
    VECTOR_DEINIT(&run->thread_ids);
    *run = (struct written_run){0};
}

static void compress_text(struct recording_writer *writer)
{
    if (!writer->failure && !writer->past_limit)
        member_add(writer->members, writer->json.text.items, writer->json.text.count);
    json_truncate(&writer->json, 0);
}

static void finish_member(struct recording_writer *writer)
{
    compress_text(writer);
    if (!writer->failure)
        writer->failure = member_finish(writer->members);
    writer->run.member_time_ns = writer->run.time_ns;
}

static void begin_record(struct recording_writer *writer, enum record_type type)
{
    json_begin(&writer->json, NULL, '{');
    json_put_text(&writer->json, "type", schemas[type].name);
}

static void add_fields(struct recording_writer *writer, enum record_type type, const void *object)
{
    encode_fields(&writer->json, &schemas[type], object, NULL, writer->run.ids);
}

static void end_record(struct recording_writer *writer)
{
    json_end(&writer->json, '}');
    json_end_line(&writer->json);
    if (writer->json.text.count < COMPRESS_STEP)
        return;
    compress_text(writer);
    if (member_text_size(writer->members) >= MEMBER_TEXT)
        finish_member(writer);
}

static uint32_t define(struct recording_writer *writer, enum record_type type, const void *object);
static uint32_t define_thread(struct recording_writer *writer, const struct thread *thread);

static void define_references(struct recording_writer *writer, const struct schema *schema,
                              const void *object)
{
    SCHEMA_FOR_EACH (field, schema) {
        if (field->type == FIELD_REFERENCE) {
            const void *target = MEMBER_AT(const void *, object, field->offset);
            if (target && field->target == RECORD_THREAD)
                define_thread(writer, target);
            else if (target)
                define(writer, field->target, target);
        } else if (field->type == FIELD_REFERENCES) {
            const void *const *targets = MEMBER_AT(const void *const *, object, field->offset);
            for (uint32_t i = 0; i < MEMBER_AT(uint32_t, object, field->count_offset); i++)
                define(writer, field->target, targets[i]);
        }
    }
}

static void write_record(struct recording_writer *writer, enum record_type type, const void *object)
{
    define_references(writer, &schemas[type], object);
    begin_record(writer, type);
    add_fields(writer, type, object);
    end_record(writer);
}

/* Counts a string once, as a reader does, by its address: it is the same for the whole run. */
static void add_lasting_bytes(struct written_run *run, const struct schema *schema,
                              const void *object)
{
    run->lasting_bytes += schema->size + sizeof(void *);
    SCHEMA_FOR_EACH (field, schema) {
        if (field->type == FIELD_REFERENCES)
            run->lasting_bytes += field->most * sizeof(void *) + READER_OVERHEAD;
        const char *text =
            field->type == FIELD_TEXT ? MEMBER_AT(const char *, object, field->offset) : NULL;
        bool added = false;
        if (text)
            table_get(&run->texts, &text, sizeof text, 0, &added);
        if (added)
            run->lasting_bytes += strlen(text) + READER_OVERHEAD;
    }
}

/* Stops the recording before it holds more than a reader takes. */
static uint32_t take_id(struct recording_writer *writer, enum record_type type, const void *object)
{
    if (type != RECORD_STACK && !schemas[type].ends)
        add_lasting_bytes(&writer->run, &schemas[type], object);
    struct id_map *map = &writer->run.ids[type];
    if (map->unused.count)
        return map->unused.items[--map->unused.count];
    if (!writer->past_limit &&
        (map->count == schema_limit(&schemas[type]) || writer->run.lasting_bytes > LASTING_BYTES)) {
        finish_member(writer);
        writer->past_limit = &schemas[type];
    }
    return map->count++;
}

/* Whether the producer has given the id of an earlier stack to this one. Notes it as the latest. */
static bool takes_over_id(struct written_run *run, const struct stack *stack)
{
    uint64_t *serial = VECTOR_AT(&run->stack_serials, stack->id), before = *serial;
    *serial = stack->serial;
    return before != stack->serial;
}

/* Returns the object's id in the recording, after writing its definition if it is new. */
static uint32_t define(struct recording_writer *writer, enum record_type type, const void *object)
{
    struct id_map *map = &writer->run.ids[type];
    uint32_t source = *(const uint32_t *)object;
    uint32_t known = *VECTOR_AT(&map->by_source, source);
    bool replaces = type == RECORD_STACK && takes_over_id(&writer->run, object) && known;
    if (known && !replaces)
        return known - 1;
    define_references(writer, &schemas[type], object);
    uint32_t id = take_id(writer, type, object);
    map->by_source.items[source] = id + 1;
    begin_record(writer, type);
    json_put_integer(&writer->json, "id", id);
    if (replaces)
        json_put_integer(&writer->json, "replaces", known - 1);
    add_fields(writer, type, object);
    end_record(writer);
    if (type == RECORD_THREAD)
        *VECTOR_AT(&writer->run.threads, id) =
            (struct thread_history){.renames = ((const struct thread *)object)->renames};
    return id;
}

static uint32_t define_thread(struct recording_writer *writer, const struct thread *thread)
{
    uint32_t id = define(writer, RECORD_THREAD, thread);
    struct thread_history *history = &writer->run.threads.items[id];
    if (history->renames != thread->renames) {
        history->renames = thread->renames;
        write_record(writer, RECORD_RENAME, &(struct rename_record){thread, thread->name});
    }
    return id;
}

static void write_end_of(struct recording_writer *writer, enum record_type record,
                         enum record_type definition, const void *object)
{
    write_record(writer, record, &(struct pointer_record){object});
    struct id_map *map = &writer->run.ids[definition];
    uint32_t *known = &map->by_source.items[*(const uint32_t *)object];
    VECTOR_PUSH(&map->unused, *known - 1);
    *known = 0;
}

static void add_samples(struct recording_writer *writer)
{
    if (writer->samples.text.count)
        json_put_items(&writer->json, "samples", &writer->samples);
}

static void note_sample(struct recording_writer *writer, uint32_t id, const struct sample *sample)
{
    /* Equal bytes settle it quickly. Unequal ones may be padding, so then the fields decide. */
    const size_t facts = offsetof(struct sample, state);
    struct thread_history *history = &writer->run.threads.items[id];
    /* A new stack can have the address of one that was freed. */
    if (sample->stack && sample->stack->serial != history->stack_serial)
        history->last.stack = NULL;
    history->stack_serial = sample->stack ? sample->stack->serial : 0;
    if (history->sampled &&
        memcmp((const char *)sample + facts, (const char *)&history->last + facts,
               sizeof *sample - facts) == 0)
        return;
    define_references(writer, &sample_schema, sample);
    history = &writer->run.threads.items[id];

    struct json_writer *out = &writer->samples;
    size_t start = out->text.count;
    json_begin(out, NULL, '{');
    json_put_integer(out, "thread", id);
    size_t bare = out->text.count;
    encode_fields(out, &sample_schema, sample, &history->last, writer->run.ids);
    bool unchanged = history->sampled && out->text.count == bare;
    json_end(out, '}');
    if (unchanged)
        json_truncate(out, start);
    history->sampled = true;
    memcpy(&history->last, sample, sizeof *sample);

    if (out->text.count >= SAMPLES_TEXT) {
        begin_record(writer, RECORD_SAMPLES);
        add_samples(writer);
        end_record(writer);
    }
}

/* Consecutive ids are written as [first,last]. */
static void add_thread_list(struct recording_writer *writer)
{
    struct json_writer *out = &writer->json;
    const uint32_t *ids = writer->run.thread_ids.items;
    size_t count = writer->run.thread_ids.count;
    json_begin(out, "threads", '[');
    for (size_t first = 0, last; first < count; first = last + 1) {
        for (last = first; last + 1 < count && ids[last + 1] == ids[last] + 1;)
            last++;
        if (last == first) {
            json_put_integer(out, NULL, ids[first]);
            continue;
        }
        json_begin(out, NULL, '[');
        json_put_integer(out, NULL, ids[first]);
        json_put_integer(out, NULL, ids[last]);
        json_end(out, ']');
    }
    json_end(out, ']');
}

static void write_shot(struct recording_writer *writer, struct shot shot)
{
    struct written_run *run = &writer->run;
    bool same_threads = shot.count == run->thread_ids.count;
    VECTOR_RESERVE(&run->thread_ids, shot.count);
    run->thread_ids.count = shot.count;
    for (size_t i = 0; i < shot.count; i++) {
        uint32_t id = define_thread(writer, shot.samples[i]->thread);
        same_threads &= run->thread_ids.items[i] == id;
        run->thread_ids.items[i] = id;
        note_sample(writer, id, shot.samples[i]);
    }
    if (shot.time_ns < run->time_ns)
        shot.time_ns = run->time_ns;
    run->time_ns = shot.time_ns;

    define_references(writer, &schemas[RECORD_SHOT], &shot);
    begin_record(writer, RECORD_SHOT);
    add_fields(writer, RECORD_SHOT, &shot);
    if (!same_threads)
        add_thread_list(writer);
    add_samples(writer);
    end_record(writer);
    /* Now, if the next shot is likely to come too late. */
    if (shot.weight_ns >= MEMBER_TIME - (run->time_ns - run->member_time_ns))
        finish_member(writer);
}

static void write_header(struct recording_writer *writer, const struct run *run)
{
    written_run_deinit(&writer->run);
    begin_record(writer, RECORD_RUN);
    json_put_text(&writer->json, "format", FORMAT_NAME);
    json_put_integer(&writer->json, "version", RECORDING_VERSION);
    add_fields(writer, RECORD_RUN, run);
    end_record(writer);
    finish_member(writer);
}

static void write_event(struct recording_writer *writer, const struct event *event)
{
    switch (event->type) {
    case EVENT_RUN_BEGIN:
        write_header(writer, event->run);
        break;
    case EVENT_SHOT:
        write_shot(writer, *event->shot);
        break;
    case EVENT_RESOURCES:
        write_record(writer, RECORD_RESOURCES, event->resources);
        break;
    case EVENT_USAGE:
        write_record(writer, RECORD_USAGE, event->usage);
        break;
    case EVENT_READING:
        write_record(writer, RECORD_READING, event->reading);
        break;
    case EVENT_THREAD_END:
        write_end_of(writer, RECORD_THREAD_END, RECORD_THREAD, event->thread);
        writer->run.thread_ids.count = 0;
        break;
    case EVENT_PROCESS_END:
        write_end_of(writer, RECORD_PROCESS_END, RECORD_PROCESS, event->process);
        break;
    case EVENT_LOCK_COUNT:
        write_record(writer, RECORD_LOCK_COUNT, event->lock_count);
        break;
    case EVENT_LOCK_MISUSE:
        write_record(writer, RECORD_LOCK_MISUSE, event->lock_misuse);
        break;
    case EVENT_WARNING:
        write_record(writer, RECORD_WARNING, &(struct pointer_record){event->warning});
        break;
    case EVENT_RUN_END:
        write_record(writer, RECORD_END, event->end);
        finish_member(writer);
        break;
    }
}

static const char *cure_for(int failure)
{
    if (failure == ENOSPC || failure == EDQUOT || failure == EFBIG)
        return "; make room, or write it elsewhere";
    return failure == EPIPE ? "; the program that was reading it has ended" : "";
}

static struct error *accept_event(struct sink *sink, const struct event *event)
{
    struct recording_writer *writer = CONTAINER_OF(sink, struct recording_writer, sink);
    if (!writer->failure && !writer->past_limit)
        write_event(writer, event);
    if (writer->failure)
        return error_create(ERROR_FAILED, "cannot write the recording %s: %s%s", writer->label,
                            strerror(writer->failure), cure_for(writer->failure));
    if (writer->past_limit)
        return error_create(ERROR_FORMAT,
                            "the recording %s has as many %s records as one run can hold; "
                            "take shorter runs, with --every",
                            writer->label, writer->past_limit->name);
    return NULL;
}

struct recording_writer *recording_writer_create(int fd, const char *label)
{
    struct recording_writer *writer = NEW(struct recording_writer);
    writer->sink.accept = accept_event;
    writer->label = xstrdup(label);
    writer->members = member_writer_create(fd);
    return writer;
}

void recording_writer_destroy(struct recording_writer *writer)
{
    if (!writer)
        return;
    written_run_deinit(&writer->run);
    json_writer_deinit(&writer->json);
    json_writer_deinit(&writer->samples);
    member_writer_destroy(writer->members);
    free(writer->label);
    free(writer);
}

struct sink *recording_writer_sink(struct recording_writer *writer)
{
    return &writer->sink;
}

uint64_t recording_writer_size(const struct recording_writer *writer)
{
    return member_file_size(writer->members);
}
