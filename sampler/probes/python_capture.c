#include "sampler/probes/python_capture.h"

#include "sampler/probes/python/code.h"

/* New states go to the head of their list. The second half searches all of it when need be. */
#define NEWEST_STATES 8

void python_capture_deinit(void *state)
{
    struct python_capture *capture = state;
    table_deinit(&capture->hints);
    watch_deinit(&capture->gils);
    *capture = (struct python_capture){0};
}

/* The threads of a numerical library need no search. */
static bool may_run_python(const struct python_runtime *runtime, const struct raw_sample *draft)
{
    struct memory_range code = runtime->addresses.code;
    if (draft->registers.value[REGISTER_PC] - code.address < code.size)
        return true;
    size_t first = draft->piece_count ? -draft->pieces[0].address % 8 : 0;
    for (size_t at = first; at + 8 <= draft->stack_size; at += 8)
        if (word_at(draft->bytes, at) - code.address < code.size)
            return true;
    return false;
}

static bool is_own(const struct target_reader *target, const struct python_copy *head,
                   const struct python_state *state)
{
    /* While a thread lives, its pthread_t is its own. */
    if (head->pthread)
        return state->pthread == head->pthread;
    int32_t tids[PYTHON_TID_CANDIDATES];
    python_state_tids(target, state, tids);
    for (size_t i = 0; i < PYTHON_TID_CANDIDATES; i++)
        if (tids[i] == head->inner_tid)
            return true;
    return false;
}

/* What has been found of one thread. */
struct finding {
    struct python_copy *head;
    uint64_t interpreter; /* of its innermost state */
    size_t count;
    struct frame_chain chains[PYTHON_STATES_OF_THREAD];
};

static void consider(const struct python_runtime *runtime, const struct target_reader *target,
                     const struct raw_sample *draft, const struct python_state *state,
                     struct finding *found)
{
    struct python_copy *head = found->head;
    for (size_t i = 0; i < found->count; i++)
        if (head->states[i] == state->address)
            return;
    if (found->count == PYTHON_STATES_OF_THREAD || !is_own(target, head, state))
        return;
    head->pthread = state->pthread;
    struct frame_chain *chain = &found->chains[found->count];
    bool torn = !python_frames_follow(&runtime->layout, target, draft, state, chain);
    head->torn |= torn;
    found->interpreter = found->interpreter ? found->interpreter : state->interpreter;
    /* One without frames may be freed, or be waiting for the thread that this one is starting. */
    if (torn || chain->frames.count)
        head->states[found->count++] = state->address;
}

static void find_states(const struct python_capture *capture, const struct target_reader *target,
                        const struct raw_sample *draft, const struct python_hint *hint,
                        struct finding *found)
{
    const struct python_runtime *runtime = &capture->runtime;
    struct python_state hinted;
    for (size_t i = 0; hint && i < PYTHON_STATES_OF_THREAD; i++)
        if (python_state_read(runtime, target, hint->states[i], &hinted))
            consider(runtime, target, draft, &hinted, found);
    if (found->count && !capture->subinterpreters)
        return;
    python_state_list newest = {0};
    python_states_list(runtime, target, NEWEST_STATES, &newest);
    VECTOR_FOR_EACH (state, &newest)
        consider(runtime, target, draft, state, found);
    VECTOR_DEINIT(&newest);
}

static int compare_anchors(const void *left, const void *right)
{
    uint64_t a = ((const struct frame_chain *)left)->outermost_anchor;
    uint64_t b = ((const struct frame_chain *)right)->outermost_anchor;
    return (a > b) - (a < b);
}

/* Into the first. Only anchors tell in which order one thread has entered several interpreters. */
static bool join_chains(struct finding *found)
{
    struct frame_chain *whole = found->chains;
    qsort(found->chains, found->count, sizeof *whole, compare_anchors);
    for (const struct frame_chain *chain = whole + 1; chain < whole + found->count; chain++) {
        if (!whole->outermost_anchor ||
            whole->frames.count + chain->frames.count > PYTHON_MOST_FRAMES)
            return false;
        VECTOR_FOR_EACH (frame, &chain->frames)
            VECTOR_PUSH(&whole->frames, *frame);
        whole->outermost_anchor = chain->outermost_anchor;
    }
    return true;
}

static void copy_gil(const struct python_runtime *runtime, const struct target_reader *target,
                     uint64_t interpreter, uint64_t futex, struct python_copy *head)
{
    uint8_t bytes[WATCH_SIZE];
    struct memory_range gil = python_gil_around(runtime, target, interpreter, futex);
    if (gil.size && target_read_exactly(target, gil.address, bytes, gil.size))
        head->gil = (struct python_gil){gil.address, python_gil_holder(&runtime->layout, bytes)};
}

static void copy_collector(const struct python_runtime *runtime, const struct target_reader *target,
                           uint64_t interpreter, struct python_copy *head)
{
    const uint16_t *at = runtime->layout.at;
    uint64_t state = at[INTERPRETER_GC] ? interpreter + at[INTERPRETER_GC]
                                        : runtime->addresses.runtime + at[RUNTIME_GC];
    if (at[GC_SIZE] && (int32_t)read_word(target, state + at[GC_COLLECTING]))
        head->collector = (struct memory_range){state, at[GC_SIZE]};
}

void python_capture_copy(const void *state, const struct target_reader *target,
                         struct raw_sample *draft)
{
    const struct python_capture *capture = state;
    const struct python_runtime *runtime = &capture->runtime;
    if (!runtime->addresses.interpreters)
        return;
    const struct python_hint *hint = table_find(&capture->hints, &draft->tid, sizeof draft->tid);
    if (!(hint && hint->states[0]) && !may_run_python(runtime, draft))
        return;
    struct python_copy head = {runtime->addresses.runtime, .inner_tid = draft->tid};
    if (hint) {
        head.inner_tid = hint->inner_tid;
        head.pthread = hint->pthread;
    } else if (runtime->addresses.namespaced && !(head.inner_tid = target_inner_tid(target))) {
        return;
    }

    struct finding found = {.head = &head};
    find_states(capture, target, draft, hint, &found);
    long call = raw_sample_call_number(draft);
    if (call == SYS_futex || call == SYS_restart_syscall)
        copy_gil(runtime, target, found.interpreter, draft->call.arguments[0], &head);
    else if (found.count && draft->listed_state == STATE_RUNNING)
        copy_collector(runtime, target, found.interpreter, &head);

    AUTO_FREE struct python_copy *copy = NULL;
    if (found.count && !head.torn && join_chains(&found))
        copy = python_code_copy(runtime, target, found.chains, &head);
    head.torn = found.count && !copy;
    raw_sample_attach(draft, ATTACHMENT_PYTHON, copy ? copy : &head,
                      python_copy_size(copy ? copy : &head));
    for (size_t i = 0; i < PYTHON_STATES_OF_THREAD; i++)
        VECTOR_DEINIT(&found.chains[i].frames);
}

void python_capture_read_process(void *state, const struct target_reader *target,
                                 const struct probe_output *output)
{
    struct watch *gils = &((struct python_capture *)state)->gils;
    watch_read(gils, target);
    if (gils->changes.count)
        probe_output_add(output, gils->changes.items,
                         gils->changes.count * sizeof *gils->changes.items);
}

static struct python_hint *hint_of(struct python_capture *capture, pid_t tid)
{
    return table_get(&capture->hints, &tid, sizeof tid, sizeof(struct python_hint), NULL);
}

void python_capture_note_sample(void *state, const struct raw_sample *raw)
{
    struct python_capture *capture = state;
    const struct python_copy *copy = raw_sample_attachment(raw, ATTACHMENT_PYTHON);
    watch_unpin(&capture->gils, raw->tid);
    if (!copy)
        return;
    struct python_hint *hint = hint_of(capture, raw->tid);
    hint->inner_tid = copy->inner_tid;
    if (copy->frame_count) {
        hint->pthread = copy->pthread;
        memcpy(hint->states, copy->states, sizeof hint->states);
    }
    struct memory_range gil = python_gil_range(&capture->runtime.layout, copy->gil.address);
    if (gil.address)
        watch_pin(&capture->gils, raw->tid, (struct watched_range){gil.address, gil.size, 0});
}

void python_capture_note_exit(void *state, pid_t tid)
{
    struct python_capture *capture = state;
    struct python_hint *hint = table_find(&capture->hints, &tid, sizeof tid);
    if (hint)
        table_remove(&capture->hints, hint);
    watch_unpin(&capture->gils, tid);
}

void python_capture_take_request(void *state, const void *data)
{
    struct python_capture *capture = state;
    const struct python_request *request = data;
    switch (request->type) {
    case PYTHON_FORGET:
        python_capture_deinit(capture);
        break;
    case PYTHON_LAYOUT:
        capture->runtime.layout = request->layout;
        break;
    case PYTHON_ADDRESSES:
        capture->runtime.addresses = request->addresses;
        break;
    case PYTHON_HINT:
        *hint_of(capture, request->tid) = request->hint;
        break;
    case PYTHON_SUBINTERPRETERS:
        capture->subinterpreters = true;
        break;
    }
}
