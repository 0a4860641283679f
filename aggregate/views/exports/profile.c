#include "aggregate/views/exports/profile.h"

#include <string.h>

static struct profile_entry *find_entry(struct profile *profile, const struct observation *seen)
{
    const struct thread *thread = seen->sample->thread;
    struct profile_key key = {
        seen->stack,        seen->process, table_intern(&profile->names, thread->name),
        seen->verdict.kind, thread->tid,   seen->verdict.category};
    return table_get(&profile->entries, &key, sizeof key, sizeof(struct profile_entry), NULL);
}

static void deinit(void *state)
{
    struct profile *profile = state;
    table_deinit(&profile->entries);
    table_deinit(&profile->names);
    VECTOR_DEINIT(&profile->latest);
}

static void gather(void *state, const struct observed_shot *shot)
{
    struct profile *profile = state;
    for (size_t i = 0; i < shot->count && !profile->overflowed; i++) {
        const struct observation *seen = shot->observations[i];
        const struct thread *thread = seen->sample->thread;
        struct profile_entry **entry = VECTOR_AT(&profile->latest, thread->slot);
        if (!seen->repeated ||
            strcmp(((const struct profile_key *)table_key(*entry))->thread, thread->name) != 0)
            *entry = find_entry(profile, seen);
        (*entry)->samples++;
        (*entry)->time_ns += (uint64_t)shot->shot->weight_ns;
        profile->overflowed = table_count(&profile->entries) > LIMIT_PROFILE_ENTRIES;
    }
    if (profile->overflowed)
        deinit(profile);
}

const struct view profile_view = {
    .name = "profile",
    .hidden = true,
    .state_size = sizeof(struct profile),
    .shot = gather,
    .deinit = deinit,
};
