/*
 * Tells one wait of a rank from the next at the same place. While a call lasts, the variables of
 * its callers stand still; between two calls some counter or datum nearly always changes.
 * Of a sleep or a timed futex wait it also tells how long that can still last.
 */
#include "base/clock.h"
#include "base/digest.h"
#include "base/mpi.h"
#include "sampler/calls/calls.h"
#include "sampler/probes/probe.h"

#include <linux/futex.h>
#include <string.h>

#define MOST_BYTES (16 << 10)

/* MPI's own frames are of no use: they count the rounds of their polling. */
static uint32_t find_mpi_caller(const struct walk *walk)
{
    const struct image *other = NULL;
    for (uint32_t i = walk->depth; i-- > 0;) {
        const struct image *image = walk->frames[i].image;
        if (image && image != other && mpi_is_library(image->path))
            return i + 1;
        other = image;
    }
    return 0;
}

/* The C library's frames hold leftovers, such as those of binding a symbol at its first call. */
static uint32_t find_library_caller(const struct walk *walk)
{
    for (uint32_t i = 1; i < walk->depth; i++)
        if (walk->frames[i].image != walk->frames[0].image)
            return i;
    return 0;
}

/* `blocked` allows a digest of a wait outside MPI. */
static uint32_t digest_callers(const struct walk *walk, const struct raw_sample *raw, bool blocked)
{
    uint32_t above_mpi = find_mpi_caller(walk);
    if (walk->end != STACK_ROOT || above_mpi == walk->depth || (!above_mpi && !blocked))
        return 0;
    uint32_t first = above_mpi ? above_mpi : find_library_caller(walk);
    const struct frame_state *state = &walk->states[first];
    uint64_t size = walk->states[walk->depth - 1].sp - state->sp;
    size = size < MOST_BYTES ? size : MOST_BYTES;
    const uint8_t *bytes = raw_sample_stack_at(raw, state->sp, size);
    if (!bytes || (above_mpi && !state->preserved))
        return 0;
    /* A thread that is read from outside shows no registers but those saved on its stack. */
    return digest_bytes(above_mpi ? state->preserved : DIGEST_START, bytes, size) % UINT16_MAX + 1;
}

static bool is_plain_sleep(const struct raw_sample *raw, long number)
{
    const char *name = call_name(number);
    bool selects = name && strstr(name, "select");
    return number == SYS_nanosleep || number == SYS_clock_nanosleep ||
           (selects && !raw->call.arguments[0]);
}

/* Only of the main thread, since the timed waits of a library's helpers tell nothing. */
static bool is_futex_wait(const struct raw_sample *raw, long number)
{
    int operation = (int)raw->call.arguments[1] & FUTEX_CMD_MASK;
    return number == SYS_futex && raw->tid == raw->pid &&
           (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET);
}

/* False if the call's time is a length, and no deadline. */
static bool find_clock(const uint64_t *arguments, long number, clockid_t *clock)
{
    if (number == SYS_futex) {
        *clock = arguments[1] & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC;
        return ((int)arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET;
    }
    *clock = (clockid_t)arguments[0];
    return number == SYS_clock_nanosleep && arguments[1] & TIMER_ABSTIME;
}

static uint32_t read_sleep(const struct raw_sample *raw)
{
    long number = raw_sample_call_number(raw);
    if (!raw_sample_is_blocked(raw) || !(is_plain_sleep(raw, number) || is_futex_wait(raw, number)))
        return 0;
    const uint64_t *arguments = raw->call.arguments;
    uint64_t time[2];
    const uint8_t *copy =
        raw_sample_stack_at(raw, arguments[call_nature(number)->timeout_at], sizeof time);
    if (!copy)
        return 0;
    memcpy(time, copy, sizeof time);
    int64_t unit = call_nature(number)->timeout == TIMEOUT_TIMEVAL ? MICROSECOND : 1;
    if (time[0] > UINT32_MAX || time[1] >= (uint64_t)(SECOND / unit))
        return UINT32_MAX;
    int64_t left_ns = (int64_t)time[0] * SECOND + (int64_t)time[1] * unit;
    /* In whole seconds, so that one sample of the sleep is like the next. */
    clockid_t clock;
    if (find_clock(arguments, number, &clock))
        left_ns = ((left_ns - clock_read(clock)) / SECOND + 1) * SECOND;
    int64_t left_ms = left_ns > 0 ? (left_ns + MILLISECOND - 1) / MILLISECOND : 1;
    return left_ms < UINT32_MAX ? (uint32_t)left_ms : UINT32_MAX;
}

static void *program_create(void *shared, const struct probed_program *program, pid_t tid)
{
    (void)shared, (void)tid;
    return (void *)program;
}

static void describe(void *state, const struct probed_sample *sample)
{
    const struct probed_program *program = state;
    const struct raw_sample *raw = sample->raw;
    if (!sample->walk || program->identity->rank == NO_RANK)
        return;
    sample->message->sample.callers =
        digest_callers(sample->walk, raw, raw_sample_is_blocked(raw) && raw->tid == raw->pid);
    sample->message->sample.sleep_ms = read_sleep(raw);
}

const struct probe callers_probe = {.program_create = program_create, .describe = describe};
