#include "aggregate/views/exports/profile.h"

#include <string.h>

struct builder {
    struct profile profile;
    struct table names;
    VECTOR(struct profile_entry *) latest; /* by thread slot */
};

static struct profile_entry *find_entry(struct builder *builder, const struct observation *seen)
{
    const struct thread *thread = seen->sample->thread;
    struct profile_key key = {
        seen->retained.stack, seen->process, table_intern(&builder->names, thread->name),
        seen->verdict.kind,   thread->tid,   seen->verdict.category};
    return table_get(&builder->profile.entries, &key, sizeof key, sizeof(struct profile_entry),
                     NULL);
}

static void deinit(void *state)
{
    struct builder *builder = state;
    table_deinit(&builder->profile.entries);
    table_deinit(&builder->names);
    VECTOR_DEINIT(&builder->latest);
}

static void gather(void *state, const struct observed_shot *shot)
{
    struct builder *builder = state;
    struct profile *profile = &builder->profile;
    for (size_t i = 0; i < shot->count && !profile->overflowed; i++) {
        const struct observation *seen = shot->observations[i];
        const struct thread *thread = seen->sample->thread;
        struct profile_entry **entry = VECTOR_AT(&builder->latest, thread->slot);
        if (!seen->repeated ||
            strcmp(((const struct profile_key *)table_key(*entry))->thread, thread->name) != 0)
            *entry = find_entry(builder, seen);
        (*entry)->samples++;
        (*entry)->time_ns += (uint64_t)shot->shot->weight_ns;
        profile->overflowed = table_count(&profile->entries) > LIMIT_PROFILE_ENTRIES;
    }
    if (profile->overflowed)
        deinit(builder);
}

static void finish(void *state, const struct analysis *analysis __attribute__((unused)),
                   struct view_result *result)
{
    struct builder *builder = state;
    result->data->profile = &builder->profile;
}

const struct view profile_view = {
    .name = "profile",
    .hidden = true,
    .keeps_stacks = true,
    .state_size = sizeof(struct builder),
    .shot = gather,
    .finish = finish,
    .deinit = deinit,
};
