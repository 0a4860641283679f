/*
 * Takes any bytes as an ELF file, and works out rules and frame sizes all over its code. The seeds
 * are tests/targets/unwind/plugin.c, built small with each kind of unwind table.
 * fuzz runs: 4000
 */
#include "sampler/unwind/dwarf/stepper.h"
#include "sampler/unwind/rule.h"
#include "tests/fuzz/fuzz.h"

enum {
    CODE_BYTES = 96
};

static bool read_anything(void *context, uint64_t address, uint64_t *word)
{
    (void)context;
    *word = address + 8;
    return true;
}

static void explore(struct stepper *stepper, struct cached_image *cached, uint64_t start)
{
    struct code code = code_from(image_code_at(&cached->image, start), start);
    arch.frame_span(code, start + CODE_BYTES / 2);
    arch.stub_slot(code, start);
    if (arch.find_epilogue)
        arch.find_epilogue(code, start, false, &(struct epilogue){0});
    arch.frame_shape(code, start + CODE_BYTES / 2);
    for (uint64_t offset = 0; offset < CODE_BYTES; offset += 5) {
        const struct rule *rule = rule_find(cached, start + offset, offset % 2);
        struct fde fde;
        struct registers callee = {.known = UINT64_MAX}, caller;
        if (cfi_find(&cached->cfi, &cached->image, start + offset, &fde) &&
            stepper_load(stepper, &fde, start + offset))
            stepper_step(stepper, &callee, (struct memory){read_anything, NULL}, &caller);
        for (unsigned i = 0; i < rule->count; i++)
            if (rule->recoveries[i].base > REGISTER_SCRATCH ||
                rule->recoveries[i].target > REGISTER_SCRATCH)
                abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < sizeof(Elf64_Ehdr))
        return 0;
    AUTO_FREE uint8_t *bytes = xmemdup(data, size);
    struct cached_image cached = {.image = {.bytes = bytes, .size = size}};
    struct stepper *stepper = stepper_create();
    fingerprint_init(&cached.fingerprint, &cached.image);
    explore(stepper, &cached, ((const Elf64_Ehdr *)bytes)->e_entry);
    for (size_t i = 0; i < ARRAY_LENGTH(cached.rules); i++)
        table_deinit(&cached.rules[i]);
    cfi_deinit(&cached.cfi);
    fingerprint_deinit(&cached.fingerprint);
    stepper_destroy(stepper);
    return 0;
}
