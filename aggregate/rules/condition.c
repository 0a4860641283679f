#include "aggregate/rules/condition.h"

#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <linux/futex.h>
#include <string.h>
#include <strings.h>

/* Beyond enum thread_state, enum descriptor_kind and enum sample_flag. */
#define STATE_QUEUED 100
#define NO_DESCRIPTOR 100
#define FLAG_PAUSE (UINT64_C(1) << 32)

/* What shows that a futex is a lock, when no name does. */
enum {
    EVIDENCE_MUTEX = 1 << 0,
    EVIDENCE_RWLOCK = 1 << 1,
    EVIDENCE_TURNS = 1 << 2,
    EVIDENCE_GIL = 1 << 3,
};

static const char *function_of(const struct frame *frame)
{
    return frame->function;
}

static const char *module_of(const struct frame *frame)
{
    return frame->module ? frame->module->name : NULL;
}

static const char *path_of(const struct frame *frame)
{
    return frame->module ? frame->module->path : NULL;
}

/* A dump may have shortened a Python file's path, which that of its module shows. */
static const char *file_of(const struct frame *frame)
{
    return frame->language == LANGUAGE_PYTHON && frame->module ? frame->module->path : frame->file;
}

static const char *language_of(const struct frame *frame)
{
    return language_name(frame->language);
}

static const char *syscall_of(const struct sample *sample)
{
    return sample->syscall ? sample->syscall : "none";
}

static const char *wchan_of(const struct sample *sample)
{
    return sample->wchan;
}

#define NUMBER_FACT(name)                                                                    \
    static bool name(const struct sample *sample, unsigned argument __attribute__((unused)), \
                     uint64_t *number)

NUMBER_FACT(argument_of)
{
    *number = sample->arguments[argument];
    return sample->syscall;
}

static bool in_futex(const struct sample *sample)
{
    return sample->syscall && !strcmp(sample->syscall, "futex");
}

NUMBER_FACT(futex_operation_of)
{
    *number = (uint32_t)sample->arguments[1] & (uint32_t)FUTEX_CMD_MASK;
    return in_futex(sample);
}

/* The kernel reads 32 bits; the rest of the register may hold a sign or anything. */
NUMBER_FACT(futex_value_of)
{
    *number = (uint32_t)sample->arguments[2];
    return in_futex(sample);
}

NUMBER_FACT(timeout_of)
{
    *number = (uint64_t)sample->timeout_ns;
    return sample->syscall;
}

NUMBER_FACT(state_of)
{
    bool queued = sample->state == STATE_RUNNING && (sample->flags & SAMPLE_QUEUED);
    *number = queued ? STATE_QUEUED : sample->state;
    return true;
}

NUMBER_FACT(flags_of)
{
    *number = sample->flags | (sample->syscall ? SAMPLE_IN_KERNEL : 0);
    const struct stack *stack = sample->stack;
    for (uint32_t i = 0; stack && i < stack->depth; i++) {
        if (stack->frames[i]->flags & FRAME_PAUSE)
            *number |= FLAG_PAUSE;
        if (!(stack->frames[i]->flags & FRAME_INLINE))
            break;
    }
    return true;
}

NUMBER_FACT(descriptor_of)
{
    *number = sample->descriptor ? sample->descriptor->kind : NO_DESCRIPTOR;
    return true;
}

/* An owner was verified, and an rwlock's form rests on 50 bytes: neither comes about by chance. */
NUMBER_FACT(evidence_of)
{
    const struct lock_state *state = &sample->lock.state;
    *number = state->form == LOCK_MUTEX && (state->owner || state->owner_exited) ? EVIDENCE_MUTEX
              : state->form == LOCK_RWLOCK && lock_is_held(state)                ? EVIDENCE_RWLOCK
                                                                                 : 0;
    if (sample->lock.home && sample->lock.home->kind == HOME_GIL)
        *number = EVIDENCE_GIL;
    return true;
}

static const struct keyword futex_operations[] = {
    {"wait", FUTEX_WAIT},
    {"wake", FUTEX_WAKE},
    {"wait_bitset", FUTEX_WAIT_BITSET},
    {"wake_bitset", FUTEX_WAKE_BITSET},
    {"lock_pi", FUTEX_LOCK_PI},
    {"lock_pi2", 13}, /* headers before Linux 5.14 lack it */
    {"unlock_pi", FUTEX_UNLOCK_PI},
    {"wait_requeue_pi", FUTEX_WAIT_REQUEUE_PI},
    {0},
};
static const struct keyword timeouts[] = {
    {"none", (uint64_t)TIMEOUT_NONE},
    {"unknown", (uint64_t)TIMEOUT_UNKNOWN},
    {0},
};
static const struct keyword states[] = {
    {"running", STATE_RUNNING}, {"queued", STATE_QUEUED},   {"sleeping", STATE_SLEEPING},
    {"disk", STATE_DISK},       {"stopped", STATE_STOPPED}, {0},
};
static const struct keyword flags[] = {
    {"kernel", SAMPLE_IN_KERNEL},
    {"pause", FLAG_PAUSE},
    {"loop", SAMPLE_BUSY_LOOP},
    {"mode-unknown", SAMPLE_MODE_UNKNOWN},
    {"fault", SAMPLE_FAULT},
    {"would-not-stop", SAMPLE_WOULD_NOT_STOP},
    {0},
};
static const struct keyword evidence[] = {
    {"mutex", EVIDENCE_MUTEX},
    {"rwlock", EVIDENCE_RWLOCK},
    {"turns", EVIDENCE_TURNS},
    {"gil", EVIDENCE_GIL},
    {0},
};
static const struct keyword descriptors[] = {
    {"file", DESCRIPTOR_FILE},   {"device", DESCRIPTOR_DEVICE}, {"terminal", DESCRIPTOR_TERMINAL},
    {"pipe", DESCRIPTOR_PIPE},   {"socket", DESCRIPTOR_SOCKET}, {"event", DESCRIPTOR_EVENT},
    {"other", DESCRIPTOR_OTHER}, {"none", NO_DESCRIPTOR},       {0},
};

#define WORDS(set) .words = (set), .any_case = true, .callee = true
#define ALL_WORDS WORDS(WORDS_FUNCTION | WORDS_CLASS)

static const struct fact facts[] = {
    {"function", REACH_FRAME, .of_frame = function_of, .callee = true},
    {"module", REACH_FRAME, .of_frame = module_of},
    {"file", REACH_FRAME, .of_frame = file_of},
    {"path", REACH_FRAME, .of_frame = path_of},
    {"language", REACH_FRAME, .of_frame = language_of, .any_case = true},
    {"word", REACH_FRAME, WORDS(WORDS_FUNCTION)},
    {"first-word", REACH_FRAME, WORDS(WORDS_FIRST)},
    {"last-word", REACH_FRAME, WORDS(WORDS_LAST)},
    {"class-word", REACH_FRAME, WORDS(WORDS_CLASS)},
    {"stack", REACH_ANYWHERE, .of_frame = function_of, .callee = true},
    {"leaf", REACH_LEAF, .of_frame = function_of},
    {"call", REACH_CALL, .of_frame = function_of, .callee = true},
    {"site", REACH_SITE, .of_frame = function_of},
    {"module", REACH_ANYWHERE, .of_frame = module_of},
    {"leaf-module", REACH_LEAF, .of_frame = module_of},
    {"call-module", REACH_CALL, .of_frame = module_of},
    {"site-module", REACH_SITE, .of_frame = module_of},
    {"site-file", REACH_SITE, .of_frame = file_of},
    {"entry", REACH_ENTRY, .of_frame = function_of},
    {"own", REACH_OWN, .of_frame = function_of},
    {"script", REACH_SCRIPT, .of_frame = function_of},
    {"script-file", REACH_SCRIPT, .of_frame = file_of},
    {"script-call", REACH_SCRIPT_CALL, .of_frame = function_of, .callee = true},
    {"script-call-module", REACH_SCRIPT_CALL, .of_frame = module_of},
    {"locking", REACH_LOCKING, .of_frame = function_of, .callee = true},
    {"locking-word", REACH_LOCKING, ALL_WORDS},
    {"waiting-word", REACH_WAITING, ALL_WORDS},
    {"leaf-word", REACH_LEAF, ALL_WORDS},
    {"near-word", REACH_NEAR, ALL_WORDS},
    {"runtime", .reach = REACH_RUNTIME, .any_case = true},
    {"routine", .reach = REACH_ROUTINE},
    {"mpi", .reach = REACH_MPI},
    {"helper", .reach = REACH_HELPER, .any_case = true},
    {"syscall", .of_sample = syscall_of, .any_case = true},
    {"wchan", .of_sample = wchan_of},
    {"futex", .number = futex_operation_of, .keywords = futex_operations},
    {"value", .number = futex_value_of},
    {"timeout", .number = timeout_of, .keywords = timeouts},
    {"state", .number = state_of, .keywords = states, .keywords_only = true},
    {"flag", .number = flags_of, .keywords = flags, .keywords_only = true, .bits = true},
    {"descriptor", .number = descriptor_of, .keywords = descriptors, .keywords_only = true},
    {"evidence", .number = evidence_of, .keywords = evidence, .keywords_only = true, .bits = true,
     .spans_shots = true},
    {"arg0", .number = argument_of, .argument = 0},
    {"arg1", .number = argument_of, .argument = 1},
    {"arg2", .number = argument_of, .argument = 2},
    {"arg3", .number = argument_of, .argument = 3},
    {"arg4", .number = argument_of, .argument = 4},
    {"arg5", .number = argument_of, .argument = 5},
};

struct error *fact_by_name(const char *name, bool of_one_frame, const struct fact **fact)
{
    for (size_t i = 0; i < ARRAY_LENGTH(facts); i++) {
        *fact = &facts[i];
        if ((facts[i].reach == REACH_FRAME) == of_one_frame && !strcasecmp(name, facts[i].name))
            return NULL;
    }
    AUTO_FREE char *names = NULL;
    for (size_t i = 0; i < ARRAY_LENGTH(facts); i++)
        if ((facts[i].reach == REACH_FRAME) == of_one_frame)
            text_append(&names, ", ", facts[i].name);
    return error_create(ERROR_USAGE, "'%s' is not a fact; use one of %s", name, names);
}

static const char *parse_number(const char *text, uint64_t *number)
{
    if (!isdigit((unsigned char)*text))
        return NULL;
    char *end;
    errno = 0;
    *number = strtoull(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);
    return errno ? NULL : end;
}

static bool parse_range(const char *word, struct choice *choice)
{
    const char *rest = parse_number(word, &choice->low);
    choice->high = choice->low;
    if (rest && !strncmp(rest, "..", 2))
        rest = parse_number(rest + 2, &choice->high);
    return rest && !*rest && choice->low <= choice->high;
}

static struct error *parse_choice(const struct fact *fact, const char *word, struct choice *choice)
{
    AUTO_FREE char *allowed = NULL;
    for (const struct keyword *keyword = fact->keywords; keyword && keyword->word; keyword++) {
        if (!strcasecmp(word, keyword->word)) {
            choice->low = choice->high = keyword->value;
            return NULL;
        }
        text_append(&allowed, ", ", keyword->word);
    }
    if (!fact->keywords_only) {
        if (parse_range(word, choice))
            return NULL;
        text_append(&allowed, ", ", "a number or LOW..HIGH");
    }
    return error_create(ERROR_USAGE, "%s cannot be '%s'; use %s", fact->name, word, allowed);
}

struct error *condition_add_choice(struct condition *condition, const char *word)
{
    struct choice choice = {.pattern = word};
    if (condition->fact->number)
        TRY(parse_choice(condition->fact, word, &choice));
    VECTOR_PUSH(&condition->choices, choice);
    return NULL;
}

bool condition_matches_name(const struct condition *condition, const char *name)
{
    for (size_t i = 0; name && i < condition->choices.count; i++)
        if (text_matches(condition->choices.items[i].pattern, name))
            return true;
    return false;
}

static bool matches_any(const struct condition *condition, const struct words *words, size_t first,
                        size_t count)
{
    for (size_t i = first; i < words->count && i - first < count; i++)
        if (condition_matches_name(condition, words->items[i]))
            return true;
    return false;
}

bool condition_matches_words(const struct condition *condition, const struct name_words *name)
{
    unsigned set = condition->fact->words;
    const struct words *own = &name->function;
    return (set & WORDS_FUNCTION && matches_any(condition, own, 0, MOST_WORDS)) ||
           (set & WORDS_CLASS && matches_any(condition, &name->class, 0, MOST_WORDS)) ||
           (set & WORDS_FIRST && matches_any(condition, own, 0, 1)) ||
           (set & WORDS_LAST && own->count && matches_any(condition, own, own->count - 1, 1));
}

static bool matches_sample(const struct condition *condition, const struct sample *sample,
                           const struct futex_uses *futexes)
{
    const struct fact *fact = condition->fact;
    if (fact->of_sample)
        return condition_matches_name(condition, fact->of_sample(sample));
    uint64_t number;
    if (!fact->number(sample, fact->argument, &number))
        return false;
    if (fact->spans_shots && futex_uses_is_lock(futexes, sample))
        number |= EVIDENCE_TURNS;
    VECTOR_FOR_EACH (choice, &condition->choices)
        if (fact->bits ? (number & choice->low) != 0
                       : choice->low <= number && number <= choice->high)
            return true;
    return false;
}

bool condition_holds_for_sample(const struct condition *condition, const struct sample *sample,
                                const struct futex_uses *futexes)
{
    return matches_sample(condition, sample, futexes) != condition->negated;
}
