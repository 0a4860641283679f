#include "sampler/probes/python/objects.h"

#include "sampler/probes/python/strings.h"

#define MOST_ITEMS (1 << 17)
#define MOST_KEYS_COMPARED 8192

#define TPFLAGS_INLINE_VALUES (1 << 2) /* from 3.13 */
#define TPFLAGS_MANAGED_DICT (1 << 4)  /* from 3.11 */

/* Up to 3.10 the keys' structure is in no installed header. */
#define OLD_KEYS_SIZE 8
#define OLD_KEYS_COUNT 32
#define OLD_KEYS_INDEXES 40

struct entries {
    uint64_t address, count;
    bool hashed; /* each begins with its key's hash */
};

static struct entries find_entries(const struct python_layout *layout,
                                   const struct target_reader *target, uint64_t keys)
{
    const uint16_t *at = layout->at;
    uint8_t head[OLD_KEYS_INDEXES];
    if (!target_read_exactly(target, keys, head, sizeof head))
        return (struct entries){0};
    if (layout->minor >= 11)
        return (struct entries){keys + at[KEYS_INDEXES] +
                                    (UINT64_C(1) << (head[at[KEYS_LOG2_INDEX_BYTES]] & 31)),
                                word_at(head, at[KEYS_COUNT]), !head[at[KEYS_KIND]]};
    uint64_t size = word_at(head, OLD_KEYS_SIZE);
    uint64_t index_size = size <= UINT8_MAX ? 1 : size <= UINT16_MAX ? 2 : 4;
    return (struct entries){keys + OLD_KEYS_INDEXES + size * index_size,
                            word_at(head, OLD_KEYS_COUNT), true};
}

/* The instances of a class share their keys, and each has `values` of its own. */
static void add_items(const struct python_layout *layout, const struct target_reader *target,
                      uint64_t keys, uint64_t values, python_item_list *items)
{
    struct entries entries = find_entries(layout, target, keys);
    if (!entries.count || entries.count > MOST_ITEMS)
        return;
    size_t width = entries.hashed ? 3 : 2;
    AUTO_FREE uint64_t *words = xcalloc(entries.count, (width + 1) * sizeof *words);
    uint64_t *own = words + entries.count * width;
    if (!target_read_exactly(target, entries.address, words, entries.count * width * sizeof *words))
        return;
    if (values)
        target_read(target, values + layout->at[VALUES_ITEMS], own, entries.count * sizeof *own);
    for (size_t i = 0; i < entries.count; i++) {
        const uint64_t *entry = words + i * width;
        struct python_item item = {entries.hashed ? entry[0] : 0, entry[width - 2],
                                   values ? own[i] : entry[width - 1]};
        if (item.key && item.value)
            VECTOR_PUSH(items, item);
    }
}

void python_dict_items(const struct python_layout *layout, const struct target_reader *target,
                       uint64_t dict, python_item_list *items)
{
    if (dict)
        add_items(layout, target, read_word(target, dict + layout->at[DICT_KEYS]),
                  read_word(target, dict + layout->at[DICT_VALUES]), items);
}

/* Frees the items. */
static uint64_t take_value(const struct python_layout *layout, const struct target_reader *target,
                           python_item_list *items, const char *key)
{
    uint64_t value = 0;
    for (size_t i = 0; i < items->count && i < MOST_KEYS_COMPARED && !value; i++) {
        AUTO_FREE char *text = python_string_read(layout, target, items->items[i].key);
        if (text && !strcmp(text, key))
            value = items->items[i].value;
    }
    VECTOR_DEINIT(items);
    return value;
}

uint64_t python_dict_get(const struct python_layout *layout, const struct target_reader *target,
                         uint64_t dict, const char *key)
{
    python_item_list items = {0};
    python_dict_items(layout, target, dict, &items);
    return take_value(layout, target, &items, key);
}

/* From 3.11 an instance has values but no dictionary, until something asks for one. */
static uint64_t find_bare_values(const struct python_layout *layout,
                                 const struct target_reader *target, uint64_t object, uint64_t type,
                                 uint64_t flags)
{
    const uint16_t *at = layout->at;
    uint64_t slot = object - at[OBJECT_MANAGED_DICT];
    if (layout->minor == 11)
        return read_word(target, slot - sizeof slot);
    if (layout->minor == 12) {
        uint64_t tagged = read_word(target, slot);
        return tagged & 1 ? tagged + 1 : 0;
    }
    uint64_t values = object + read_word(target, type + at[TYPE_BASIC_SIZE]);
    return (flags & TPFLAGS_INLINE_VALUES) && (uint8_t)read_word(target, values + at[VALUES_VALID])
               ? values
               : 0;
}

uint64_t python_attribute(const struct python_layout *layout, const struct target_reader *target,
                          uint64_t object, const char *name)
{
    const uint16_t *at = layout->at;
    uint64_t type = object ? read_word(target, object + at[OBJECT_TYPE]) : 0;
    if (!type)
        return 0;
    uint64_t flags = read_word(target, type + at[TYPE_FLAGS]);
    if (layout->minor < 11 || !(flags & TPFLAGS_MANAGED_DICT)) {
        int64_t offset = (int64_t)read_word(target, type + at[TYPE_DICT_OFFSET]);
        uint64_t dict = offset > 0 ? read_word(target, object + (uint64_t)offset) : 0;
        return python_dict_get(layout, target, dict, name);
    }
    uint64_t values = find_bare_values(layout, target, object, type, flags);
    if (!values)
        return python_dict_get(layout, target, read_word(target, object - at[OBJECT_MANAGED_DICT]),
                               name);
    python_item_list items = {0};
    add_items(layout, target, read_word(target, type + at[TYPE_SHARED_KEYS]), values, &items);
    return take_value(layout, target, &items, name);
}
