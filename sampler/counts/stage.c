#include "sampler/counts/stage.h"

#include "base/clock.h"
#include "base/digest.h"
#include "base/text.h"

#define PROGRAMS_NAMED 5

static void note_programs(struct count_stage *stage, const struct shot *shot)
{
    size_t most = SET_CAPACITY(stage->segment->table->programs);
    for (size_t i = 0; i < shot->count && table_count(&stage->programs) < most; i++)
        if (!shot->samples[i]->repeated)
            table_intern(&stage->programs, shot->samples[i]->thread->process->executable);
}

/* The library digests the raw path, so one that needed cleaning cannot be told. */
static bool may_have_loaded(const struct lock_table *table, const char *path)
{
    uint64_t digest = digest_bytes(DIGEST_START, path, strlen(path));
    for (uint32_t id = 1; id < SET_CAPACITY(table->programs) && id <= table->programs.used; id++)
        if (table->programs.items[id].key.first == digest)
            return true;
    return table->programs.used >= SET_CAPACITY(table->programs) - 1 ||
           (table->programs.used && (strchr(path, '\\') || text_ends_with(path, " (deleted)")));
}

static struct error *warn_of_uncounted(struct count_stage *stage)
{
    const struct lock_table *table = stage->segment->table;
    AUTO_FREE char *names = NULL;
    size_t count = 0;
    TABLE_FOR_EACH (void, program, &stage->programs)
        if (!may_have_loaded(table, table_key(program)) && count++ <= PROGRAMS_NAMED)
            text_append(&names, ", ",
                        count <= PROGRAMS_NAMED ? text_base_name(table_key(program)) : "...");
    if (!names && table->programs.used)
        return stage->reader.lock_count
                   ? NULL
                   : SINK_SEND(stage->next, EVENT_WARNING, warning,
                               "--count-locks saw no call on a pthread lock or condition variable; "
                               "other kinds of lock are only sampled");
    AUTO_FREE char *text = xasprintf(
        "the locks of %s cannot be counted: --count-locks cannot enter a static or set-uid "
        "program, "
        "or one started in a sandbox or without LD_PRELOAD. If it is static, link it dynamically",
        names ? names : "the command");
    AUTO_FREE char *clean = text_clean(text);
    return SINK_SEND(stage->next, EVENT_WARNING, warning, clean);
}

static struct error *send_counts(struct count_stage *stage)
{
    TRY(lock_reader_send(&stage->reader, clock_now() - stage->segment->created_ns, stage->next));
    return warn_of_uncounted(stage);
}

static struct error *accept_event(struct sink *sink, const struct event *event)
{
    struct count_stage *stage = CONTAINER_OF(sink, struct count_stage, sink);
    if (event->type == EVENT_SHOT)
        note_programs(stage, event->shot);
    struct error *error =
        event->type == EVENT_RUN_END && !stage->failed ? send_counts(stage) : NULL;
    error = error_first(error, stage->next->accept(stage->next, event));
    stage->failed |= error != NULL;
    return error;
}

void count_stage_init(struct count_stage *stage, const struct lock_segment *segment,
                      struct image_cache *images, struct symbolizer *symbolizer, struct sink *next)
{
    *stage =
        (struct count_stage){.sink.accept = accept_event,
                             .next = next,
                             .segment = segment,
                             .reader.code = {segment->table, images, .symbolizer = symbolizer}};
}

void count_stage_deinit(struct count_stage *stage)
{
    lock_reader_deinit(&stage->reader);
    table_deinit(&stage->programs);
}
