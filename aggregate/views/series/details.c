#include "aggregate/views/series/details.h"

#include "aggregate/analysis/snapshots.h"

#include <math.h>

#define ROUND_SHOTS 25

/* Without room for a new function, it and all the others lose as much as the least has. */
static void add_function(struct details *details, struct function_time fresh)
{
    double loss = fresh.seconds;
    for (uint32_t i = 0; i < details->function_count; i++) {
        if (details->functions[i].name == fresh.name) {
            details->functions[i].seconds += fresh.seconds;
            return;
        }
        loss = details->functions[i].seconds < loss ? details->functions[i].seconds : loss;
    }
    if (details->function_count == DETAIL_FUNCTIONS) {
        details->function_count = 0;
        for (uint32_t i = 0; i < DETAIL_FUNCTIONS; i++)
            if ((details->functions[i].seconds -= loss) > 0)
                details->functions[details->function_count++] = details->functions[i];
        fresh.seconds -= loss;
    }
    if (fresh.seconds > 0)
        details->functions[details->function_count++] = fresh;
}

static bool waits_less(const struct rank_time *a, const struct rank_time *b)
{
    return a->wait_s * b->seconds < b->wait_s * a->seconds;
}

static void add_rank(struct details *details, struct rank_time fresh)
{
    struct rank_time *most = details->ranks;
    for (struct rank_time *each = most; each < details->ranks + details->rank_count; each++) {
        if (each->rank == fresh.rank) {
            *each = (struct rank_time){fresh.rank, each->shots + fresh.shots,
                                       each->seconds + fresh.seconds, each->wait_s + fresh.wait_s};
            return;
        }
        most = waits_less(most, each) ? each : most;
    }
    if (details->rank_count < DETAIL_RANKS)
        details->ranks[details->rank_count++] = fresh;
    else if (waits_less(&fresh, most))
        *most = fresh;
}

void details_join(struct details *into, const struct details *from)
{
    for (uint32_t i = 0; i < from->function_count; i++)
        add_function(into, from->functions[i]);
    for (uint32_t i = 0; i < from->rank_count; i++)
        add_rank(into, from->ranks[i]);
    into->rank_s += from->rank_s;
    into->rank_wait_s += from->rank_wait_s;
    into->byte_seconds += from->byte_seconds;
    into->resident_s += from->resident_s;
}

double details_function_s(const struct details *details, const char *name)
{
    for (uint32_t i = 0; i < details->function_count; i++)
        if (details->functions[i].name == name)
            return details->functions[i].seconds;
    return 0;
}

void detail_reader_deinit(struct detail_reader *reader)
{
    rank_samples_deinit(&reader->rank_samples);
    VECTOR_DEINIT(&reader->round);
    VECTOR_DEINIT(&reader->resident);
    *reader = (struct detail_reader){0};
}

static void set_resident(struct detail_reader *reader, const struct process *process,
                         uint64_t bytes)
{
    uint64_t *resident = VECTOR_AT(&reader->resident, process->slot);
    reader->all_resident += bytes - *resident;
    *resident = bytes;
}

void detail_reader_accept(struct detail_reader *reader, const struct event *event)
{
    /* Launchers and idle helpers are read too, but are in no shot. */
    if (event->type == EVENT_RESOURCES && event->resources->flags & RESOURCES_MEMORY &&
        event->resources->process->slot < reader->resident.count &&
        reader->resident.items[event->resources->process->slot])
        set_resident(reader, event->resources->process, event->resources->memory.resident | 1);
    else if (event->type == EVENT_PROCESS_END)
        set_resident(reader, event->process, 0);
    else if (event->type == EVENT_RUN_BEGIN)
        detail_reader_deinit(reader);
}

/* The program's own function, or the routine of a runtime or library that it waits in. */
static const char *function_of(const struct observation *seen)
{
    const struct site *site = seen->verdict.site;
    if (!site)
        return NULL;
    return site->call && (seen->verdict.category == CATEGORY_SPIN || !site->own)
               ? site->call
               : site->frame->function;
}

bool detail_reader_add_shot(struct detail_reader *reader, const struct observed_shot *shot,
                            struct details *details)
{
    double weight = shot->observations[0]->scope->weight;
    for (size_t i = 0; i < shot->count; i++) {
        const struct observation *seen = shot->observations[i];
        const char *name = seen->active || shot->options->include_idle ? function_of(seen) : NULL;
        if (name)
            add_function(details, (struct function_time){name, weight});
        /* One byte stands for a process that has yet to be read. */
        const struct process *process = seen->sample->thread->process;
        if (!*VECTOR_AT(&reader->resident, process->slot))
            set_resident(reader, process, 1);
    }
    if (reader->all_resident > reader->resident.count) {
        details->byte_seconds += (double)reader->all_resident * weight;
        details->resident_s += weight;
    }
    rank_samples_take(&reader->rank_samples, shot);
    VECTOR_FOR_EACH (each, &reader->rank_samples.all) {
        struct rank_time *time = VECTOR_AT(&reader->round, rank_sample_slot(each));
        double wait_s = each->waiting ? weight : 0;
        *time = (struct rank_time){each->lead->process->rank, time->shots + 1,
                                   time->seconds + weight, time->wait_s + wait_s};
        details->rank_s += weight;
        details->rank_wait_s += wait_s;
    }
    if (reader->round_shots++ <= ROUND_SHOTS / 2)
        reader->round_ns = shot_unix_ns(shot->run, shot->shot);
    return reader->round_shots == ROUND_SHOTS;
}

void detail_reader_end_round(struct detail_reader *reader, struct details *details)
{
    struct rank_time least = {0};
    VECTOR_FOR_EACH (time, &reader->round) {
        if (time->shots && (!least.shots || waits_less(time, &least)))
            least = *time;
        *time = (struct rank_time){0};
    }
    if (least.shots)
        add_rank(details, least);
    reader->round_shots = 0;
}
