#include "sampler/probes/python/merge.h"

#include "base/text.h"

struct merge {
    struct python_image *interpreter;
    const struct raw_sample *raw;
    const struct walk *walk;
    const struct python_copy *copy;
    uint32_t depth;  /* of the native frames that have to do with these Python frames */
    uint32_t *hosts; /* for each Python frame, the native one that runs it, or the walk's depth */
};

static bool is_eval(const struct python_image *interpreter, const struct location *frame)
{
    return frame->image == interpreter->image &&
           (location_instruction(frame) - interpreter->eval.address < interpreter->eval.size ||
            (interpreter->cold_eval && frame->function_start == interpreter->cold_eval));
}

static uint32_t count_evals(const struct python_image *interpreter, const struct walk *walk,
                            uint32_t from, uint32_t to)
{
    uint32_t count = 0;
    for (uint32_t i = from; i < to; i++)
        count += is_eval(interpreter, &walk->frames[i]);
    return count;
}

/* A greenlet's frames begin anew, above the native frames of whoever started it. */
static uint32_t own_depth(const struct python_image *interpreter, const struct walk *walk)
{
    bool in_python = false;
    for (uint32_t i = 0; i < walk->depth; i++) {
        const struct image *image = walk->frames[i].image;
        in_python |= is_eval(interpreter, &walk->frames[i]);
        if (in_python && image && image != interpreter->image &&
            strstr(text_base_name(image->path), "greenlet"))
            return i;
    }
    return walk->depth;
}

/* A call of the interpreter has no frame yet as it begins, and none any more as it ends. */
static uint32_t spare_evals(const struct raw_sample *raw)
{
    return !raw_sample_is_blocked(raw);
}

bool python_walk_has_frames(const struct python_image *interpreter, const struct raw_sample *raw,
                            const struct walk *walk)
{
    uint32_t spare = raw->perf == PERF_NOT_TRIED ? spare_evals(raw) : 0;
    return count_evals(interpreter, walk, 0, own_depth(interpreter, walk)) > spare;
}

/* 0 for the outermost, whose end is not known. */
static uint64_t frame_size(const struct walk *walk, uint32_t index)
{
    return index + 1 < walk->depth ? walk->states[index + 1].sp - walk->states[index].sp : 0;
}

/* From `start` outwards; the walk's depth if no frame has the address. */
static uint32_t frame_around(const struct walk *walk, uint32_t start, uint64_t address)
{
    while (start < walk->depth && address - walk->states[start].sp >= frame_size(walk, start))
        start++;
    return start;
}

static bool pair_by_address(const struct merge *merge)
{
    const struct walk *walk = merge->walk;
    uint32_t host = 0;
    for (uint32_t i = 0; i < merge->copy->frame_count; i++) {
        uint64_t anchor = merge->copy->frames[i].anchor;
        merge->hosts[i] = host = frame_around(walk, host, anchor);
        /* Only the frames at the end of a truncated chain have no anchor. */
        if (host == walk->depth ? anchor && walk->end == STACK_ROOT
                                : walk->frames[host].image != merge->interpreter->image)
            return false;
    }
    /* A chain that ends too soon leaves calls of the interpreter over. */
    uint32_t last = frame_around(walk, host, merge->copy->outermost_anchor);
    return merge->copy->truncated || !count_evals(merge->interpreter, walk, last + 1, merge->depth);
}

/*
 * The compiler moves the rare paths of the interpreter's loop to a function of their own, which has
 * no name once stripped. It is the one with a frame of the same size that makes the count right.
 */
static void learn_cold_eval(const struct merge *merge)
{
    struct python_image *interpreter = merge->interpreter;
    const struct walk *walk = merge->walk;
    for (uint32_t i = 1; i < merge->depth && !interpreter->eval_frame_size; i++)
        if (is_eval(interpreter, &walk->frames[i]))
            interpreter->eval_frame_size = frame_size(walk, i);
    uint32_t wanted = merge->copy->frame_count;
    if (interpreter->cold_eval || walk->end != STACK_ROOT || merge->copy->truncated ||
        count_evals(interpreter, walk, 0, merge->depth) >= wanted)
        return;
    uint64_t found = 0;
    bool ambiguous = false;
    for (uint32_t i = 0; i < merge->depth; i++) {
        const struct location *frame = &walk->frames[i];
        if (frame->image != interpreter->image ||
            frame_size(walk, i) != interpreter->eval_frame_size)
            continue;
        interpreter->cold_eval = frame->function_start;
        if (count_evals(interpreter, walk, 0, merge->depth) == wanted) {
            ambiguous |= found && found != frame->function_start;
            found = frame->function_start;
        }
    }
    interpreter->cold_eval = ambiguous ? 0 : found;
}

/* Where no other code lies between the interpreter's frames, any of them will do. */
static bool pair_with_outermost(const struct merge *merge)
{
    uint32_t runs = 0, host = 0;
    for (uint32_t i = 0; i < merge->depth; i++) {
        if (merge->walk->frames[i].image != merge->interpreter->image)
            continue;
        /* The program's entry point lies beyond the C library's frames. */
        if (runs && i + 1 == merge->walk->depth)
            break;
        runs += !runs || host + 1 != i;
        host = i;
    }
    for (uint32_t i = 0; i < merge->copy->frame_count; i++)
        merge->hosts[i] = host;
    return runs == 1;
}

/* Up to 3.10 each frame has a call of the interpreter to itself. */
static bool pair_by_count(const struct merge *merge)
{
    const struct walk *walk = merge->walk;
    learn_cold_eval(merge);
    uint32_t evals = count_evals(merge->interpreter, walk, 0, merge->depth);
    uint32_t count = merge->copy->frame_count, spare = evals > count ? evals - count : 0;
    if (spare > spare_evals(merge->raw))
        return false;
    if (evals < count && walk->end == STACK_ROOT)
        return pair_with_outermost(merge);
    uint32_t paired = 0;
    for (uint32_t i = 0, seen = 0; i < merge->depth; i++)
        if (is_eval(merge->interpreter, &walk->frames[i]) && ++seen > spare)
            merge->hosts[paired++] = i;
    while (paired < count)
        merge->hosts[paired++] = walk->depth;
    return true;
}

/*
 * Another thread can run while the collector is in a finalizer. The one that collects holds a
 * pointer to the collector's state, in the native frames beneath its innermost Python frame.
 */
static bool is_collecting(const struct merge *merge)
{
    struct memory_range state = merge->copy->collector;
    uint32_t host = merge->hosts[0];
    if (!state.size || !host || host >= merge->walk->depth)
        return false;
    const struct registers *registers = &merge->raw->registers;
    for (uint64_t left = registers->known & arch.preserved_registers; left; left &= left - 1)
        if (registers->value[__builtin_ctzll(left)] - state.address < state.size)
            return true;
    for (uint64_t at = merge->walk->states[0].sp; at < merge->walk->states[host].sp; at += 8) {
        const uint8_t *word = raw_sample_stack_at(merge->raw, at, 8);
        if (!word || word_at(word, 0) - state.address < state.size)
            return word;
    }
    return false;
}

bool python_merge(struct python_image *interpreter, const struct raw_sample *raw,
                  const struct walk *walk, const struct python_copy *copy,
                  const struct location *locations, struct message *message)
{
    static const struct script_location collection = {.function = FUNCTION_COLLECTING};
    AUTO_FREE uint32_t *hosts = xcalloc(copy->frame_count, sizeof *hosts);
    struct merge merge = {interpreter, raw, walk, copy, own_depth(interpreter, walk), hosts};
    bool anchored = interpreter->version;
    if (!(anchored ? pair_by_address(&merge) : pair_by_count(&merge)))
        return false;

    struct location *merged = xcalloc(walk->depth + copy->frame_count + 1, sizeof *merged);
    uint32_t depth = 0, native = 0;
    for (uint32_t i = 0; i < copy->frame_count; i++) {
        /* Frames beyond a truncated chain's last anchor follow those before them. */
        while (native < hosts[i] && (!anchored || copy->frames[i].anchor))
            merged[depth++] = walk->frames[native++];
        if (!i && is_collecting(&merge))
            merged[depth++] = location_of_script(&collection);
        merged[depth++] = locations[i];
    }
    while (native < walk->depth && !copy->truncated)
        merged[depth++] = walk->frames[native++];
    free(message->owned);
    message->owned = merged;
    message->depth = depth;
    message->stack_end = copy->truncated ? STACK_TOO_DEEP : walk->end;
    return true;
}
