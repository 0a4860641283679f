/* Gives samples their Python frames, threads their Python names, and the GIL its holder. */
#include "base/clock.h"
#include "base/text.h"
#include "sampler/probes/python/merge.h"
#include "sampler/probes/python/naming.h"
#include "sampler/probes/python/thread_names.h"
#include "sampler/probes/python_capture.h"
#include "sampler/unwind/image_cache.h"

#define MOST_REREADS 3 /* of a blocked thread whose frames were not found */
#define MOST_BATCHES_BETWEEN_SEARCHES 100
#define NAME_LIFETIME (2 * SECOND)

/* What the programs of a run share. */
struct python_store {
    struct table images;
    struct python_names names;
    struct table warnings; /* that have been given */
};

struct python_thread {
    pid_t tid;
    int32_t inner_tid;
    uint64_t states[PYTHON_STATES_OF_THREAD];
    unsigned rereads;
    char *name;
    char kernel_name[PROC_NAME_SIZE];
    int64_t named_ns;
    unsigned named_batch, names_read;
};

/* Makes a search that keeps failing ever rarer. */
struct backoff {
    unsigned next_batch, failures;
};

struct python_program {
    struct python_store *store;
    const struct probed_program *program;
    struct python_placement interpreter, executable;
    enum python_search status;
    struct python_runtime runtime;
    struct backoff start_search, state_search;
    struct table threads; /* by tid */
    struct table owners;  /* of thread states: a tid by address */
    struct thread_names names;
};

static void *run_create(struct probe_run *run)
{
    (void)run;
    return NEW(struct python_store);
}

static void run_destroy(void *shared)
{
    struct python_store *store = shared;
    table_deinit(&store->images);
    table_deinit(&store->warnings);
    python_names_deinit(&store->names);
    free(store);
}

static void request(const struct python_program *python, const struct python_request *request)
{
    _Static_assert(sizeof *request <= PROBE_REQUEST_SIZE, "a request must fit");
    probe_request(python->program, PROBE_PYTHON, request, sizeof *request);
}

/* Takes over the text. */
static void warn_once(const struct python_program *python, char *text)
{
    bool added;
    table_get(&python->store->warnings, text, strlen(text), 0, &added);
    if (added)
        queue_warn(python->program->run->queue, text);
    else
        free(text);
}

static bool backoff_allows(struct backoff *backoff, unsigned batch)
{
    if (batch < backoff->next_batch)
        return false;
    backoff->failures += backoff->failures < MOST_BATCHES_BETWEEN_SEARCHES;
    backoff->next_batch = batch + backoff->failures;
    return true;
}

static struct python_thread *thread_of(struct python_program *python, pid_t tid)
{
    struct python_thread *thread =
        table_get(&python->threads, &tid, sizeof tid, sizeof *thread, NULL);
    thread->tid = tid;
    return thread;
}

static void set_states(struct python_program *python, struct python_thread *thread,
                       const uint64_t states[PYTHON_STATES_OF_THREAD])
{
    for (size_t i = 0; i < PYTHON_STATES_OF_THREAD; i++) {
        pid_t *owner = table_find(&python->owners, &thread->states[i], sizeof *states);
        if (owner && *owner == thread->tid)
            table_remove(&python->owners, owner);
    }
    memcpy(thread->states, states, sizeof thread->states);
    for (size_t i = 0; i < PYTHON_STATES_OF_THREAD && states[i]; i++)
        *(pid_t *)table_get(&python->owners, &states[i], sizeof *states, sizeof(pid_t), NULL) =
            thread->tid;
}

/* An empty hint for each live thread, by its id in the target's PID namespace. */
static void list_threads(struct python_program *python, const struct target_reader *target,
                         struct table *hints)
{
    AUTO_FREE pid_t *tids = NULL;
    size_t count = 0;
    target_read_threads(target, &tids, &count);
    for (size_t i = 0; i < count; i++) {
        const struct python_thread *known = table_find(&python->threads, &tids[i], sizeof *tids);
        struct target_reader reader = target_through(target, tids[i]);
        int32_t inner = !python->runtime.addresses.namespaced ? tids[i]
                        : known && known->inner_tid           ? known->inner_tid
                                                              : target_inner_tid(&reader);
        if (inner)
            *(struct python_request *)table_get(hints, &inner, sizeof inner,
                                                sizeof(struct python_request), NULL) =
                (struct python_request){PYTHON_HINT, tids[i], .hint.inner_tid = inner};
    }
}

static void add_to_hint(struct table *hints, const struct target_reader *target,
                        const struct python_state *state)
{
    int32_t tids[PYTHON_TID_CANDIDATES];
    python_state_tids(target, state, tids);
    struct python_request *found = NULL;
    for (size_t i = 0; i < PYTHON_TID_CANDIDATES && !found; i++)
        found = table_find(hints, &tids[i], sizeof *tids);
    for (size_t i = 0; found && i < PYTHON_STATES_OF_THREAD; i++) {
        if (!found->hint.states[i]) {
            found->hint.states[i] = state->address;
            return;
        }
    }
}

/* Tells the first half where each thread's states are, which it has no time to search for. */
static void search_states(struct python_program *python, const struct target_reader *target)
{
    struct table hints = {0};
    python_state_list states = {0};
    list_threads(python, target, &hints);
    python_states_list(&python->runtime, target, LIMIT_THREADS, &states);
    VECTOR_FOR_EACH (state, &states)
        add_to_hint(&hints, target, state);
    if (states.count && states.items[0].interpreter != states.items[states.count - 1].interpreter)
        request(python, &(struct python_request){.type = PYTHON_SUBINTERPRETERS});
    TABLE_FOR_EACH (struct python_request, found, &hints) {
        if (!found->hint.states[0])
            continue;
        struct python_thread *thread = thread_of(python, found->tid);
        thread->inner_tid = found->hint.inner_tid;
        set_states(python, thread, found->hint.states);
        request(python, found);
    }
    VECTOR_DEINIT(&states);
    table_deinit(&hints);
}

static void begin_reading(struct python_program *python, const struct target_reader *target)
{
    struct python_runtime *runtime = &python->runtime;
    AUTO_FREE char *version = NULL;
    python->status =
        python_runtime_read(target, &python->interpreter, &python->executable, runtime, &version);
    if (python->status == PYTHON_UNSUPPORTED)
        warn_once(python, xasprintf("%s runs %s, so its stacks are native only; the releases of "
                                    "CPython 3.%d to 3.%d have Python frames",
                                    python->program->identity->name, version, PYTHON_OLDEST_MINOR,
                                    PYTHON_NEWEST_MINOR));
    if (python->status != PYTHON_FOUND)
        return;
    request(python, &(struct python_request){PYTHON_LAYOUT, .layout = runtime->layout});
    request(python, &(struct python_request){PYTHON_ADDRESSES, .addresses = runtime->addresses});
    search_states(python, target);
}

static struct python_placement study_code(struct python_program *python, uint64_t address,
                                          bool is_program)
{
    struct python_placement placed = {0};
    if (space_find(python->program->space, address, &placed.placement) == FOUND_CODE)
        placed.image =
            python_image_study(&python->store->images, &placed.placement.cached->image, is_program);
    return placed;
}

/* Of the program itself, or else of the first library that is `image` or is named like Python's. */
static void find_interpreter(struct python_program *python, const struct image *image)
{
    uint64_t generation, start = 0;
    const struct maps *maps = space_maps(python->program->space, &generation);
    if (!maps->mappings.count)
        return;
    VECTOR_FOR_EACH (mapping, &maps->mappings)
        if (!start && mapping->kind == MAPPING_FILE &&
            (image ? !strcmp(mapping->path, image->path)
                   : text_starts_with(text_base_name(mapping->path), "libpython3.") &&
                         strcmp(text_base_name(mapping->path), "libpython3.so") != 0))
            start = mapping->start;
    struct python_placement found = python->executable =
        study_code(python, maps->mappings.items->start, true);
    if (start && (image || !found.image || !found.image->is_interpreter))
        found = study_code(python, start, false);
    if (found.image && found.image->is_interpreter)
        python->interpreter = found;
}

/* It may be loaded at any time, and be part of any library. */
static void find_interpreter_in(struct python_program *python, const struct walk *walk)
{
    const struct image *last = NULL;
    for (uint32_t i = 0; i < walk->depth && !python->interpreter.image; i++) {
        const struct image *image = walk->frames[i].image;
        if (image && image != last &&
            python_image_study(&python->store->images, image, false)->is_interpreter)
            find_interpreter(python, image);
        last = image;
    }
}

static void *program_create(void *shared, const struct probed_program *program, pid_t tid)
{
    struct python_program *python = NEW(struct python_program);
    *python = (struct python_program){shared, program, .status = PYTHON_NOT_STARTED};
    request(python, &(struct python_request){.type = PYTHON_FORGET});
    find_interpreter(python, NULL);
    if (python->interpreter.image)
        begin_reading(python, PROGRAM_TARGET(program, tid));
    return python;
}

static void end_thread(void *state, pid_t tid)
{
    static const uint64_t none[PYTHON_STATES_OF_THREAD];
    struct python_program *python = state;
    struct python_thread *thread = table_find(&python->threads, &tid, sizeof tid);
    if (!thread)
        return;
    set_states(python, thread, none);
    free(thread->name);
    table_remove(&python->threads, thread);
}

static void program_destroy(void *state)
{
    struct python_program *python = state;
    TABLE_FOR_EACH (struct python_thread, thread, &python->threads)
        end_thread(python, thread->tid);
    table_deinit(&python->owners);
    thread_names_deinit(&python->names);
    free(python);
}

static struct lock_state gil_state(const struct python_program *python, uint64_t holder)
{
    const pid_t *owner = table_find(&python->owners, &holder, sizeof holder);
    return (struct lock_state){LOCK_MUTEX, holder != 0, owner ? *owner : 0,
                               .owner_pid = owner ? python->program->pid : 0};
}

static void describe_gil(const struct python_program *python, const struct python_gil *gil,
                         struct message *message)
{
    struct lock_use *use = &message->sample.lock;
    if (!gil->address || !message->sample.syscall)
        return;
    *use = (struct lock_use){
        .address = gil->address, .turns = use->turns, .state = gil_state(python, gil->holder)};
    message->lock_site = (struct lock_site){true, HOME_GIL, .path = "Python's GIL"};
}

/* A thread is often named just after it has started, and seldom later. */
static void describe_name(struct python_program *python, struct python_thread *thread,
                          const struct probed_sample *sample, uint64_t pthread)
{
    const struct raw_sample *raw = sample->raw;
    unsigned batch = python->program->run->batch;
    bool overwritten = raw->stat.state && strcmp(thread->kernel_name, raw->stat.name) != 0;
    bool young = thread->names_read < MOST_REREADS && thread->named_batch != batch;
    if (!overwritten && !young && raw->time_ns - thread->named_ns < NAME_LIFETIME)
        return;
    if (overwritten)
        memcpy(thread->kernel_name, raw->stat.name, sizeof thread->kernel_name);
    thread->named_ns = raw->time_ns;
    thread->named_batch = batch;
    thread->names_read++;
    const struct target_reader *target = PROGRAM_TARGET(python->program, raw->tid);
    AUTO_FREE char *name =
        thread_names_find(&python->names, &python->runtime, target, batch, pthread);
    /* Once a thread has ended, its pthread_t goes to the next. */
    if (name && text_compare(name, thread->name) && target_inner_tid(target)) {
        free(thread->name);
        thread->name = xstrdup(name);
    } else if (!overwritten || !thread->name) {
        return;
    }
    queue_post(python->program->run->queue,
               &(struct message){MESSAGE_RENAME, .thread = sample->message->thread,
                                 .owned = xstrdup(thread->name)});
}

static bool add_frames(struct python_program *python, const struct probed_sample *sample,
                       const struct python_copy *copy)
{
    struct python_names *names = &python->store->names;
    AUTO_FREE struct location *locations = xcalloc(copy->frame_count, sizeof *locations);
    bool was_full = names->full;
    python_names_find(names, &python->runtime.layout, copy, locations);
    if (names->full && !was_full)
        warn_once(python,
                  xstrdup("too many Python functions and lines were seen to list: the later "
                          "ones count as one, [other Python code]"));
    return python_merge(python->interpreter.image, sample->raw, sample->walk, copy, locations,
                        sample->message);
}

static void note_unread(struct python_program *python, struct python_thread *thread,
                        const struct probed_sample *sample)
{
    const struct raw_sample *raw = sample->raw;
    sample->message->sample.flags |= SAMPLE_SCRIPT_UNREAD;
    if (raw->perf != PERF_NOT_TRIED)
        return;
    if (python->status == PYTHON_FOUND &&
        backoff_allows(&python->state_search, python->program->run->batch))
        search_states(python, PROGRAM_TARGET(python->program, raw->tid));
    if (raw_sample_is_blocked(raw) && thread->rereads++ < MOST_REREADS)
        probe_request_read(python->program, raw->tid);
}

static void describe(void *state, const struct probed_sample *sample)
{
    struct python_program *python = state;
    const struct raw_sample *raw = sample->raw;
    if (sample->walk && !python->interpreter.image)
        find_interpreter_in(python, sample->walk);
    if (!sample->walk || !python->interpreter.image)
        return;
    if (python->status == PYTHON_NOT_STARTED &&
        backoff_allows(&python->start_search, python->program->run->batch))
        begin_reading(python, PROGRAM_TARGET(python->program, raw->tid));
    if (python->status == PYTHON_UNSUPPORTED)
        return;

    struct python_thread *thread = thread_of(python, raw->tid);
    const struct python_copy *copy = raw_sample_attachment(raw, ATTACHMENT_PYTHON);
    /* The program before an execve may have been another Python. */
    if (copy &&
        (python->status != PYTHON_FOUND || copy->runtime != python->runtime.addresses.runtime))
        copy = NULL;
    bool has_frames = copy && copy->frame_count;
    if (has_frames && memcmp(thread->states, copy->states, sizeof copy->states) != 0)
        set_states(python, thread, copy->states);
    if (copy)
        describe_gil(python, &copy->gil, sample->message);
    if (has_frames)
        describe_name(python, thread, sample, copy->pthread);
    if (has_frames && add_frames(python, sample, copy))
        thread->rereads = 0;
    else if (has_frames || (copy && copy->torn) ||
             python_walk_has_frames(python->interpreter.image, raw, sample->walk))
        note_unread(python, thread, sample);
}

static void take_record(void *state, const void *data, size_t size)
{
    const struct python_program *python = state;
    const struct range_reading *gils = data;
    for (size_t i = 0; python->status == PYTHON_FOUND && i < size / sizeof *gils; i++) {
        struct reading reading = {.address = gils[i].range.address};
        if (!gils[i].ended)
            reading.lock =
                gil_state(python, python_gil_holder(&python->runtime.layout, gils[i].bytes));
        queue_post(python->program->run->queue,
                   &(struct message){MESSAGE_READING, python->program->live, .reading = reading});
    }
}

const struct probe python_probe = {
    .capture_state_size = sizeof(struct python_capture),
    .capture_deinit = python_capture_deinit,
    .copy = python_capture_copy,
    .read_process = python_capture_read_process,
    .note_sample = python_capture_note_sample,
    .note_exit = python_capture_note_exit,
    .take_request = python_capture_take_request,
    .run_create = run_create,
    .run_destroy = run_destroy,
    .program_create = program_create,
    .program_destroy = program_destroy,
    .describe = describe,
    .take_record = take_record,
    .end_thread = end_thread,
};
