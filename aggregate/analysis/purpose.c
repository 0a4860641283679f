#include "aggregate/analysis/purpose.h"

#include "aggregate/rules/words.h"
#include "base/mpi.h"
#include "base/text.h"

#include <stdio.h>
#include <string.h>

#define FIRST_EPHEMERAL_PORT 32768
#define MOST_PORTS 1000
/* The site and its callers, which may be a wrapper, a queue, and the function that uses it. */
#define OWN_FRAMES_READ 3

static const struct {
    const char *name, *label;
} names[PURPOSE_COUNT] = {
    [PURPOSE_NONE] = {"none", "nothing"},
    [PURPOSE_LOCK] = {"lock", "a lock"},
    [PURPOSE_SPIN] = {"spin", "others"},
    [PURPOSE_DISK] = {"disk", "the disk"},
    [PURPOSE_REPLY] = {"reply", "a reply"},
    [PURPOSE_INPUT] = {"input", "input"},
    [PURPOSE_OUTPUT] = {"output", "a reader"},
    [PURPOSE_REQUEST] = {"request", "requests"},
    [PURPOSE_SIGNAL] = {"signal", "a signal"},
    [PURPOSE_CHILD] = {"child", "a child"},
    [PURPOSE_SLEEP] = {"sleep", "a timer"},
    [PURPOSE_STOPPED] = {"stopped", "SIGCONT"},
    [PURPOSE_BARRIER] = {"barrier", "a barrier"},
    [PURPOSE_JOIN] = {"join", "a result"},
    [PURPOSE_WORK] = {"work", "work"},
    [PURPOSE_ROOM] = {"room", "queue space"},
    [PURPOSE_RESOURCE] = {"resource", "a resource"},
    [PURPOSE_CONDITION] = {"condition", "a condition"},
};

/* Within one name the first row that has a word wins, so that `pop_connection` is a resource. */
static const struct {
    enum purpose purpose;
    const char *words;
    const char *classes; /* few tell: a thread pool's methods wait for all kinds of things */
} vocabulary[] = {
    {PURPOSE_SLEEP, " sleep nap backoff ", ""},
    {PURPOSE_BARRIER, " barrier ", " barrier "},
    {PURPOSE_RESOURCE, " connection conn borrow lease checkout permit ", ""},
    {PURPOSE_ROOM, " push put enqueue submit offer send emplace produce ", ""},
    {PURPOSE_JOIN, " join future latch ", " future latch "},
    {PURPOSE_WORK,
     " pop take dequeue recv receive consume task job work idle notesleep futexsleep ", ""},
};

const char *purpose_name(enum purpose purpose)
{
    return names[purpose].name;
}

const char *purpose_label(enum purpose purpose)
{
    return names[purpose].label;
}

void purposes_deinit(struct purposes *purposes)
{
    VECTOR_DEINIT(&purposes->by_frame);
    table_deinit(&purposes->listening);
}

static bool has_word(const struct words *words, const char *list)
{
    for (size_t i = 0; i < words->count; i++) {
        char padded[WORD_SIZE + 2];
        snprintf(padded, sizeof padded, " %s ", words->items[i]);
        if (strstr(list, padded))
            return true;
    }
    return false;
}

static enum purpose read_name(const char *function)
{
    struct name_words name;
    name_words_split(function, &name);
    for (size_t i = 0; i < ARRAY_LENGTH(vocabulary); i++)
        if (has_word(&name.function, vocabulary[i].words) ||
            has_word(&name.class, vocabulary[i].classes))
            return vocabulary[i].purpose;
    return PURPOSE_CONDITION;
}

static enum purpose read_frame(struct purposes *purposes, const struct frame *frame)
{
    uint8_t *known = VECTOR_AT(&purposes->by_frame, frame->id);
    if (!*known)
        *known =
            1 + (frame->flags & FRAME_NAMELESS ? PURPOSE_CONDITION : read_name(frame->function));
    return *known - 1;
}

/* The innermost name that tells, unless a queue turns out to hold connections or the like. */
static enum purpose by_names(struct purposes *purposes, const struct stack *stack,
                             const struct site *site)
{
    enum purpose found = PURPOSE_CONDITION;
    for (uint32_t i = 0; site && i < stack->depth && i < site->index + OWN_FRAMES_READ; i++) {
        /* `handle_connection` or `run_job` says what the thread is for, and not its wait. */
        if (stack->frames[i] == site->entry && i != site->index)
            break;
        enum purpose named = read_frame(purposes, stack->frames[i]);
        if (found == PURPOSE_CONDITION || (found == PURPOSE_WORK && named == PURPOSE_RESOURCE))
            found = named;
    }
    return found;
}

static long port_of(const char *address)
{
    const char *colon = address ? strrchr(address, ':') : NULL;
    return colon ? strtol(colon + 1, NULL, 10) : 0;
}

static bool is_inbound(struct purposes *purposes, const struct descriptor *socket)
{
    if (socket->protocol && text_starts_with(socket->protocol, "unix"))
        return socket->listener || socket->local;
    long local = port_of(socket->local), remote = port_of(socket->remote);
    if (socket->listener && table_count(&purposes->listening) < MOST_PORTS)
        table_get(&purposes->listening, &local, sizeof local, 0, NULL);
    return socket->listener || !remote || table_find(&purposes->listening, &local, sizeof local) ||
           (local < FIRST_EPHEMERAL_PORT && remote >= FIRST_EPHEMERAL_PORT);
}

static bool leads_to_itself(const struct descriptor *descriptor, const struct sample *sample)
{
    return descriptor->kind == DESCRIPTOR_PIPE && !descriptor->peer_shared &&
           descriptor->peer_pid == sample->thread->process->pid;
}

static enum purpose of_read(struct purposes *purposes, const struct descriptor *descriptor,
                            const struct sample *sample)
{
    if (!descriptor)
        return PURPOSE_INPUT;
    switch (descriptor->kind) {
    case DESCRIPTOR_SOCKET:
        /* A socket may be described before its addresses are known. */
        if (!descriptor->protocol ||
            (!descriptor->local && !text_starts_with(descriptor->protocol, "unix")))
            return PURPOSE_INPUT;
        return is_inbound(purposes, descriptor) ? PURPOSE_REQUEST : PURPOSE_REPLY;
    case DESCRIPTOR_TERMINAL:
    case DESCRIPTOR_EVENT:
        return PURPOSE_REQUEST;
    default:
        return leads_to_itself(descriptor, sample) ? PURPOSE_WORK : PURPOSE_INPUT;
    }
}

static bool is_pair(const struct descriptor *socket)
{
    return socket && socket->protocol && text_starts_with(socket->protocol, "unix") &&
           !socket->local && !socket->remote;
}

/* As that with which asyncio's loop is woken. */
static bool is_own_pair(const struct descriptor *socket, const struct sample *sample)
{
    return is_pair(socket) && socket->peer_pid == sample->thread->process->pid;
}

/* An event loop always watches a pipe or an eventfd of its own too, which decides nothing. */
static enum purpose of_poll(struct purposes *purposes, const struct sample *sample)
{
    const struct watched_set *watch = sample->watch;
    const struct descriptor *first = watch->count ? watch->descriptors[0] : NULL;
    if (watch->total == 1 && !is_own_pair(first, sample))
        return of_read(purposes, first, sample);
    bool inbound = watch->count < watch->total, reply = false, input = false;
    for (uint32_t i = 0; i < watch->count; i++) {
        const struct descriptor *descriptor = watch->descriptors[i];
        if (descriptor->kind == DESCRIPTOR_EVENT ||
            descriptor->peer_pid == sample->thread->process->pid)
            continue;
        enum purpose purpose = of_read(purposes, descriptor, sample);
        inbound |= purpose == PURPOSE_REQUEST;
        reply |= purpose == PURPOSE_REPLY;
        input |= purpose == PURPOSE_INPUT && descriptor->peer_pid;
    }
    return inbound ? PURPOSE_REQUEST
           : reply ? PURPOSE_REPLY
           : input ? PURPOSE_INPUT
                   : PURPOSE_REQUEST;
}

static bool calls(const struct sample *sample, const char *pattern)
{
    return sample->syscall && text_matches(pattern, sample->syscall);
}

static enum purpose of_blocked_call(const struct sample *sample)
{
    const struct descriptor *descriptor = sample->descriptor;
    if (calls(sample, "connect"))
        return PURPOSE_REPLY;
    if (calls(sample, "*fork") || calls(sample, "clone*"))
        return PURPOSE_CHILD;
    if (descriptor && descriptor->kind != DESCRIPTOR_FILE && descriptor->kind != DESCRIPTOR_OTHER &&
        (calls(sample, "*write*") || calls(sample, "send*")) && sample->state == STATE_SLEEPING)
        return leads_to_itself(descriptor, sample) ? PURPOSE_ROOM : PURPOSE_OUTPUT;
    bool on_file = descriptor && descriptor->kind == DESCRIPTOR_FILE;
    return on_file || sample->state == STATE_DISK ? PURPOSE_DISK : PURPOSE_NONE;
}

/* Neither end of a socketpair has connected. A thread awaits replies deeper than its own loop. */
static bool is_served_pair(const struct descriptor *socket, const struct site *site)
{
    return is_pair(socket) && site && site->frame == site->entry;
}

/* Some shells, and `timeout`, wait for their command by its SIGCHLD. */
static enum purpose of_signal_wait(const struct sample *sample)
{
    return mpi_plumbing(sample->thread->process->name) == PLUMBING_WRAPPER ? PURPOSE_CHILD
                                                                           : PURPOSE_SIGNAL;
}

static enum purpose of_idle(struct purposes *purposes, const struct sample *sample,
                            const struct verdict *verdict)
{
    static const struct {
        const char *kind;
        enum purpose purpose;
    } by_kind[] = {{"stopped", PURPOSE_STOPPED}, {"join", PURPOSE_JOIN},
                   {"child", PURPOSE_CHILD},     {"start", PURPOSE_NONE},
                   {"sleep", PURPOSE_SLEEP},     {"accept", PURPOSE_REQUEST},
                   {"driver", PURPOSE_WORK},     {"device", PURPOSE_WORK},
                   {"nccl", PURPOSE_WORK},       {"gloo", PURPOSE_WORK}};
    if (sample->descriptor && sample->descriptor->listener)
        is_inbound(purposes, sample->descriptor);
    for (size_t i = 0; i < ARRAY_LENGTH(by_kind); i++)
        if (!strcmp(verdict->kind, by_kind[i].kind))
            return by_kind[i].purpose;
    if (!strcmp(verdict->kind, "input") && is_served_pair(sample->descriptor, verdict->site))
        return PURPOSE_REQUEST;
    if (!strcmp(verdict->kind, "input"))
        return of_read(purposes, sample->descriptor, sample);
    if (sample->watch)
        return of_poll(purposes, sample);
    if (calls(sample, "io_*"))
        return PURPOSE_INPUT;
    enum purpose named = by_names(purposes, sample->stack, verdict->site);
    if (calls(sample, "*pause") || calls(sample, "rt_sig*"))
        return named == PURPOSE_SLEEP ? PURPOSE_SLEEP : of_signal_wait(sample);
    if (calls(sample, "*select*") || calls(sample, "*poll*"))
        return named == PURPOSE_SLEEP ? PURPOSE_SLEEP : PURPOSE_REQUEST;
    /* A scheduler's spare worker "sleeps" until it is woken. */
    return named == PURPOSE_SLEEP && sample->timeout_ns == TIMEOUT_NONE ? PURPOSE_WORK : named;
}

enum purpose purposes_judge(struct purposes *purposes, const struct sample *sample,
                            const struct verdict *verdict)
{
    if (verdict->category == CATEGORY_USER)
        return PURPOSE_NONE;
    if (verdict->category == CATEGORY_LOCK)
        return PURPOSE_LOCK;
    if (verdict->category == CATEGORY_SYSCALL)
        return sample->state == STATE_RUNNING ? PURPOSE_NONE : of_blocked_call(sample);
    if (!strcmp(verdict->kind, "barrier"))
        return PURPOSE_BARRIER;
    if (verdict->category == CATEGORY_IDLE)
        return of_idle(purposes, sample, verdict);
    return !category_awaited(verdict->category, verdict->kind) &&
                   by_names(purposes, sample->stack, verdict->site) == PURPOSE_BARRIER
               ? PURPOSE_BARRIER
               : PURPOSE_SPIN;
}
