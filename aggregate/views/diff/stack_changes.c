/* Each stack, and each box of the flame graph, against the baseline. */
#include "aggregate/views/diff/stack_changes.h"

#include "aggregate/views/diff/subject.h"
#include "base/digest.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>

#define MOST_BOXES 30000 /* of each shape, for one side */
#define SMALLEST_BOX \
    0.01 /* no smaller one can be marked, so it need not widen the others' intervals */

enum shape_bit {
    SHAPE_INVERTED = 1,
    SHAPE_BY_LINE = 2,
    SHAPES = 4,
};

/* All that one sample of a stack in a category adds to. */
struct subject_list {
    struct subject **items;
    size_t count, capacity;
};

struct stack_subjects {
    struct subject_list categories[CATEGORY_COUNT];
};

struct stack_changes {
    struct table stacks, boxes[SHAPES];  /* a box's `height` is its level */
    VECTOR(struct stack_subjects) known; /* by the stack's id plus 1, after those of no stack */
};

static uint64_t digest_frame(uint64_t digest, const struct frame *frame, unsigned shape)
{
    AUTO_FREE char *function = subject_key(frame);
    digest = digest_bytes(digest, function, strlen(function));
    if (!(shape & SHAPE_BY_LINE) || !frame->file)
        return digest;
    const char *file = text_base_name(frame->file);
    return digest_word(digest_bytes(digest, file, strlen(file)), frame->line);
}

/* Where callers are missing, or all frames, the page draws a box that says so. */
static uint32_t count_boxes(const struct stack *stack)
{
    return stack ? stack->depth + (stack->end != STACK_ROOT) : 1;
}

/* NULL for that box. `index` counts from the top of the graph. */
static const struct frame *frame_of_box(const struct stack *stack, uint32_t index, unsigned shape)
{
    uint32_t from_leaf = shape & SHAPE_INVERTED ? index : count_boxes(stack) - 1 - index;
    return stack && from_leaf < stack->depth ? stack->frames[from_leaf] : NULL;
}

static void list_subject(struct subject_list *list, struct table *table, size_t most,
                         uint64_t digest, uint32_t level, const struct observation *seen)
{
    char key[17];
    snprintf(key, sizeof key, "%" PRIx64, digest);
    if (table_count(table) >= most && !table_find(table, key, strlen(key)))
        return;
    struct subject *subject = subject_get(table, key);
    if (!subject->kind) {
        subject->stack = seen->retained.stack;
        subject->category = seen->verdict.category;
        subject->kind = seen->verdict.kind;
        subject->height = level;
    }
    VECTOR_PUSH(list, subject);
}

static void list_subjects(struct subject_list *list, struct stack_changes *changes,
                          const struct observation *seen)
{
    const struct stack *stack = seen->retained.stack;
    for (unsigned shape = 0; shape < SHAPES; shape++) {
        uint64_t digest = digest_word(DIGEST_START, seen->verdict.category);
        list_subject(list, &changes->boxes[shape], SIZE_MAX, digest, 1, seen);
        for (uint32_t i = 0; i < count_boxes(stack); i++) {
            const struct frame *frame = frame_of_box(stack, i, shape);
            digest = frame ? digest_frame(digest, frame, shape) : digest_word(digest, !stack);
            list_subject(list, &changes->boxes[shape], MOST_BOXES, digest, i + 2, seen);
        }
        if (shape == SHAPE_BY_LINE)
            list_subject(list, &changes->stacks, SIZE_MAX, digest, 0, seen);
    }
}

static void gather(void *state, const struct observed_shot *shot)
{
    struct stack_changes *changes = state;
    for (size_t i = 0; i < shot->count; i++) {
        const struct observation *seen = shot->observations[i];
        struct stack_subjects *known =
            VECTOR_AT(&changes->known, seen->retained.stack ? seen->retained.stack->id + 1 : 0);
        struct subject_list *list = &known->categories[seen->verdict.category];
        if (!list->count)
            list_subjects(list, changes, seen);
        VECTOR_FOR_EACH (subject, list)
            share_add(&(*subject)->share, seen->scope, seen->active);
    }
}

/* Whether the side may have samples of the box that were not counted for it. */
static bool may_lack(const struct analysis *side, const struct table *boxes,
                     const struct share *share)
{
    return (side->retention.abridged_samples || table_count(boxes) >= MOST_BOXES) &&
           !share->samples;
}

static bool names_match(const struct sides *sides, const struct subject *box, unsigned shape)
{
    for (uint32_t i = 0; i + 2 <= box->height; i++) {
        const struct frame *frame = frame_of_box(box->stack, i, shape);
        if (frame ? !sides_can_match(sides, frame)
                  : box->stack && box->stack->end == STACK_ABRIDGED)
            return false;
    }
    return true;
}

static bool is_large(const struct analysis *side, const struct share *share, enum basis basis)
{
    double sum = share_sums(share, basis).sum;
    return sum > 0 && sum >= SMALLEST_BOX * scope_sums(&side->scope, basis).sum;
}

static void add_boxes(struct view_table *table, const struct sides *sides,
                      const struct table *before, const struct table *after, unsigned shape)
{
    struct pairs pairs = {0};
    pairs_match(&pairs, before, after);
    size_t kept = 0;
    VECTOR_FOR_EACH (pair, &pairs)
        if ((is_large(sides->before, pair->shares[0], sides->basis) ||
             is_large(sides->after, pair->shares[1], sides->basis)) &&
            !may_lack(sides->before, before, pair->shares[0]) &&
            !may_lack(sides->after, after, pair->shares[1]) &&
            names_match(sides, pair->subject, shape))
            pairs.items[kept++] = *pair;
    pairs.count = kept;
    pairs_judge(&pairs, sides);
    VECTOR_FOR_EACH (pair, &pairs)
        if (pair->difference.beyond_noise)
            VIEW_TABLE_ADD_ROW(
                table, STACK_CELL(pair->subject->stack), CATEGORY_CELL(pair->subject->category),
                COUNT_CELL(pair->subject->height), FLAG_CELL(shape & SHAPE_INVERTED),
                FLAG_CELL(shape & SHAPE_BY_LINE), FLAG_CELL(sides->basis == BASIS_ALL));
    VECTOR_DEINIT(&pairs);
}

static void add_stacks(struct view_tables *tables, const struct stack_changes *before,
                       const struct stack_changes *after)
{
    static const struct column columns[] = {{.key = "frames"}, {.key = "category"},
                                            {.key = "now_s"},  {.key = "baseline_s"},
                                            {.key = "now"},    {.key = "baseline"}};
    struct view_table *table = VIEW_TABLES_ADD(tables, STACK_CHANGES_KEY, NULL, columns);
    struct pairs pairs = {0};
    pairs_match(&pairs, &before->stacks, &after->stacks);
    VECTOR_FOR_EACH (pair, &pairs)
        VIEW_TABLE_ADD_ROW(
            table, STACK_CELL(pair->subject->stack), CATEGORY_CELL(pair->subject->category),
            DURATION_CELL(share_sums(pair->shares[1], BASIS_ALL).sum),
            DURATION_CELL(share_sums(pair->shares[0], BASIS_ALL).sum),
            COUNT_CELL(pair->shares[1]->samples), COUNT_CELL(pair->shares[0]->samples));
    VECTOR_DEINIT(&pairs);
}

static void finish(void *state, const struct analysis *analysis, struct view_result *result)
{
    static const struct column columns[] = {{.key = "frames"},  {.key = "category"},
                                            {.key = "level"},   {.key = "inverted"},
                                            {.key = "by_line"}, {.key = "with_idle"}};
    const struct stack_changes *before = result->baseline_state, *after = state;
    if (!table_count(&before->stacks) || !table_count(&after->stacks))
        return;
    add_stacks(&result->tables, before, after);
    struct view_table *table = VIEW_TABLES_ADD(&result->tables, BOX_CHANGES_KEY, NULL, columns);
    struct sides sides;
    sides_init(&sides, result->baseline, analysis);
    for (sides.basis = 0; sides.basis < BASES; sides.basis++)
        for (unsigned shape = 0; shape < SHAPES; shape++)
            add_boxes(table, &sides, &before->boxes[shape], &after->boxes[shape], shape);
    sides_deinit(&sides);
}

static void deinit(void *state)
{
    struct stack_changes *changes = state;
    table_deinit(&changes->stacks);
    for (unsigned shape = 0; shape < SHAPES; shape++)
        table_deinit(&changes->boxes[shape]);
    VECTOR_FOR_EACH (known, &changes->known)
        for (enum category category = 0; category < CATEGORY_COUNT; category++)
            VECTOR_DEINIT(&known->categories[category]);
    VECTOR_DEINIT(&changes->known);
}

const struct view stack_changes_view = {
    .name = "stack_changes",
    .hidden = true,
    .compares = true,
    .keeps_stacks = true,
    .state_size = sizeof(struct stack_changes),
    .shot = gather,
    .finish = finish,
    .deinit = deinit,
};
