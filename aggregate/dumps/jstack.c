/* HotSpot's thread dumps, as jstack, `jcmd Thread.print` and SIGQUIT give them. */
#include "aggregate/dumps/tools.h"
#include "base/text.h"

#include <string.h>

#define JAVA_MODULE "[java]"

/* "main" #1 prio=5 tid=0x7f nid=0x1a2b runnable. From JDK 19 on, nid is decimal. */
static struct error *take_heading(struct builder *builder, const char *line)
{
    const char *closing = strrchr(line, '"'), *nid = strstr(closing, " nid=");
    unsigned long tid = nid ? strtoul(nid + strlen(" nid="), NULL, 0) : 0;
    AUTO_FREE char *name = xstrndup(line + 1, (size_t)(closing - line - 1));
    TRY(builder_begin_thread(
        builder, (struct dumped_thread){
                     .tid = tid <= INT32_MAX ? (int32_t)tid : 0, .name = name, .listed = true}));
    builder->needs_frames = true;
    builder->hint.state = HINT_RUNS;
    return NULL;
}

static bool is_heading(const char *line)
{
    const char *closing = strrchr(line, '"');
    return *line == '"' && closing > line && strstr(closing, " nid=");
}

/* java.lang.Thread.run(java.base@17.0.2/Thread.java:833), or java.base@17/java.lang.Thread.run( */
static struct error *take_frame(struct builder *builder, const char *text)
{
    const char *opening = strchr(text, '('), *name = text;
    const char *slash = memchr(text, '/', (size_t)(opening - text));
    /* A lambda's class is Main$$Lambda$1/0x00000008, which differs from run to run. */
    bool lambda = slash && slash[1] >= '0' && slash[1] <= '9';
    const char *method = lambda ? memchr(slash, '.', (size_t)(opening - slash)) : NULL;
    if (slash && !lambda)
        name = slash + 1 + (slash[1] == '/');
    struct printed_frame frame = {(uint32_t)builder->frames.count, .language = LANGUAGE_JAVA,
                                  .module = xstrdup(JAVA_MODULE)};
    frame.function =
        method ? xasprintf("%.*s%.*s", (int)(slash - text), text, (int)(opening - method), method)
               : xstrndup(name, (size_t)(opening - name));
    AUTO_FREE char *place = xstrndup(opening + 1, strcspn(opening + 1, ")"));
    frame.in_native_method = text_ends_with(place, "Native Method");
    printed_frame_set_source(&frame, text_base_name(place));
    struct error *error = builder_add_frame(builder, &frame);
    printed_frame_deinit(&frame);
    return error;
}

static uint64_t address_in(const char *line)
{
    const char *address = strstr(line, "0x");
    return address ? strtoull(address, NULL, 16) : 0;
}

/* A thread parks on a queue or a latch as it does on a lock, and only the class tells. */
static enum lock_form form_of_class(const char *line)
{
    if (strstr(line, "ReadWriteLock$") || strstr(line, "StampedLock"))
        return LOCK_RWLOCK;
    return strstr(line, "ReentrantLock$") ? LOCK_MUTEX : LOCK_OPAQUE;
}

static void take_lock(struct jstack_state *state, struct builder *builder, const char *line)
{
    struct thread_hint *hint = &builder->hint;
    uint64_t address = address_in(line);
    if (text_starts_with(line, "waiting ")) {
        state->awaited = address;
        state->skips_next = !address;
        /* The state is read apart from the frames, and may be older. */
        if (state->blocked || !text_starts_with(line, "waiting on"))
            *hint = (struct thread_hint){HINT_WAITS, .lock = address, .form = LOCK_MUTEX};
    } else if (text_starts_with(line, "parking ") && form_of_class(line) != LOCK_OPAQUE) {
        hint->lock = address;
        hint->form = form_of_class(line);
    } else if (text_starts_with(line, "locked <") || text_starts_with(line, "<0x")) {
        if (state->skips_next && state->blocked)
            hint->lock = address;
        state->awaited = state->skips_next ? address : state->awaited;
        state->skips_next = false;
        if (address && address != state->awaited)
            VECTOR_PUSH(&builder->held, address);
    }
}

static void take_state(struct jstack_state *state, struct thread_hint *hint, const char *word)
{
    state->blocked = text_starts_with(word, "BLOCKED");
    *hint = (struct thread_hint){state->blocked || strstr(word, "WAITING") ? HINT_WAITS : HINT_RUNS,
                                 .timed = text_starts_with(word, "TIMED"),
                                 .form = state->blocked ? LOCK_MUTEX : LOCK_OPAQUE};
}

/* Without -l, only the report on deadlocks says who holds a ReentrantLock. */
static bool take_deadlock(struct jstack_state *state, struct builder *builder, const char *line)
{
    if (text_starts_with(line, "waiting for ownable synchronizer ")) {
        state->wanted = address_in(line);
        return true;
    }
    if (!state->wanted || !scan_text(&line, "which is held by \"") || !*line)
        return false;
    AUTO_FREE char *printed = xstrndup(line, strlen(line) - 1);
    shots_note_holder_named(&builder->shots, state->wanted,
                            intern_pool_text(&builder->pool, printed));
    state->wanted = 0;
    return true;
}

struct error *jstack_take_line(struct jstack_state *state, struct builder *builder,
                               const char *line, bool *taken)
{
    *taken = true;
    state->in_thread &= builder->hint.state != HINT_NONE;
    if (text_starts_with(line, "Full thread dump ")) {
        *state = (struct jstack_state){0};
        return builder_divide(builder);
    }
    if (is_heading(line)) {
        *state = (struct jstack_state){.in_thread = true};
        return take_heading(builder, line);
    }
    if (!state->in_thread) {
        *taken = take_deadlock(state, builder, line);
        return NULL;
    }
    /* What follows the threads repeats some of their stacks, and a log may have exceptions. */
    if (text_starts_with(line, "JNI global ref") ||
        text_starts_with(line, "Found one Java-level") ||
        text_starts_with(line, "Exception in thread ")) {
        state->in_thread = false;
        return builder_end_thread(builder);
    }
    /* Mail breaks a long frame at its first space, and a terminal anywhere. */
    bool wrapped = state->after_at;
    state->after_at = !strcmp(line, "at");
    bool is_frame = scan_text(&line, "at ") || wrapped;
    if (is_frame && text_matches("*(*)*", line))
        return take_frame(builder, line);
    if (is_frame && text_matches("*.*", line) && strcspn(line, "(") <= strcspn(line, " "))
        builder->end = STACK_UNFINISHED;
    else if (scan_text(&line, "java.lang.Thread.State: "))
        take_state(state, &builder->hint, line);
    else if (scan_text(&line, "- "))
        take_lock(state, builder, line);
    else
        *taken = false;
    return NULL;
}
