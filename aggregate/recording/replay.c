#include "aggregate/recording/replay.h"

#include "aggregate/recording/decode.h"
#include "aggregate/recording/recording.h"
#include "base/text.h"

#include <inttypes.h>
#include <string.h>

struct thread_latest {
    struct sample sample; /* its latest; `thread` is NULL before the first */
    uint64_t listed_in;   /* the last list of threads that named it */
};

struct replay {
    struct sink *sink;
    struct definitions definitions;
    struct run run;
    VECTOR(struct thread_latest *) threads; /* by slot; apart, so that they never move */
    VECTOR(uint32_t) live_threads;          /* by the process's slot */
    VECTOR(struct sample *) in_shot;
    uint64_t thread_lists;
    int64_t time_ns;
    bool complete;
    struct run_end end;
};

static struct error *check_version(const struct value *header)
{
    const char *format = value_text(value_member(header, "format"));
    int64_t version = value_integer(value_member(header, "version"));
    if (!format || strcmp(format, FORMAT_NAME) != 0)
        return decode_refuse(&schemas[RECORD_RUN], "format");
    if (version < 1)
        return decode_refuse(&schemas[RECORD_RUN], "version");
    if (version <= RECORDING_VERSION)
        return NULL;
    const char *sampler = value_text(value_member(header, "sampler"));
    AUTO_FREE char *name = text_clean(sampler ? sampler : "of an unknown version");
    return error_create(ERROR_FORMAT,
                        "recording format %" PRId64 ", written by stackshot %s, is "
                        "newer than the format %d that this one reads; upgrade stackshot",
                        version, name, RECORDING_VERSION);
}

struct error *replay_create(const struct value *header, struct sink *sink, bool lasting,
                            struct replay **replay)
{
    TRY(check_version(header));
    struct replay *created = NEW(struct replay);
    created->sink = sink;
    created->definitions.lasting = lasting;
    struct error *error =
        decode_fields(&created->definitions, &schemas[RECORD_RUN], header, &created->run);
    if (error)
        replay_destroy(created);
    else
        *replay = created;
    return error;
}

void replay_destroy(struct replay *replay)
{
    if (!replay)
        return;
    definitions_deinit(&replay->definitions);
    VECTOR_FOR_EACH (state, &replay->threads)
        free(*state);
    VECTOR_DEINIT(&replay->threads);
    VECTOR_DEINIT(&replay->live_threads);
    VECTOR_DEINIT(&replay->in_shot);
    free(replay);
}

const struct run *replay_run(const struct replay *replay)
{
    return &replay->run;
}

static struct error *decode(struct replay *replay, enum record_type type,
                            const struct value *record, void *object)
{
    return decode_fields(&replay->definitions, &schemas[type], record, object);
}

static struct error *read_definition(struct replay *replay, enum record_type type,
                                     const struct value *record)
{
    if (type == RECORD_STACK)
        return definitions_add_stack(&replay->definitions, record);
    void *object;
    TRY(definitions_add(&replay->definitions, type, record, &object));
    if (type == RECORD_THREAD) {
        const struct thread *thread = object;
        *VECTOR_AT(&replay->threads, thread->slot) = NEW(struct thread_latest);
        ++*VECTOR_AT(&replay->live_threads, thread->process->slot);
    }
    return NULL;
}

static struct error *read_samples(struct replay *replay, const struct value *record)
{
    const struct value *samples = value_member(record, "samples");
    if (samples && !value_is(samples, VALUE_ARRAY))
        return decode_refuse(&schemas[RECORD_SHOT], "samples");
    for (size_t i = 0; i < value_length(samples); i++) {
        const struct value *item = value_item(samples, i);
        const struct thread *thread =
            definitions_find(&replay->definitions, RECORD_THREAD, value_member(item, "thread"));
        if (!thread)
            return decode_refuse(&sample_schema, "thread");
        struct sample *sample = &replay->threads.items[thread->slot]->sample;
        sample->thread = thread;
        sample->repeated = false;
        TRY(decode_fields(&replay->definitions, &sample_schema, item, sample));
    }
    return NULL;
}

/* An item of "threads" is an id or [first,last]. Each thread needs a sample, and comes once. */
static bool add_to_shot(struct replay *replay, const struct value *item)
{
    bool is_range = value_length(item) == 2;
    const struct thread *first = definitions_find(&replay->definitions, RECORD_THREAD,
                                                  is_range ? value_item(item, 0) : item);
    const struct thread *last = definitions_find(&replay->definitions, RECORD_THREAD,
                                                 is_range ? value_item(item, 1) : item);
    if (!first || !last || first->slot > last->slot)
        return false;
    for (uint32_t slot = first->slot; slot <= last->slot; slot++) {
        struct thread_latest *state = replay->threads.items[slot];
        if (!state || !state->sample.thread || state->listed_in == replay->thread_lists)
            return false;
        state->listed_in = replay->thread_lists;
        VECTOR_PUSH(&replay->in_shot, &state->sample);
    }
    return true;
}

static struct error *read_thread_list(struct replay *replay, const struct value *threads)
{
    if (!threads)
        return NULL;
    replay->in_shot.count = 0;
    replay->thread_lists++;
    bool valid = value_is(threads, VALUE_ARRAY);
    for (size_t i = 0; valid && i < value_length(threads); i++)
        valid = add_to_shot(replay, value_item(threads, i));
    return valid ? NULL : decode_refuse(&schemas[RECORD_SHOT], "threads");
}

static struct error *read_shot(struct replay *replay, const struct value *record)
{
    struct shot shot = {0};
    TRY(decode(replay, RECORD_SHOT, record, &shot));
    if (shot.time_ns < replay->time_ns)
        return error_create(ERROR_FORMAT, "the shot's \"time_ns\" is before the previous shot's");
    TRY(read_samples(replay, record));
    TRY(read_thread_list(replay, value_member(record, "threads")));
    replay->time_ns = shot.time_ns;
    shot.count = replay->in_shot.count;
    shot.samples = (const struct sample *const *)replay->in_shot.items;
    TRY(SINK_SEND(replay->sink, EVENT_SHOT, shot, &shot));
    VECTOR_FOR_EACH (sample, &replay->in_shot)
        (*sample)->repeated = true;
    return NULL;
}

static struct error *read_resources(struct replay *replay, const struct value *record)
{
    struct resources resources = {0};
    TRY(decode(replay, RECORD_RESOURCES, record, &resources));
    return SINK_SEND(replay->sink, EVENT_RESOURCES, resources, &resources);
}

static struct error *read_usage(struct replay *replay, const struct value *record)
{
    struct usage usage = {0};
    TRY(decode(replay, RECORD_USAGE, record, &usage));
    if (usage.thread && usage.thread->process != usage.process)
        return decode_refuse(&schemas[RECORD_USAGE], "process");
    return SINK_SEND(replay->sink, EVENT_USAGE, usage, &usage);
}

static struct error *read_reading(struct replay *replay, const struct value *record)
{
    struct reading reading = {0};
    TRY(decode(replay, RECORD_READING, record, &reading));
    return SINK_SEND(replay->sink, EVENT_READING, reading, &reading);
}

static struct error *read_thread_end(struct replay *replay, const struct value *record)
{
    struct pointer_record end;
    TRY(decode(replay, RECORD_THREAD_END, record, &end));
    const struct thread *thread = end.pointer;
    TRY(SINK_SEND(replay->sink, EVENT_THREAD_END, thread, thread));
    replay->in_shot.count = 0;
    replay->live_threads.items[thread->process->slot]--;
    stack_release(replay->threads.items[thread->slot]->sample.stack);
    free(replay->threads.items[thread->slot]);
    replay->threads.items[thread->slot] = NULL;
    definitions_remove(&replay->definitions, RECORD_THREAD, thread->slot);
    return NULL;
}

static struct error *read_process_end(struct replay *replay, const struct value *record)
{
    struct pointer_record end;
    TRY(decode(replay, RECORD_PROCESS_END, record, &end));
    const struct process *process = end.pointer;
    if (*VECTOR_AT(&replay->live_threads, process->slot))
        return error_create(ERROR_FORMAT, "a process ends before its threads");
    TRY(SINK_SEND(replay->sink, EVENT_PROCESS_END, process, process));
    definitions_remove(&replay->definitions, RECORD_PROCESS, process->slot);
    return NULL;
}

static struct error *read_lock_count(struct replay *replay, const struct value *record)
{
    struct lock_count count = {0};
    struct error *error = decode(replay, RECORD_LOCK_COUNT, record, &count);
    if (!error)
        error = SINK_SEND(replay->sink, EVENT_LOCK_COUNT, lock_count, &count);
    stack_release(count.stack);
    return error;
}

static struct error *read_lock_misuse(struct replay *replay, const struct value *record)
{
    struct lock_misuse misuse = {0};
    struct error *error = decode(replay, RECORD_LOCK_MISUSE, record, &misuse);
    if (!error && misuse.kind == MISUSE_ORDER && !misuse.other)
        error = decode_refuse(&schemas[RECORD_LOCK_MISUSE], "other");
    if (!error)
        error = SINK_SEND(replay->sink, EVENT_LOCK_MISUSE, lock_misuse, &misuse);
    for (size_t i = 0; i < ARRAY_LENGTH(misuse.stacks); i++)
        stack_release(misuse.stacks[i]);
    return error;
}

static struct error *read_warning(struct replay *replay, const struct value *record)
{
    struct pointer_record warning;
    TRY(decode(replay, RECORD_WARNING, record, &warning));
    return SINK_SEND(replay->sink, EVENT_WARNING, warning, warning.pointer);
}

static struct error *read_rename(struct replay *replay, const struct value *record)
{
    if (replay->definitions.lasting)
        return error_create(ERROR_FORMAT, "a thread is renamed");
    return definitions_rename(&replay->definitions, record);
}

static struct error *read_end(struct replay *replay, const struct value *record)
{
    TRY(decode(replay, RECORD_END, record, &replay->end));
    replay->complete = true;
    return NULL;
}

static struct error *(*const readers[RECORD_TYPES])(struct replay *, const struct value *) = {
    [RECORD_RENAME] = read_rename,
    [RECORD_SAMPLES] = read_samples,
    [RECORD_SHOT] = read_shot,
    [RECORD_RESOURCES] = read_resources,
    [RECORD_USAGE] = read_usage,
    [RECORD_READING] = read_reading,
    [RECORD_THREAD_END] = read_thread_end,
    [RECORD_PROCESS_END] = read_process_end,
    [RECORD_LOCK_COUNT] = read_lock_count,
    [RECORD_LOCK_MISUSE] = read_lock_misuse,
    [RECORD_WARNING] = read_warning,
    [RECORD_END] = read_end,
};

struct error *replay_record(struct replay *replay, const char *type, const struct value *record)
{
    for (enum record_type known = 0; known < RECORD_TYPES; known++) {
        if (strcmp(type, schemas[known].name) != 0)
            continue;
        if (replay->complete)
            return error_create(ERROR_FORMAT, "a %s record follows the end of its run", type);
        return known < DEFINITION_TYPES ? read_definition(replay, known, record)
                                        : readers[known](replay, record);
    }
    return NULL;
}

bool replay_is_complete(const struct replay *replay)
{
    return replay->complete;
}

struct error *replay_end(struct replay *replay)
{
    if (!replay->complete)
        replay->end = (struct run_end){.reason = END_TORN, .duration_ns = replay->time_ns};
    return SINK_SEND(replay->sink, EVENT_RUN_END, end, &replay->end);
}
