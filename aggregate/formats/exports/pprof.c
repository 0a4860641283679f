/* pprof's profile.proto. Fields may come in any order, so each thing is written at its first use.
 */
#include "aggregate/formats/exports/protobuf.h"
#include "aggregate/formats/format.h"
#include "aggregate/views/exports/profile.h"
#include "base/clock.h"

#include <string.h>

/* The numbers of the fields. */
/* clang-format off */
enum { SAMPLE_TYPE = 1, SAMPLE, MAPPING, LOCATION, FUNCTION, STRING, TIME = 9, DURATION, COMMENT = 13 };
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT };
enum { MAPPING_ID = 1, MAPPING_LIMIT = 3, MAPPING_FILE = 5, MAPPING_BUILD_ID, MAPPING_HAS_FUNCTIONS,
       MAPPING_HAS_FILES, MAPPING_HAS_LINES, MAPPING_HAS_INLINES };
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_FILE = 4 };
/* clang-format on */

struct mapping {
    const struct module *module;
    uint64_t id, limit;
};

struct encoder {
    proto fields; /* of the profile, yet to be written */
    struct table strings, functions, locations, mappings;
};

/* Counts from 1, in the order of first use. */
static uint64_t id_of(struct table *table, const void *key, size_t size, bool *added)
{
    uint64_t *id = table_get(table, key, size, sizeof *id, added);
    if (*added)
        *id = table_count(table);
    return *id;
}

static uint64_t string_index(struct encoder *encoder, const char *text)
{
    bool added;
    text = text ? text : "";
    uint64_t id = id_of(&encoder->strings, text, strlen(text), &added);
    if (added)
        proto_text(&encoder->fields, STRING, text);
    return id - 1;
}

static void add_pair(struct encoder *encoder, proto *message, unsigned field, const char *first,
                     const char *second)
{
    _Static_assert((int)TYPE_NAME == LABEL_KEY && (int)TYPE_UNIT == LABEL_TEXT, "both are pairs");
    proto pair = {0};
    proto_number(&pair, LABEL_KEY, string_index(encoder, first));
    proto_number(&pair, LABEL_TEXT, string_index(encoder, second));
    proto_nest(message, field, &pair);
}

/* Without a system name, pprof leaves the name as it is. */
static uint64_t function_id(struct encoder *encoder, const struct frame *frame)
{
    const char *key[] = {frame->function, frame->file};
    bool added;
    uint64_t id = id_of(&encoder->functions, key, sizeof key, &added);
    if (added) {
        proto function = {0};
        proto_number(&function, FUNCTION_ID, id);
        proto_number(&function, FUNCTION_NAME, string_index(encoder, frame->function));
        proto_number(&function, FUNCTION_FILE, string_index(encoder, frame->file));
        proto_nest(&encoder->fields, FUNCTION, &function);
    }
    return id;
}

static uint64_t mapping_id(struct encoder *encoder, const struct frame *frame)
{
    if (!frame->module)
        return 0;
    bool added;
    struct mapping *mapping = table_get(&encoder->mappings, &frame->module, sizeof frame->module,
                                        sizeof *mapping, &added);
    if (added)
        *mapping = (struct mapping){frame->module, table_count(&encoder->mappings), 0};
    if (frame->address >= mapping->limit)
        mapping->limit = frame->address + 1;
    return mapping->id;
}

/* A location is a machine frame, after the frames that were inlined into it. */
static uint64_t location_id(struct encoder *encoder, const struct frame *const *frames,
                            size_t count)
{
    bool added;
    uint64_t id = id_of(&encoder->locations, frames, count * sizeof *frames, &added);
    if (!added)
        return id;
    proto location = {0};
    proto_number(&location, LOCATION_ID, id);
    proto_number(&location, LOCATION_MAPPING, mapping_id(encoder, frames[count - 1]));
    proto_number(&location, LOCATION_ADDRESS, frames[count - 1]->address);
    for (size_t i = 0; i < count; i++) {
        proto line = {0};
        proto_number(&line, LINE_FUNCTION, function_id(encoder, frames[i]));
        proto_number(&line, LINE_NUMBER, frames[i]->line);
        proto_nest(&location, LOCATION_LINE, &line);
    }
    proto_nest(&encoder->fields, LOCATION, &location);
    return id;
}

static void add_locations(struct encoder *encoder, proto *sample, const struct stack *stack)
{
    static const struct frame absent = {.function = "[no stack]"}, *const only[] = {&absent};
    const struct frame *const *frames = stack ? stack->frames : only;
    uint32_t depth = stack ? stack->depth : 1;
    proto ids = {0};
    for (uint32_t first = 0, i = 0; i < depth; i++) {
        if (frames[i]->flags & FRAME_INLINE && i + 1 < depth)
            continue;
        proto_varint(&ids, location_id(encoder, frames + first, i + 1 - first));
        first = i + 1;
    }
    proto_nest(sample, SAMPLE_LOCATIONS, &ids);
}

/* Numbers are text too, since pprof drops a numeric label of 0, and with it rank 0. */
static void add_labels(struct encoder *encoder, proto *sample, const struct profile_key *key)
{
    const struct known_process *process = key->process;
    AUTO_FREE char *tid = xasprintf("%d", key->tid);
    AUTO_FREE char *pid = process->group ? NULL : xasprintf("%d", process->pid);
    AUTO_FREE char *rank = process->rank == NO_RANK ? NULL : xasprintf("%d", process->rank);
    const char *labels[][2] = {{"category", category_name(key->category)},
                               {"kind", key->kind},
                               {"thread", key->thread},
                               {"tid", tid},
                               {"process", process->name},
                               {"pid", pid},
                               {"host", process->host},
                               {"rank", rank}};
    for (size_t i = 0; i < ARRAY_LENGTH(labels); i++)
        if (labels[i][1] && *labels[i][1])
            add_pair(encoder, sample, SAMPLE_LABEL, labels[i][0], labels[i][1]);
}

static void add_sample(struct encoder *encoder, const struct profile_entry *entry, bool timed)
{
    const struct profile_key *key = table_key(entry);
    proto sample = {0}, values = {0};
    add_locations(encoder, &sample, key->stack);
    proto_varint(&values, entry->samples);
    if (timed)
        proto_varint(&values, entry->time_ns);
    proto_nest(&sample, SAMPLE_VALUES, &values);
    add_labels(encoder, &sample, key);
    proto_nest(&encoder->fields, SAMPLE, &sample);
}

/* Addresses are as linked, so it starts at 0. Its flags keep pprof from naming anything anew. */
static void add_mapping(struct encoder *encoder, const struct mapping *mapping)
{
    proto message = {0};
    proto_number(&message, MAPPING_ID, mapping->id);
    proto_number(&message, MAPPING_LIMIT, mapping->limit);
    proto_number(&message, MAPPING_FILE, string_index(encoder, mapping->module->path));
    proto_number(&message, MAPPING_BUILD_ID, string_index(encoder, mapping->module->build_id));
    for (unsigned flag = MAPPING_HAS_FUNCTIONS; flag <= MAPPING_HAS_INLINES; flag++)
        proto_number(&message, flag, true);
    proto_nest(&encoder->fields, MAPPING, &message);
}

static bool is_program(const struct analysis *analysis, const struct module *module)
{
    VECTOR_FOR_EACH (process, &analysis->processes)
        if (!strcmp((*process)->name, module->name))
            return true;
    return false;
}

static void add_overview(struct encoder *encoder, const struct document *document)
{
    const struct sampling *sampling = &document->analysis->sampling;
    string_index(encoder, ""); /* the first must be empty */
    add_pair(encoder, &encoder->fields, SAMPLE_TYPE, "samples", "count");
    if (!sampling->dumped)
        add_pair(encoder, &encoder->fields, SAMPLE_TYPE, "wall", "nanoseconds");
    if (sampling->runs.count)
        proto_number(&encoder->fields, TIME, (uint64_t)sampling->runs.items[0].begin_ns);
    if (sampling->duration_s < (double)INT64_MAX / SECOND)
        proto_number(&encoder->fields, DURATION, (uint64_t)(sampling->duration_s * SECOND));
    AUTO_FREE char *filters = filter_text(document->analysis->options.filter);
    AUTO_FREE char *only = filters ? xasprintf("Only %s", filters) : NULL;
    proto_number(&encoder->fields, COMMENT, string_index(encoder, only));
    VECTOR_FOR_EACH (warning, &document->warnings.texts)
        proto_number(&encoder->fields, COMMENT, string_index(encoder, *warning));
}

static void write_pprof(const struct document *document,
                        const struct format_style *style __attribute__((unused)), FILE *out)
{
    const struct profile *profile = document->data.profile;
    struct proto_file *file = proto_file_create(out);
    struct encoder encoder = {0};
    add_overview(&encoder, document);
    TABLE_FOR_EACH (struct profile_entry, entry, &profile->entries) {
        add_sample(&encoder, entry, !document->analysis->sampling.dumped);
        proto_file_add(file, &encoder.fields);
    }
    /* pprof takes the first mapping for the program. */
    for (int programs = 1; programs >= 0; programs--)
        TABLE_FOR_EACH (struct mapping, mapping, &encoder.mappings)
            if (is_program(document->analysis, mapping->module) == programs)
                add_mapping(&encoder, mapping);
    proto_file_add(file, &encoder.fields);
    proto_file_destroy(file);
    table_deinit(&encoder.strings);
    table_deinit(&encoder.functions);
    table_deinit(&encoder.locations);
    table_deinit(&encoder.mappings);
}

static struct error *check_pprof(const struct document *document)
{
    const struct profile *profile = document->data.profile;
    return profile->overflowed
               ? error_create(ERROR_FAILED,
                              "a pprof profile holds at most %d pairs of a thread and a stack; "
                              "take a part with --from and --to, --rank or --thread",
                              LIMIT_PROFILE_ENTRIES)
               : NULL;
}

const struct format pprof_format = {
    .name = "pprof",
    .suffix = ".pb.gz",
    .needs = VIEW_LIST(&profile_view),
    .binary = true,
    .check = check_pprof,
    .write = write_pprof,
};
