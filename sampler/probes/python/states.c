#include "sampler/probes/python/states.h"

#include "base/limits.h"

#include <pthread.h>

bool python_state_read(const struct python_runtime *runtime, const struct target_reader *target,
                       uint64_t address, struct python_state *state)
{
    const uint16_t *at = runtime->layout.at;
    size_t size = 0;
    for (enum python_field field = THREAD_NEXT; field <= THREAD_TID; field++)
        size = at[field] > size ? at[field] : size;
    uint8_t bytes[PYTHON_HEAD_SIZE];
    if (!address || !target_read_exactly(target, address, bytes, size + sizeof(uint64_t)))
        return false;
    *state = (struct python_state){address,
                                   word_at(bytes, at[THREAD_NEXT]),
                                   word_at(bytes, at[THREAD_INTERPRETER]),
                                   word_at(bytes, at[THREAD_FRAME]),
                                   word_at(bytes, at[THREAD_PTHREAD]),
                                   at[THREAD_TID] ? int_at(bytes, at[THREAD_TID]) : 0};
    return true;
}

void python_state_tids(const struct target_reader *target, const struct python_state *state,
                       int32_t tids[PYTHON_TID_CANDIDATES])
{
    /* glibc's on x86-64 and aarch64; musl 1.2's on both; musl 1.1's. */
    static const uint16_t offsets[PYTHON_TID_CANDIDATES - 1] = {720, 208, 48, 32, 56};
    uint8_t bytes[720 + sizeof *tids];
    size_t size = target_read(target, state->pthread, bytes, sizeof bytes);
    for (size_t i = 0; i < ARRAY_LENGTH(offsets); i++)
        tids[i] = offsets[i] + sizeof *tids <= size ? int_at(bytes, offsets[i]) : 0;
    tids[ARRAY_LENGTH(offsets)] = state->tid;
}

void python_states_list(const struct python_runtime *runtime, const struct target_reader *target,
                        size_t most, python_state_list *states)
{
    const uint16_t *at = runtime->layout.at;
    uint64_t interpreter = read_word(target, runtime->addresses.interpreters);
    for (size_t i = 0; interpreter && i < PYTHON_MOST_INTERPRETERS; i++) {
        struct python_state state = {.next =
                                         read_word(target, interpreter + at[INTERPRETER_THREADS])};
        for (size_t count = 0; count < most && states->count < LIMIT_THREADS; count++) {
            if (!python_state_read(runtime, target, state.next, &state) ||
                state.interpreter != interpreter)
                break;
            VECTOR_PUSH(states, state);
        }
        interpreter = read_word(target, interpreter + at[INTERPRETER_NEXT]);
    }
}

struct memory_range python_gil_range(const struct python_layout *layout, uint64_t address)
{
    return (struct memory_range){
        address, layout->minor == 6 ? sizeof address : layout->at[GIL_LOCKED] + sizeof(int32_t)};
}

struct memory_range python_gil_around(const struct python_runtime *runtime,
                                      const struct target_reader *target, uint64_t interpreter,
                                      uint64_t futex)
{
    const uint16_t *at = runtime->layout.at;
    uint64_t gil = runtime->addresses.runtime + at[RUNTIME_GIL];
    if (at[INTERPRETER_GIL])
        gil = read_word(target, interpreter + at[INTERPRETER_GIL]);
    struct memory_range parts = {gil + at[GIL_CONDITION],
                                 2 * (sizeof(pthread_cond_t) + sizeof(pthread_mutex_t))};
    /* 3.6's are static variables, and it has no other futex among those. */
    if (runtime->layout.minor == 6)
        parts = runtime->addresses.data;
    return gil && futex - parts.address < parts.size ? python_gil_range(&runtime->layout, gil)
                                                     : (struct memory_range){0};
}

uint64_t python_gil_holder(const struct python_layout *layout, const uint8_t *bytes)
{
    bool locked = layout->minor == 6 || int_at(bytes, layout->at[GIL_LOCKED]) == 1;
    return locked ? word_at(bytes, layout->at[GIL_HOLDER]) : 0;
}
