/* Any text is refused with a line number, or gives rules that can judge samples. fuzz runs: 4000 */
#include "aggregate/rules/classifier.h"
#include "base/text.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

static void judge_samples(struct rules *rules)
{
    static const struct module module = {.path = "/app", .name = "app"};
    static const struct frame leaf = {0, &module, .function = "ticket_lock", .flags = FRAME_PAUSE};
    static const struct frame root = {1, .function = "work", .file = "a.c", .callee = "my_send"};
    static const struct frame *const frames[] = {&leaf, &root};
    static const struct stack stack = {0, STACK_ROOT, ARRAY_LENGTH(frames), .frames = frames};
    static const struct sample samples[] = {
        {.stack = &stack},
        {.stack = &stack, .state = STATE_SLEEPING, .syscall = "futex", .arguments = {1, 0x89, 2}},
        {.state = STATE_DISK, .wchan = "folio_wait_bit"},
    };
    struct classifier *classifier = classifier_create(rules);
    for (size_t i = 0; i < ARRAY_LENGTH(samples); i++) {
        struct verdict verdict = classifier_judge(classifier, &samples[i]);
        if (verdict.category >= CATEGORY_COUNT || !verdict.kind || !verdict.rule->line)
            abort();
    }
    classifier_destroy(classifier);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = xstrndup(size ? (const char *)data : "", size);
    struct rules *rules;
    struct error *error = rules_create(text, "mine", &rules);
    if (!error)
        judge_samples(rules);
    else if (!text_starts_with(error->message, "mine:") ||
             !strtoul(error->message + strlen("mine:"), NULL, 10))
        abort();
    error_destroy(error);
    rules_destroy(rules);
    return 0;
}
