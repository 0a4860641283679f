/* Takes any bytes as a Go program. The seeds are those that tests/unit/test_go_table.c makes. */
#include "sampler/symbols/go_names.h"
#include "sampler/unwind/rule.h"
#include "tests/fuzz/fuzz.h"

enum {
    FUNCTIONS = 4
};

static void explore(struct cached_image *cached, const struct go_names *names, uint64_t address)
{
    source_frames frames = {0};
    if (go_names_find(names, address, &frames) != (frames.count > 0))
        abort();
    source_frames_deinit(&frames);
    free(go_names_starting_at(names, address));
    rule_find(cached, address, address % 2);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < sizeof(Elf64_Ehdr))
        return 0;
    AUTO_FREE uint8_t *bytes = xmemdup(data, size);
    struct cached_image cached = {.image = {.bytes = bytes, .size = size}};
    struct go_names names;
    struct go_function function;
    go_names_init(&names, &cached.image);
    for (uint64_t i = 0; i < FUNCTIONS; i++)
        for (uint64_t at = 0; at < 32 && go_function(&names.table, i, &function); at += 9)
            explore(&cached, &names, function.start + at);
    for (size_t i = 0; i < ARRAY_LENGTH(cached.rules); i++)
        table_deinit(&cached.rules[i]);
    cfi_deinit(&cached.cfi);
    return 0;
}
