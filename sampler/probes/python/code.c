#include "sampler/probes/python/code.h"

#include "base/digest.h"
#include "sampler/probes/python/strings.h"

#define FIRST_READ 256 /* bytes of an object of unknown size, which most do not pass */
#define SMALLEST_PAGE 4096
#define MOST_LINE_TABLE_BYTES (64 << 10)
#define INSTRUCTION_SIZE 2
#define MOST_BYTECODE_COPIES (1 << 20)

/* Objects that are read together, each once. */
struct batch {
    size_t count, slot_count;
    struct memory_range *ranges;
    uint32_t *slots; /* a hash table of indexes, plus 1 */
    bool *is_table;  /* of lines, and else a string */
    uint8_t *bytes;  /* one object after another */
};

static struct batch batch_create(size_t most)
{
    struct batch batch = {.slot_count = 2 * most + 1};
    batch.ranges = xcalloc(most + 1, sizeof *batch.ranges);
    batch.slots = xcalloc(batch.slot_count, sizeof *batch.slots);
    batch.is_table = xcalloc(most + 1, sizeof *batch.is_table);
    return batch;
}

static void batch_deinit(struct batch *batch)
{
    free(batch->ranges);
    free(batch->slots);
    free(batch->is_table);
    free(batch->bytes);
}

/* Returns its index. */
static uint32_t batch_add(struct batch *batch, uint64_t address, size_t size)
{
    size_t slot = digest_word(DIGEST_START, address) % batch->slot_count;
    while (batch->slots[slot] && batch->ranges[batch->slots[slot] - 1].address != address)
        slot = (slot + 1) % batch->slot_count;
    if (!batch->slots[slot]) {
        batch->ranges[batch->count++] = (struct memory_range){address, size};
        batch->slots[slot] = (uint32_t)batch->count;
    }
    return batch->slots[slot] - 1;
}

/* The caller frees the bytes. NULL unless all were read. */
static uint8_t *read_all(const struct target_reader *target, const struct memory_range *ranges,
                         size_t count)
{
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += ranges[i].size;
    uint8_t *bytes = xmalloc(total + 1);
    size_t got = 0;
    for (size_t done = 0; done < count; done += TARGET_MAX_RANGES)
        got += target_read_ranges(
            target, ranges + done,
            count - done < TARGET_MAX_RANGES ? count - done : TARGET_MAX_RANGES, bytes + got);
    if (got == total)
        return bytes;
    free(bytes);
    return NULL;
}

/* The next page need not be mapped, unless the object's header reaches into it. */
static uint32_t add_object(const struct python_layout *layout, struct batch *objects,
                           uint64_t address, bool is_table)
{
    size_t header = layout->at[is_table ? BYTES_DATA : STRING_ASCII_DATA];
    size_t room = SMALLEST_PAGE - address % SMALLEST_PAGE;
    uint32_t index =
        batch_add(objects, address, room < header || room > FIRST_READ ? FIRST_READ : room);
    objects->is_table[index] = is_table;
    return index;
}

/* In a free-threaded 3.14 each thread runs a copy of its own. */
static uint64_t find_bytecode(const struct python_layout *layout,
                              const struct target_reader *target, const struct chained_frame *frame,
                              const uint8_t *code)
{
    if (frame->bytecode_index <= 0 || frame->bytecode_index > MOST_BYTECODE_COPIES)
        return frame->code + layout->at[CODE_SIZE];
    uint64_t copies = word_at(code, layout->at[CODE_BYTECODE_COPIES]);
    return read_word(target, copies + sizeof copies * (1 + (size_t)frame->bytecode_index));
}

enum frame_status {
    STATUS_RUNNING,
    STATUS_NOT_BEGUN,
    STATUS_TORN,
};

static enum frame_status locate(const struct python_layout *layout,
                                const struct target_reader *target,
                                const struct chained_frame *frame, const uint8_t *code,
                                int32_t *instruction)
{
    *instruction = (int32_t)frame->instruction;
    if (layout->minor < 11)
        return *instruction < -1 ? STATUS_TORN : STATUS_RUNNING;
    /* Before its first instruction, it points just before that. */
    uint64_t offset =
        frame->instruction + INSTRUCTION_SIZE - find_bytecode(layout, target, frame, code);
    uint64_t length = word_at(code, layout->at[OBJECT_SIZE]);
    if (offset % INSTRUCTION_SIZE || offset / INSTRUCTION_SIZE > length || length > INT32_MAX)
        return STATUS_TORN;
    *instruction = (int32_t)(offset / INSTRUCTION_SIZE) - 1;
    return !frame->of_generator && *instruction < int_at(code, layout->at[CODE_FIRST_TRACEABLE])
               ? STATUS_NOT_BEGUN
               : STATUS_RUNNING;
}

/* Gives the frames their objects as indexes into `objects`. */
static bool copy_frames(const struct python_runtime *runtime, const struct target_reader *target,
                        const struct frame_chain *chain, struct python_copy *copy,
                        struct batch *objects)
{
    const struct python_layout *layout = &runtime->layout;
    const uint16_t *at = layout->at;
    __attribute__((cleanup(batch_deinit))) struct batch codes = batch_create(chain->frames.count);
    VECTOR_FOR_EACH (frame, &chain->frames)
        batch_add(&codes, frame->code, at[CODE_SIZE]);
    if (!(codes.bytes = read_all(target, codes.ranges, codes.count)))
        return false;
    VECTOR_FOR_EACH (frame, &chain->frames) {
        const uint8_t *code =
            codes.bytes + (size_t)batch_add(&codes, frame->code, 0) * at[CODE_SIZE];
        if (word_at(code, at[OBJECT_TYPE]) != runtime->addresses.code_type)
            return false;
        int32_t instruction;
        enum frame_status status = locate(layout, target, frame, code, &instruction);
        if (status == STATUS_TORN)
            return false;
        if (status == STATUS_RUNNING)
            copy->frames[copy->frame_count++] = (struct copied_frame){
                .anchor = frame->anchor,
                .instruction = instruction,
                .first_line = int_at(code, at[CODE_FIRST_LINE]),
                .flags = (uint32_t)int_at(code, at[CODE_FLAGS]),
                .name = add_object(layout, objects, word_at(code, at[CODE_NAME]), false),
                .file = add_object(layout, objects, word_at(code, at[CODE_FILE]), false),
                .lines = add_object(layout, objects, word_at(code, at[CODE_LINES]), true),
            };
    }
    return true;
}

static size_t wanted_size(const struct python_layout *layout, const uint8_t *object, bool is_table)
{
    if (!is_table)
        return python_string_size(layout, object);
    uint64_t length = word_at(object, layout->at[OBJECT_SIZE]);
    return layout->at[BYTES_DATA] +
           (length < MOST_LINE_TABLE_BYTES ? length : MOST_LINE_TABLE_BYTES);
}

/* Appends the objects to `*copy`, which moves, and turns the frames' indexes into offsets. */
static bool copy_objects(const struct python_layout *layout, const struct target_reader *target,
                         const struct batch *objects, struct python_copy **copy)
{
    AUTO_FREE struct memory_range *rests = xcalloc(objects->count + 1, sizeof *rests);
    AUTO_FREE uint32_t *sizes = xcalloc(objects->count + 1, 2 * sizeof *sizes);
    uint32_t *offsets = sizes + objects->count;
    size_t rest_count = 0, total = 0;
    const uint8_t *start = objects->bytes;
    for (size_t i = 0; i < objects->count; start += objects->ranges[i++].size) {
        struct memory_range read = objects->ranges[i];
        sizes[i] = (uint32_t)wanted_size(layout, start, objects->is_table[i]);
        if (sizes[i] > read.size)
            rests[rest_count++] =
                (struct memory_range){read.address + read.size, sizes[i] - read.size};
        offsets[i] = (uint32_t)total;
        total += sizeof(struct copied_object) + ((sizes[i] + 7) & ~7U);
        if (total > PYTHON_MOST_OBJECT_BYTES)
            return false;
    }
    AUTO_FREE uint8_t *rest_bytes = read_all(target, rests, rest_count);
    if (!rest_bytes)
        return false;

    (*copy)->object_bytes = (uint32_t)total;
    *copy = xreallocarray(*copy, 1, python_copy_size(*copy));
    uint8_t *out = memset((*copy)->frames + (*copy)->frame_count, 0, total);
    const uint8_t *rest = rest_bytes;
    start = objects->bytes;
    for (size_t i = 0; i < objects->count; start += objects->ranges[i++].size) {
        struct copied_object header = {.size = sizes[i]};
        size_t first = sizes[i] < objects->ranges[i].size ? sizes[i] : objects->ranges[i].size;
        uint8_t *end = mempcpy(mempcpy(out + offsets[i], &header, sizeof header), start, first);
        memcpy(end, rest, sizes[i] - first);
        rest += sizes[i] - first;
    }
    for (uint32_t i = 0; i < (*copy)->frame_count; i++) {
        struct copied_frame *frame = &(*copy)->frames[i];
        frame->name = offsets[frame->name];
        frame->file = offsets[frame->file];
        frame->lines = offsets[frame->lines];
    }
    return true;
}

struct python_copy *python_code_copy(const struct python_runtime *runtime,
                                     const struct target_reader *target,
                                     const struct frame_chain *chain,
                                     const struct python_copy *head)
{
    struct python_copy *copy = xmalloc(sizeof *copy + chain->frames.count * sizeof *copy->frames);
    *copy = *head;
    copy->truncated = chain->truncated;
    copy->outermost_anchor = chain->outermost_anchor;
    __attribute__((cleanup(batch_deinit))) struct batch objects =
        batch_create(3 * chain->frames.count);
    if (copy_frames(runtime, target, chain, copy, &objects) &&
        (objects.bytes = read_all(target, objects.ranges, objects.count)) &&
        copy_objects(&runtime->layout, target, &objects, &copy))
        return copy;
    free(copy);
    return NULL;
}
