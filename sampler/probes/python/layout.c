#include "sampler/probes/python/layout.h"

#define DEBUG_OFFSETS_SIZE 1024

static const struct version {
    unsigned minor;
    bool free_threaded;
    struct {
        uint16_t value;
        uint16_t published; /* where _Py_DebugOffsets has it, or 0 */
    } fields[PYTHON_FIELDS];
} versions[] = {
#include "sampler/probes/python/layouts.inc"
};

static const struct version *find_version(unsigned minor, bool free_threaded)
{
    for (size_t i = 0; i < ARRAY_LENGTH(versions); i++)
        if (versions[i].minor == minor && versions[i].free_threaded == free_threaded)
            return &versions[i];
    return NULL;
}

bool python_layout_of_version(unsigned minor, bool free_threaded, struct python_layout *layout)
{
    const struct version *version = find_version(minor, free_threaded);
    *layout = (struct python_layout){(uint8_t)minor, free_threaded, {0}};
    for (size_t i = 0; version && i < PYTHON_FIELDS; i++)
        layout->at[i] = version->fields[i].value;
    return version;
}

/*
 * The runtime's and the interpreter's own structures move between builds. Objects and frames cannot
 * without breaking extension modules, so a difference there means that the table itself has moved.
 */
static bool is_plausible(enum python_field field, uint64_t value, uint64_t expected)
{
    if (field < THREAD_NEXT)
        return value <= UINT16_MAX;
    return field < CFRAME_FRAME ? value <= PYTHON_HEAD_SIZE - sizeof value : value == expected;
}

bool python_layout_read(const struct target_reader *target, uint64_t runtime,
                        struct python_layout *layout)
{
    uint8_t table[DEBUG_OFFSETS_SIZE];
    if (!target_read_exactly(target, runtime, table, sizeof table) ||
        memcmp(table, "xdebugpy", 8) != 0 || word_at(table, 8) >> 24 != 3 ||
        !python_layout_of_version(word_at(table, 8) >> 16 & 0xff, word_at(table, 16), layout))
        return false;
    const struct version *version = find_version(layout->minor, layout->free_threaded);
    for (enum python_field field = 0; field < PYTHON_FIELDS; field++) {
        if (!version->fields[field].published)
            continue;
        uint64_t value = word_at(table, version->fields[field].published);
        if (!is_plausible(field, value, layout->at[field]))
            return false;
        layout->at[field] = (uint16_t)value;
    }
    return true;
}
