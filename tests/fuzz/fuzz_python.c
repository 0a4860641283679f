/*
 * Takes any bytes as the memory of a Python process, and reads a thread's frames and an object's
 * attribute from it. The first byte chooses the version. fuzz runs: 3000
 */
#include "sampler/probes/python/naming.h"
#include "sampler/probes/python/objects.h"
#include "sampler/probes/python_capture.h"
#include "tests/fuzz/fuzz.h"

#define MEMORY_SIZE 4096

/* It repeats through the address space, and its words are small, so that pointers lead somewhere.
 */
static size_t read_memory(const struct target_reader *target, const struct memory_range *ranges,
                          size_t count, void *bytes)
{
    const uint8_t *memory = target->context;
    uint8_t *out = bytes;
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < ranges[i].size; j++)
            *out++ = memory[(ranges[i].address + j) % MEMORY_SIZE];
    return (size_t)(out - (uint8_t *)bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct python_capture capture = {.runtime.addresses = {8, 16, .code = {0, 8}}};
    const struct python_layout *layout = &capture.runtime.layout;
    if (!size || !python_layout_of_version(data[0] % 16, data[0] & 16, &capture.runtime.layout))
        return 0;
    static uint8_t memory[MEMORY_SIZE];
    memset(memory, 0, sizeof memory);
    memcpy(memory, data, size < sizeof memory ? size : sizeof memory);
    struct target_reader target = {&(struct target_operations){.read = read_memory},
                                   .context = memory};

    static struct raw_sample *draft;
    draft = draft ? draft : raw_sample_create_draft();
    *draft = (struct raw_sample){.call.number = data[0] & 32 ? SYS_futex : SYSCALL_NONE};
    python_capture_copy(&capture, &target, draft);
    const struct python_copy *copy = raw_sample_attachment(draft, ATTACHMENT_PYTHON);
    if (!copy || copy->frame_count > PYTHON_MOST_FRAMES || (copy->torn && copy->frame_count))
        abort();
    struct python_names names = {0};
    static struct location locations[PYTHON_MOST_FRAMES];
    python_names_find(&names, layout, copy, locations);
    python_names_deinit(&names);
    python_attribute(layout, &target, 64, "_name");
    return 0;
}
