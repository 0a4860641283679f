#include "aggregate/rules/futex_use.h"

#include <linux/futex.h>
#include <string.h>

#define MOST_USERS 20000 /* then all is forgotten but the locks, and past that those too */
#define RETURNS_NEEDED 4
#define SHOTS_NEEDED 4
/* A shot is not one instant, so now and then it shows all of a lock's users asleep. */
#define SHOTS_FOR_EACH_ALL_ASLEEP 4

struct futex_word {
    uint32_t value;
    bool varies; /* it was waited on with another value too */
    bool lock;
    uint32_t waiters, outsiders; /* threads that were ever seen to wait; and only to wake */
    uint32_t returns;            /* waits of threads that had waited before, and run since */
    uint32_t wakes;              /* by threads that have waited */
    uint64_t shot;               /* the latest with a waiter */
    uint32_t asleep;             /* in that shot */
    uint32_t shots, all_asleep;  /* since it last gained a waiter */
};

struct futex_user {
    bool waited, woke;
};

struct futex_wait {
    struct futex_word *word; /* NULL if the thread's latest sample is no such wait */
    uint64_t turns;
};

void futex_uses_deinit(struct futex_uses *uses)
{
    table_deinit(&uses->words);
    table_deinit(&uses->users);
    VECTOR_DEINIT(&uses->latest);
}

static int operation_of(const struct sample *sample)
{
    if (!sample->syscall || strcmp(sample->syscall, "futex") != 0)
        return -1;
    return (int)sample->arguments[1] & FUTEX_CMD_MASK;
}

struct word_key {
    uint64_t pid, start_ticks, address;
};

static struct word_key key_of(const struct sample *sample)
{
    const struct process *process = sample->thread->process;
    return (struct word_key){(uint32_t)process->pid, process->start_ticks, sample->arguments[0]};
}

static struct futex_user *user_of(struct futex_uses *uses, const struct futex_word *word,
                                  const struct sample *sample)
{
    uint64_t key[] = {(uintptr_t)word, (uint32_t)sample->thread->tid};
    return table_get(&uses->users, key, sizeof key, sizeof(struct futex_user), NULL);
}

static void note_wake(struct futex_uses *uses, const struct sample *sample)
{
    struct word_key key = key_of(sample);
    struct futex_word *word = table_find(&uses->words, &key, sizeof key);
    if (!word)
        return;
    struct futex_user *user = user_of(uses, word, sample);
    word->wakes += user->waited;
    word->outsiders += !user->waited && !user->woke;
    user->woke = true;
}

static struct futex_word *note_wait(struct futex_uses *uses, const struct sample *sample,
                                    const struct futex_wait *before)
{
    uint32_t value = (uint32_t)sample->arguments[2];
    struct word_key key = key_of(sample);
    bool added = false;
    /* Condition variables and semaphores wait on 0 in their thousands, and no lock does. */
    struct futex_word *word = value
                                  ? table_get(&uses->words, &key, sizeof key, sizeof *word, &added)
                                  : table_find(&uses->words, &key, sizeof key);
    if (!word)
        return NULL;
    if (added)
        word->value = value;
    word->varies |= word->value != value;
    struct futex_user *user = user_of(uses, word, sample);
    if (user->waited) {
        word->returns += before->word != word || before->turns != sample->lock.turns;
    } else {
        user->waited = true;
        word->waiters++;
        word->outsiders -= user->woke;
        word->shots = word->all_asleep = 0;
    }
    return word;
}

static void note_sample(struct futex_uses *uses, const struct sample *sample)
{
    struct futex_wait *latest = VECTOR_AT(&uses->latest, sample->thread->slot);
    if (!sample->repeated) {
        int operation = sample->flags & SAMPLE_STATE_UNSEEN ? -1 : operation_of(sample);
        bool waits = operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET;
        if (operation == FUTEX_WAKE || operation == FUTEX_WAKE_BITSET)
            note_wake(uses, sample);
        *latest =
            (struct futex_wait){waits ? note_wait(uses, sample, latest) : NULL, sample->lock.turns};
    }
    struct futex_word *word = latest->word;
    if (!word)
        return;
    word->asleep = (word->shot == uses->shot ? word->asleep : 0) + 1;
    word->shot = uses->shot;
}

/* Returns whether the answer changed. */
static bool judge(struct futex_word *word)
{
    word->shots++;
    word->all_asleep += word->asleep >= word->waiters;
    word->asleep = 0;
    bool was = word->lock;
    if (word->varies)
        word->lock = false;
    else if (word->waiters > 1 && !word->outsiders && word->shots >= SHOTS_NEEDED)
        word->lock |= word->returns && word->wakes
                          ? word->all_asleep < word->shots
                          : word->returns >= RETURNS_NEEDED &&
                                word->all_asleep * SHOTS_FOR_EACH_ALL_ASLEEP < word->shots;
    return word->lock != was;
}

static void forget(struct futex_uses *uses)
{
    table_deinit(&uses->users);
    VECTOR_DEINIT(&uses->latest);
    TABLE_FOR_EACH (struct futex_word, word, &uses->words)
        if (!word->lock || table_count(&uses->words) > MOST_USERS / 2)
            table_remove(&uses->words, word);
}

bool futex_uses_accept(struct futex_uses *uses, const struct event *event)
{
    if (event->type == EVENT_RUN_BEGIN)
        futex_uses_deinit(uses);
    if (event->type == EVENT_THREAD_END)
        *VECTOR_AT(&uses->latest, event->thread->slot) = (struct futex_wait){0};
    if (event->type != EVENT_SHOT)
        return false;
    const struct shot *shot = event->shot;
    bool changed = table_count(&uses->users) > MOST_USERS + shot->count;
    if (changed)
        forget(uses);
    uses->shot++;
    for (size_t i = 0; i < shot->count; i++)
        note_sample(uses, shot->samples[i]);
    for (size_t i = 0; table_count(&uses->words) && i < shot->count; i++) {
        struct futex_word *word = uses->latest.items[shot->samples[i]->thread->slot].word;
        if (word && word->asleep)
            changed |= judge(word);
    }
    return changed;
}

bool futex_uses_is_lock(const struct futex_uses *uses, const struct sample *sample)
{
    if (!table_count(&uses->words) || operation_of(sample) < 0)
        return false;
    struct word_key key = key_of(sample);
    const struct futex_word *word = table_find(&uses->words, &key, sizeof key);
    return word && word->lock;
}
