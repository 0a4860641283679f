#include "sampler/pipeline/facts.h"

#include "base/clock.h"
#include "base/text.h"
#include "sampler/capture/calls.h"

#include <string.h>
#include <sys/syscall.h>

#define CALL_SITES_LIMIT 4096

/* How long a call that has been seen to block is not believed to have no timeout. */
#define BLOCKING_MEMORY (2 * SECOND)

struct call_site {
    long number;
    uint8_t code[ARCH_CALL_CODE_SIZE];
    bool has_code;
    int64_t blocked_ns; /* when a thread was last seen blocked here */
};

void fact_store_deinit(struct fact_store *store)
{
    table_deinit(&store->strings);
}

void call_sites_deinit(struct call_sites *sites)
{
    table_deinit(&sites->by_pc);
}

static struct call_site *site_of(struct call_sites *sites, const struct capture *capture)
{
    if (table_count(&sites->by_pc) > CALL_SITES_LIMIT)
        table_deinit(&sites->by_pc);
    uint64_t pc = capture->registers.value[REGISTER_PC];
    bool added;
    struct call_site *site = table_get(&sites->by_pc, &pc, sizeof pc, sizeof *site, &added);
    if (added)
        site->number = SYSCALL_UNKNOWN;
    return site;
}

/* A call that has returned, or been resumed through restart_syscall, has lost its number. */
static long recover_number(struct call_site *site, const struct capture *capture)
{
    long number = capture->call.number;
    if (number != SYSCALL_UNKNOWN && number != SYS_restart_syscall)
        return site->number = number;
    if (!site->has_code)
        site->has_code = proc_read_memory(capture->task->tid,
                                          capture->registers.value[REGISTER_PC] - sizeof site->code,
                                          site->code, sizeof site->code) == sizeof site->code;
    long in_code = site->has_code ? arch.call_in_code(site->code, site->number) : SYSCALL_UNKNOWN;
    if (in_code != SYSCALL_UNKNOWN || number == SYSCALL_UNKNOWN)
        return in_code;
    /* Through syscall(2), whose number is not in the code. Few calls can be resumed. */
    return call_nature(site->number)->timeout == TIMEOUT_OPAQUE ? site->number : number;
}

static bool read_target(const struct capture *capture, uint64_t address, void *out, size_t size)
{
    const uint8_t *copied = copy_find(&capture->copy, address, size);
    if (copied)
        memcpy(out, copied, size);
    return copied || proc_read_memory(capture->task->tid, address, out, size) == size;
}

static int64_t timeout_of(const struct capture *capture, const struct call_nature *nature)
{
    uint64_t argument = capture->call.arguments[nature->timeout_at];
    if (nature->timeout == TIMEOUT_MILLISECONDS)
        return (int)argument < 0 ? TIMEOUT_NONE : (int)argument * MILLISECOND;
    if (nature->timeout == TIMEOUT_ABSENT || !argument)
        return TIMEOUT_NONE;
    uint64_t time[2], unit = nature->timeout == TIMEOUT_TIMEVAL ? MICROSECOND : 1;
    if (nature->timeout == TIMEOUT_OPAQUE || !read_target(capture, argument, time, sizeof time) ||
        time[0] > INT32_MAX || time[1] >= SECOND / unit)
        return TIMEOUT_UNKNOWN;
    return (int64_t)(time[0] * SECOND + time[1] * unit);
}

static const char *keep_text(struct fact_store *store, const char *bytes)
{
    AUTO_FREE char *clean = text_clean(bytes);
    return table_intern(&store->strings, clean);
}

static void derive_call(struct fact_store *store, struct call_sites *sites,
                        const struct capture *capture, struct sample *sample)
{
    struct call_site *site = site_of(sites, capture);
    long number = recover_number(site, capture);
    const struct call_nature *nature = call_nature(number);
    sample->flags |= SAMPLE_IN_KERNEL;
    sample->syscall = call_name(number);
    if (!sample->syscall && number >= 0) {
        AUTO_FREE char *numbered = xasprintf("syscall_%ld", number % 100000);
        sample->syscall = keep_text(store, numbered);
    }
    for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
        sample->arguments[i] = nature->kept >> i & 1 ? capture->call.arguments[i] : 0;
    sample->timeout_ns = timeout_of(capture, nature);
    if (sample->state != STATE_RUNNING)
        site->blocked_ns = capture->time_ns;
    /* What is left of a timeout changes all the time, and nothing is left when it runs out. */
    if ((nature->traits & CALL_COUNTS_DOWN) && sample->timeout_ns >= 0 &&
        (sample->timeout_ns || capture->time_ns - site->blocked_ns < BLOCKING_MEMORY))
        sample->timeout_ns = TIMEOUT_UNKNOWN;
}

static bool is_running_fault(const struct capture *capture)
{
    uint8_t code[ARCH_FAULT_CODE_SIZE];
    return (capture->flags & SAMPLE_IN_KERNEL) ||
           (read_target(capture, capture->registers.value[REGISTER_PC], code, sizeof code) &&
            arch.confirm_fault(code, &capture->registers));
}

void facts_derive(struct fact_store *store, struct call_sites *sites, const struct capture *capture,
                  struct sample *sample)
{
    *sample = (struct sample){.state = capture->state,
                              .flags = capture->flags,
                              .cpu = capture->state == STATE_UNREADABLE ? -1 : capture->stat.cpu,
                              .timeout_ns = TIMEOUT_NONE};
    if (capture->waking == WAKING_WOKEN)
        sample->state = STATE_SLEEPING;
    if (capture->wchan[0])
        sample->wchan = keep_text(store, capture->wchan);
    bool running = capture->state == STATE_RUNNING;
    if (capture->task->target->untouchable || !capture->registers.known) {
        if (running && !(sample->flags & SAMPLE_IN_KERNEL))
            sample->flags |= SAMPLE_MODE_UNKNOWN;
    } else if (capture->call.number == SYSCALL_FAULT) {
        if (!running || is_running_fault(capture))
            sample->flags |= SAMPLE_IN_KERNEL | (running ? SAMPLE_FAULT : 0);
    } else if (capture->call.number != SYSCALL_NONE) {
        derive_call(store, sites, capture, sample);
    }
}
