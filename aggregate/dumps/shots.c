#include "aggregate/dumps/shots.h"

#include "aggregate/dumps/calls.h"
#include "base/clock.h"
#include "base/limits.h"
#include "base/text.h"

#include <string.h>

struct live_thread {
    struct thread thread;
    uint64_t shot; /* the latest that it was in */
};

static void dump_deinit(struct dump *dump)
{
    VECTOR_DEINIT(&dump->threads);
    table_deinit(&dump->ids);
    table_deinit(&dump->holders);
    *dump = (struct dump){0};
}

void shots_deinit(struct shots *shots)
{
    dump_deinit(&shots->open);
    dump_deinit(&shots->held);
    table_deinit(&shots->threads);
    table_deinit(&shots->warned);
    VECTOR_DEINIT(&shots->free_slots);
}

struct error *shots_warn(struct shots *shots, const char *warning)
{
    bool added = false;
    if (warning && shots->begun)
        table_get(&shots->warned, warning, strlen(warning), 0, &added);
    return added ? SINK_SEND(shots->sink, EVENT_WARNING, warning,
                             intern_pool_text(shots->pool, warning))
                 : NULL;
}

static const struct frame *find_main(const struct stack *stack)
{
    for (uint32_t i = stack ? stack->depth : 0; i-- > 0;)
        if (stack->frames[i]->language == LANGUAGE_NATIVE &&
            !strcmp(stack->frames[i]->function, "main"))
            return stack->frames[i];
    return NULL;
}

/* The first thread has the process's id. It is gdb's thread 1, except in a core file. */
static struct process describe_process(const struct dump *dump, bool of_core)
{
    const struct dumped_thread *first = NULL, *listed_first = dump->threads.items;
    const struct stack *stack = listed_first->sample.stack;
    struct process process = {
        .pid = dump->pid ? dump->pid : listed_first->pid,
        .name = dump->name                                             ? dump->name
                : stack && stack->frames[0]->language == LANGUAGE_JAVA ? "java"
                                                                       : "process",
        .rank = NO_RANK,
        .signal = {.number = dump->signal, .tid = dump->signal ? listed_first->tid : 0}};
    VECTOR_FOR_EACH (thread, &dump->threads) {
        if (dump->pid ? thread->tid == dump->pid : find_main(thread->sample.stack) != NULL) {
            first = thread;
            break;
        }
        first = thread->number == 1 && !of_core ? thread : first;
    }
    if (!first || dump->name)
        return process;
    const struct frame *start = find_main(first->sample.stack);
    process.pid = first->tid ? first->tid : process.pid;
    if (first->name || (start && start->module))
        process.name = first->name ? first->name : start->module->name;
    return process;
}

/* Ends the threads that were last seen before that shot. */
static struct error *end_threads(struct shots *shots, uint64_t shot)
{
    TABLE_FOR_EACH (struct live_thread, live, &shots->threads) {
        if (live->shot >= shot)
            continue;
        TRY(SINK_SEND(shots->sink, EVENT_THREAD_END, thread, &live->thread));
        VECTOR_PUSH(&shots->free_slots, live->thread.slot);
        table_remove(&shots->threads, live);
    }
    return NULL;
}

static struct error *enter_process(struct shots *shots, const struct process *process)
{
    if (!shots->begun) {
        shots->run = (struct run){.version = STACKSHOT_VERSION, .stop = STOP_ALL, .dumped = true};
        shots->begun = true;
        TRY(SINK_SEND(shots->sink, EVENT_RUN_BEGIN, run, &shots->run));
    } else if (process->pid != shots->process.pid ||
               process->signal.number != shots->process.signal.number ||
               strcmp(process->name, shots->process.name) != 0) {
        TRY(end_threads(shots, UINT64_MAX));
        TRY(SINK_SEND(shots->sink, EVENT_PROCESS_END, process, &shots->process));
    }
    shots->process = *process;
    return NULL;
}

static int32_t key_of(const struct dumped_thread *thread)
{
    return thread->tid ? thread->tid : -thread->number;
}

static bool is_in_dump(const struct dump *dump, int32_t key)
{
    const size_t *index = table_find(&dump->ids, &key, sizeof key);
    return key_of(&dump->threads.items[index ? *index : 0]) == key;
}

static const struct thread *enter_thread(struct shots *shots, const struct dumped_thread *dumped)
{
    int32_t key = key_of(dumped);
    const char *name = dumped->name ? dumped->name : shots->process.name;
    bool added;
    struct live_thread *live = table_get(&shots->threads, &key, sizeof key, sizeof *live, &added);
    if (added) {
        uint32_t slot = shots->free_slots.count ? shots->free_slots.items[--shots->free_slots.count]
                                                : table_count(&shots->threads) - 1;
        live->thread = (struct thread){
            .slot = slot, .process = &shots->process, .tid = dumped->tid, .name = name};
    }
    live->thread.renames += strcmp(live->thread.name, name) != 0;
    live->thread.name = name;
    live->shot = shots->count;
    return &live->thread;
}

/* Only a tool that shows holders gives a lock its form. `turns` tells that it was read anew. */
static void find_holder(const struct shots *shots, const struct dump *dump, struct lock_use *use)
{
    const int32_t *holder = table_find(&dump->holders, &use->address, sizeof use->address);
    if (use->state.form == LOCK_OPAQUE)
        return;
    use->turns = shots->count;
    use->state.word = use->state.form == LOCK_RWLOCK ? LOCK_WRITE_PHASE | LOCK_WRITE_LOCKED : 1;
    use->state.owner = holder ? *holder : 0;
    use->state.owner_pid = holder ? shots->process.pid : 0;
}

/* In a core file, the thread that took the signal is gdb's first, and the one that `bt` shows. */
static void take_core_signal(struct shots *shots, const struct dump *dump, struct process *process)
{
    VECTOR_FOR_EACH (thread, &dump->threads) {
        bool first =
            thread->tid ? thread->number == 1 : dump->threads.count == 1 && thread->number <= 1;
        if (!shots->core_signal || !first)
            continue;
        process->signal = (struct fatal_signal){.number = shots->core_signal, .tid = thread->tid};
        shots->core_signal = 0;
    }
}

static struct error *send_shot(struct shots *shots, struct dump *dump)
{
    struct process process = describe_process(dump, shots->core_signal);
    take_core_signal(shots, dump, &process);
    TRY(enter_process(shots, &process));
    shots->count++;
    /* Those that have gone end first, so that no more slots are in use than a dump has threads. */
    TABLE_FOR_EACH (struct live_thread, live, &shots->threads)
        if (is_in_dump(dump, *(const int32_t *)table_key(live)))
            live->shot = shots->count;
    TRY(end_threads(shots, shots->count));
    AUTO_FREE const struct sample **samples = xcalloc(dump->threads.count, sizeof *samples);
    struct shot shot = {.weight_ns = SECOND, .samples = samples};
    VECTOR_FOR_EACH (thread, &dump->threads) {
        thread->sample.thread = enter_thread(shots, thread);
        find_holder(shots, dump, &thread->sample.lock);
        samples[shot.count++] = &thread->sample;
        TRY(shots_warn(shots, call_doubt(&thread->sample)));
    }
    return SINK_SEND(shots->sink, EVENT_SHOT, shot, &shot);
}

static struct error *send_held(struct shots *shots)
{
    bool has_frames = false;
    VECTOR_FOR_EACH (thread, &shots->held.threads)
        has_frames |= thread->sample.stack != NULL;
    shots->frameless |= shots->held.threads.count && !has_frames;
    struct error *error = has_frames ? send_shot(shots, &shots->held) : NULL;
    dump_deinit(&shots->held);
    return error;
}

/* Whether all of `part` is a stack of `whole`, or its frame 0, which gdb prints on each stop. */
static bool stack_repeats(const struct stack *part, const struct stack *whole)
{
    if (!part || !whole || (part->depth != 1 && part->depth != whole->depth))
        return false;
    for (uint32_t i = 0; i < part->depth; i++)
        if (part->frames[i]->address != whole->frames[i]->address ||
            part->frames[i]->line != whole->frames[i]->line ||
            (part->depth > 1 && part->frames[i]->function != whole->frames[i]->function))
            return false;
    return true;
}

/* People type `bt` and `thread apply all bt` at one stop, which shows a thread twice. */
static bool dump_repeats(const struct dump *part, const struct dump *whole)
{
    if (!part->threads.count || !whole->threads.count || part->threads.items->listed)
        return false;
    VECTOR_FOR_EACH (thread, &part->threads) {
        const struct stack *stack = thread->sample.stack;
        if (!whole->threads.items->listed && stack && stack->depth > 1)
            return false;
        bool found = thread->tid && table_find(&whole->ids, &thread->tid, sizeof thread->tid);
        for (size_t i = 0; !found && i < whole->threads.count; i++)
            found = stack_repeats(stack, whole->threads.items[i].sample.stack);
        if (!found)
            return false;
    }
    return true;
}

static struct error *close_dump(struct shots *shots)
{
    if (dump_repeats(&shots->open, &shots->held))
        dump_deinit(&shots->open);
    if (!shots->open.threads.count)
        return NULL;
    if (dump_repeats(&shots->held, &shots->open))
        dump_deinit(&shots->held);
    TRY(send_held(shots));
    shots->held = shots->open;
    shots->open = (struct dump){0};
    return NULL;
}

/* gdb counts down to thread 1, or with -ascending up from it. pt-eustack-resolver counts by ids. */
static bool begins_another(const struct dump *dump, const struct dumped_thread *thread)
{
    if (!dump->threads.count)
        return false;
    const struct dumped_thread *last = &dump->threads.items[dump->threads.count - 1];
    int32_t negated = -thread->number;
    if (last->listed != thread->listed || last->inferior != thread->inferior ||
        !last->number != !thread->number || !(last->number || last->tid) ||
        !(thread->number || thread->tid))
        return true;
    if (last->listed && last->number == 1 &&
        (dump->threads.count > 1 || (thread->number != 2 && thread->number != thread->tid)))
        return true;
    return table_find(&dump->ids, &thread->tid, sizeof thread->tid) ||
           table_find(&dump->ids, &negated, sizeof negated);
}

struct error *shots_add(struct shots *shots, const struct dumped_thread *thread)
{
    struct dump *dump = &shots->open;
    if (begins_another(dump, thread))
        TRY(close_dump(shots));
    if (dump->threads.count == LIMIT_THREADS)
        return error_create(ERROR_FORMAT, "a dump has more than the limit of %d threads",
                            LIMIT_THREADS);
    int32_t ids[] = {thread->tid, -thread->number};
    for (size_t i = 0; i < ARRAY_LENGTH(ids); i++)
        if (ids[i])
            *(size_t *)table_get(&dump->ids, &ids[i], sizeof *ids, sizeof(size_t), NULL) =
                dump->threads.count;
    VECTOR_PUSH(&dump->threads, *thread);
    return NULL;
}

struct error *shots_divide(struct shots *shots)
{
    TRY(close_dump(shots));
    TRY(send_held(shots));
    shots->core_signal = 0;
    return NULL;
}

void shots_cut(struct shots *shots, int32_t tid)
{
    const size_t *index = table_find(&shots->open.ids, &tid, sizeof tid);
    struct sample *sample = index ? &shots->open.threads.items[*index].sample : NULL;
    if (sample && sample->stack)
        sample->stack = intern_pool_cut(shots->pool, sample->stack);
}

void shots_note_holder(struct shots *shots, uint64_t lock, int32_t tid)
{
    *(int32_t *)table_get(&shots->open.holders, &lock, sizeof lock, sizeof tid, NULL) = tid;
}

void shots_note_holder_named(struct shots *shots, uint64_t lock, const char *name)
{
    const struct dumped_thread *found = NULL;
    VECTOR_FOR_EACH (thread, &shots->open.threads) {
        if (thread->name == name && found)
            return;
        found = thread->name == name ? thread : found;
    }
    if (found)
        shots_note_holder(shots, lock, found->tid);
}

struct error *shots_end(struct shots *shots)
{
    return shots->begun
               ? SINK_SEND(shots->sink, EVENT_RUN_END, end, &(struct run_end){.reason = END_DONE})
               : NULL;
}
